//! Finds the one compile at which a round failed, and gets its source preprocessed.

use buildmend_host::files;
use buildmend_model::{Cause, Result, Used};
use buildmend_sandbox::{Exec, Job};
use camino::{Utf8Path, Utf8PathBuf};

use super::Builder;
use crate::activity::language_of;
use crate::commands::without_outputs;
use crate::paths::normalised;

/// How many compiles are run again, in search of the one that fails.
const MOST_TRIES: usize = 40;

#[derive(Debug)]
pub struct Reproduction {
    pub source: Utf8PathBuf,
    pub is_cxx: bool,
    pub preprocessed: String,
    /// As the build ran it.
    pub command: Vec<String>,
    /// What that printed.
    pub output: String,
    /// Its options that name no file and run no program.
    pub flags: Vec<String>,
}

impl Builder<'_> {
    /// None where no compile of C or C++ in the latest round fails by itself with `message`.
    pub fn reproduce(&self, cause: &Cause, message: &str) -> Result<Option<Reproduction>> {
        let Some(last) = self.workspace.last_job() else {
            return Ok(None);
        };
        let run = |exec: &Exec, more: &[&str]| {
            let mut command = without_outputs(exec);
            command.extend(more.iter().map(ToString::to_string));
            self.provisioner.sandbox()?.run(
                &Job {
                    command,
                    folder: exec.folder.clone(),
                    ..last.clone()
                },
                &self.provisioner.reporter,
            )
        };
        // A header may be what the message names, and then any source could have included it.
        let named = cause
            .file
            .as_deref()
            .and_then(|file| Utf8Path::new(file).file_name());
        let mut compiles: Vec<_> = self.activity.latest_compiles.iter().collect();
        compiles.sort_by_key(|(source, _)| source.file_name() != named);
        let mut tried = std::collections::HashSet::new();
        for (source, exec) in compiles
            .into_iter()
            .filter(|(source, _)| tried.insert(source))
            .take(MOST_TRIES)
        {
            let output = run(exec, &["-c", "-o", "/tmp/reproduced.o"])?;
            if output.passed() || !output.text().contains(message) {
                continue;
            }
            run(exec, &["-E", "-o", "/tmp/reproduced.i"])?;
            let Some(preprocessed) =
                files::read_contained(&self.workspace.path("tmp"), "reproduced.i")
            else {
                continue;
            };
            let before = std::iter::once("").chain(exec.arguments.iter().map(String::as_str));
            let is_plain = |(word, before): &(&String, &str)| {
                crate::wrappers::may_be_repeated(word, before)
                    && !word.starts_with("-D")
                    && !word.starts_with("-U")
                    && !word.contains('/')
            };
            return Ok(Some(Reproduction {
                source: normalised(source),
                is_cxx: language_of(source) == Some(Used::Cxx)
                    || exec.program.as_str().contains("++"),
                flags: exec
                    .arguments
                    .iter()
                    .zip(before)
                    .filter(is_plain)
                    .map(|(word, _)| word.clone())
                    .collect(),
                command: std::iter::once(exec.program.to_string())
                    .chain(exec.arguments.iter().cloned())
                    .collect(),
                output: output.text(),
                preprocessed,
            }));
        }
        Ok(None)
    }
}

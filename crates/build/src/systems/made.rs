//! Whether a build of C or C++ that succeeded made anything of the project's code.

use buildmend_model::Shortfall;
use buildmend_model::mask_secrets;
use buildmend_model::text::one_line;
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::{DirEntry, WalkDir};

use crate::activity::language_of;
use crate::products;
use crate::runner::{Flow, Runner};
use crate::workspace::SRC;

/// In the names of code that a plain build may well leave alone, as in a library of headers.
const OPTIONAL: [&str; 12] = [
    "test", "example", "sample", "demo", "bench", "fuzz", "doc", "cmake", "contrib", "third",
    "vendor", "extern",
];
const MOST_ERRORS: usize = 3;

/// Fails the latest phase if it made nothing, and names the errors that it went past.
pub(super) fn check(runner: &mut Runner<'_>) -> Flow {
    let errors = ignored_errors(&runner.latest_output());
    runner.attempt.work.left_out.extend(
        errors
            .iter()
            .map(|line| format!("what failed and was ignored: {line}")),
    );
    match uncompiled_code(runner) {
        Some(file) => Err(runner.fall_short(
            Shortfall::NothingBuilt,
            &format!("nothing was built, not even {file}"),
        )),
        None => Ok(()),
    }
}

/// A source file of the project, if the latest phase made nothing of any.
pub(super) fn uncompiled_code(runner: &Runner<'_>) -> Option<Utf8PathBuf> {
    let has_compiled =
        !runner.activity.sources.is_empty() && ignored_errors(&runner.latest_output()).is_empty();
    if has_compiled {
        return None;
    }
    let project = runner
        .workspace
        .source()
        .join(runner.folder.strip_prefix(SRC).ok()?);
    let is_main = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_optional =
            |word: &str| OPTIONAL.iter().any(|start| word.starts_with(start)) || word == "unittest";
        entry.depth() == 0
            || !(name.starts_with('.') || name.split(['_', '-', '.']).any(is_optional))
    };
    let files = WalkDir::new(&project)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_main)
        .flatten();
    let mut files = files.filter_map(|entry| {
        Some(Utf8Path::from_path(entry.path().strip_prefix(&project).ok()?)?.to_owned())
    });
    let code = files.find(|file| language_of(file).is_some() && file.extension() != Some("m"))?;
    // The compiler may be one that buildmend does not know.
    let has_made = ["src", "out"]
        .iter()
        .any(|folder| products::has_compiled_files(&runner.workspace.path(folder)));
    (!has_made).then_some(code)
}

/// The first lines of a command that succeeded which say that a part of it did not.
fn ignored_errors(output: &str) -> Vec<String> {
    let is_an_error = |line: &&str| {
        let of_make = line.starts_with("make") && line.contains("] Error ");
        of_make
            || [": error: ", ": fatal error: "]
                .iter()
                .any(|sign| line.contains(sign))
    };
    output
        .lines()
        .filter(is_an_error)
        .take(MOST_ERRORS)
        .map(|line| one_line(&mask_secrets(line), 200))
        .collect()
}

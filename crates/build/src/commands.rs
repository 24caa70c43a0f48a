//! The compiles and links of a round. One whose output is not there afterwards has failed.

use std::collections::HashSet;

use buildmend_sandbox::Exec;
use camino::{Utf8Path, Utf8PathBuf};

use crate::paths::normalised;

/// A trace is untrusted, and must not take all memory.
const MOST_BYTES: usize = 32 << 20;
const MOST_OUTPUTS: usize = 1 << 18;
const WRITE_A_FILE: [&str; 4] = ["-o", "-MF", "-MT", "-MQ"];

#[derive(Debug, Clone)]
pub(crate) struct Command {
    pub(crate) exec: Exec,
    pub(crate) sources: Vec<Utf8PathBuf>,
    pub(crate) output: Utf8PathBuf,
    pub(crate) links: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Commands {
    /// Those of the latest round that gcc or clang ran, in order.
    pub(crate) native: Vec<Command>,
    /// What any compiler was to make, since the workspace was emptied.
    pub(crate) outputs: HashSet<Utf8PathBuf>,
    seen: HashSet<Vec<Utf8PathBuf>>,
    bytes: usize,
}

impl Commands {
    pub(crate) fn start_a_round(&mut self) {
        *self = Self {
            outputs: std::mem::take(&mut self.outputs),
            ..Self::default()
        };
    }

    pub(crate) fn note_output(&mut self, output: &Utf8Path) {
        if self.outputs.len() < MOST_OUTPUTS && output.as_str().len() < 1024 {
            self.outputs.insert(output.into());
        }
    }

    /// A wrapper runs the compiler once more, with flags of its own. The first run is the build's.
    pub(crate) fn note(&mut self, command: Command, inputs: &[Utf8PathBuf]) {
        let objects = inputs.iter().filter(|input| input.extension() == Some("o"));
        let files = Vec::from_iter(
            command
                .sources
                .iter()
                .chain(objects)
                .chain([&command.output])
                .cloned(),
        );
        let size: usize = command
            .exec
            .arguments
            .iter()
            .map(|word| word.len() + 1)
            .sum();
        if self.bytes < MOST_BYTES && self.seen.insert(files) {
            self.bytes += size;
            self.native.push(command);
        }
    }
}

impl Command {
    pub(crate) fn include_folders(&self) -> Vec<Utf8PathBuf> {
        let mut folders = Vec::new();
        let mut words = self.exec.arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let folder = match word {
                "-I" | "-isystem" | "-iquote" => words.next(),
                _ => word.strip_prefix("-I"),
            };
            if let Some(folder) = folder {
                folders.push(normalised(&self.exec.folder.join(folder)));
            }
        }
        folders
    }
}

/// The file that a compiler with these `arguments` writes, from its own directory.
pub(crate) fn output_of(
    arguments: &[String],
    source: Option<&Utf8PathBuf>,
    links: bool,
) -> Option<Utf8PathBuf> {
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        match word.strip_prefix("-o") {
            Some("") => return words.next().map(Into::into),
            Some(path) => return Some(path.into()),
            None => {}
        }
    }
    if links {
        return Some("a.out".into());
    }
    Some(format!("{}.o", source?.file_stem()?).into())
}

/// The command of `exec`, without the options that say which files it writes.
pub(crate) fn without_outputs(exec: &Exec) -> Vec<String> {
    let mut command = vec![exec.program.to_string()];
    let mut words = exec.arguments.iter();
    while let Some(word) = words.next() {
        if WRITE_A_FILE.contains(&word.as_str()) {
            words.next();
        } else if !word.starts_with("-o") && !word.starts_with("-M") {
            command.push(word.clone());
        }
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        text.split(' ').map(String::from).collect()
    }

    #[test]
    fn an_output_is_named_or_is_the_compilers_default() {
        let source = Utf8PathBuf::from("/build/src/lib/a.c");
        let output = |text, links| output_of(&words(text), Some(&source), links).unwrap();
        assert_eq!(output("-c a.c -o x/b.o", false), "x/b.o");
        assert_eq!(output("-c a.c -ob.o", false), "b.o");
        assert_eq!(output("-c lib/a.c", false), "a.o");
        assert_eq!(output("a.c", true), "a.out");
    }

    #[test]
    fn a_command_that_is_run_again_writes_none_of_the_builds_files() {
        let exec = Exec {
            program: "/usr/bin/cc".into(),
            arguments: words("-I . -MD -MF a.d -c a.c -o a.o"),
            folder: "/build/src".into(),
        };
        assert_eq!(without_outputs(&exec), words("/usr/bin/cc -I . -c a.c"));
    }
}

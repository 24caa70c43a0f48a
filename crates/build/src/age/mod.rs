//! Which of a folder's files are newer than a tool. An error in such a file is no matter of the tool having moved on.

mod history;
mod includes;
mod releases;

use std::collections::{BTreeMap, BTreeSet};

use buildmend_host::files;
use buildmend_model::Result;
use buildmend_provision::Provisioner;
use camino::{Utf8Path, Utf8PathBuf};
pub(crate) use history::last_commit;
use includes::Includes;
pub(crate) use releases::ToolRelease;

use crate::project_files::{self, is_a_build_file, is_a_generator, is_a_source, is_code};

/// The paths are relative to the top of the source.
#[derive(Debug)]
pub(crate) struct NewFiles {
    /// Such as `gcc 12`.
    pub(crate) tool: String,
    /// With the scripts and grammars that those name.
    build_files: Vec<Utf8PathBuf>,
    /// Those that no build file names.
    generators: Vec<Utf8PathBuf>,
    includes: Includes,
    /// Each file of code that is new or includes a new one, with that new one.
    code: BTreeMap<Utf8PathBuf, Utf8PathBuf>,
}

/// Where a folder's files are.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Trees<'a> {
    pub(crate) original: &'a Utf8Path,
    pub(crate) copy: &'a Utf8Path,
    /// The project's directory within both.
    pub(crate) project: &'a Utf8Path,
}

impl NewFiles {
    pub(crate) fn since(
        release: ToolRelease,
        trees: Trees<'_>,
        provisioner: &Provisioner,
    ) -> Result<Self> {
        let mut all = project_files::list(trees.copy);
        all.retain(|file| {
            let steers_the_build = is_a_build_file(file) || is_a_generator(file);
            // What an earlier `./configure` left in the folder is written again.
            let is_generated =
                trees.copy.join(format!("{file}.in")).exists() && !file.ends_with("configure");
            !is_generated
                && (is_code(file) || (steers_the_build && file.starts_with(trees.project)))
        });
        let changed = history::changed_since(release.date, &all, trees, provisioner)?;

        let (code, others): (Vec<Utf8PathBuf>, Vec<Utf8PathBuf>) =
            all.into_iter().partition(|file| is_code(file));
        let includes = Includes::read(trees.copy, code);
        let code = includes.readers_of(changed.iter().filter(|file| is_code(file)));

        let mut instructions = String::new();
        for file in others.iter().filter(|file| is_a_build_file(file)) {
            instructions += &files::read_contained(trees.copy, file).unwrap_or_default();
        }
        let new_others = others.into_iter().filter(|file| changed.contains(file));
        let (build_files, generators) =
            new_others.partition(|file| is_a_build_file(file) || is_named_in(&instructions, file));
        Ok(Self {
            tool: release.name,
            build_files,
            generators,
            includes,
            code,
        })
    }

    /// A new file that says how to build, or a new script that `message` names.
    pub(crate) fn build_file(&self, message: &str) -> Option<&Utf8Path> {
        let named = self
            .generators
            .iter()
            .filter(|file| is_named_in(message, file));
        self.build_files
            .iter()
            .chain(named)
            .next()
            .map(Utf8PathBuf::as_path)
    }

    /// A new source, or a new header that a source includes.
    pub(crate) fn any_code(&self) -> Option<&Utf8Path> {
        let (_, new) = self.code.iter().find(|(file, _)| is_a_source(file))?;
        Some(new)
    }

    /// Whether `path`, as a compiler prints it, is a file of the project.
    pub(crate) fn is_of_the_project(&self, path: &str) -> bool {
        !self.includes.named(path).is_empty()
    }

    /// A new file that a compile reads along with `path`.
    pub(crate) fn read_with(&self, path: &str) -> Option<&Utf8Path> {
        let readers = self
            .includes
            .readers_of(self.includes.named(path).into_iter());
        readers
            .keys()
            .find_map(|reader| self.code.get(reader))
            .map(Utf8PathBuf::as_path)
    }

    /// The sources whose compile reads a new file.
    pub(crate) fn sources(&self) -> BTreeSet<&Utf8PathBuf> {
        self.code.keys().filter(|file| is_a_source(file)).collect()
    }
}

fn is_named_in(text: &str, file: &Utf8Path) -> bool {
    // make's own rules find `parse.y` for `parse.o`.
    let is_a_script = matches!(
        file.extension(),
        Some("sh" | "py" | "pl" | "tcl" | "awk") | None
    );
    let name = if is_a_script {
        file.file_name()
    } else {
        file.file_stem()
    };
    name.is_some_and(|name| text.contains(name))
}

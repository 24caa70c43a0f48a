//! What the parser of one build file is given, and what it gives back.

use buildmend_model::names;
use buildmend_provision::SystemFile;
use camino::{Utf8Path, Utf8PathBuf};

/// Gives the text of a file by its path from the project's directory.
pub type Read<'r> = &'r dyn Fn(&Utf8Path) -> Option<String>;

/// The project's other files.
pub(super) struct Files<'r> {
    pub(super) read: Read<'r>,
    /// By their paths from the project's directory.
    pub(super) all: &'r [Utf8PathBuf],
    /// That of the file which is being parsed.
    pub(super) folder: &'r Utf8Path,
}

impl Files<'_> {
    pub(super) fn at_the_top(&self, name: &str) -> Option<String> {
        (self.read)(name.into())
    }

    /// Whether it has a grammar with one of these endings, and not the code that is made of that.
    pub(super) fn lacks_the_output_of(&self, endings: &[&str]) -> bool {
        let is_made = |grammar: &Utf8PathBuf| {
            ["c", "cc", "cpp"]
                .iter()
                .any(|ending| self.all.contains(&grammar.with_extension(ending)))
        };
        let mut grammars = self.all.iter().filter(|file| {
            file.extension()
                .is_some_and(|ending| endings.contains(&ending))
        });
        grammars.any(|grammar| !is_made(grammar))
    }

    pub(super) fn has_beside(&self, name: &str) -> bool {
        (self.read)(&self.folder.join(name)).is_some()
    }
}

/// What one file requires, and the files that it goes on to. Each has whether it stands under a condition.
#[derive(Default)]
pub(super) struct Declared {
    pub(super) required: Vec<(SystemFile, bool)>,
    pub(super) includes: Vec<(Utf8PathBuf, bool)>,
}

impl Declared {
    pub(super) fn always(files: impl IntoIterator<Item = SystemFile>) -> Self {
        let mut declared = Self::default();
        declared.require(files, false);
        declared
    }

    pub(super) fn require(
        &mut self,
        files: impl IntoIterator<Item = SystemFile>,
        is_conditional: bool,
    ) {
        self.required
            .extend(files.into_iter().map(|file| (file, is_conditional)));
    }
}

/// The modules in a list such as `glib-2.0 >= $GLIB zlib>=1.2`, with the program that finds them.
pub(super) fn pkg_config_modules(list: &str) -> Vec<SystemFile> {
    let mut files = vec![SystemFile::Program("pkg-config".into())];
    let mut is_a_version = false;
    for word in list.split([' ', '\t', '\r', '\n', ',', '\\', '"', '[', ']']) {
        if word.is_empty() {
            continue;
        }
        let name = word.split(['<', '>', '=', '!']).next().unwrap_or(word);
        if !is_a_version && names::is_package(name) && name != "dnl" {
            files.push(SystemFile::PkgConfig(name.into()));
        }
        is_a_version = word.ends_with(['<', '>', '=']);
    }
    files
}

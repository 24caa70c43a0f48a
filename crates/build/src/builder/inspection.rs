//! What repair may ask about a project's source, and about the files that a round has left.

use buildmend_facts::Feature;
use buildmend_host::files;
use buildmend_model::transcript::in_source;
use buildmend_model::{Action, Category, Cause, Fix};
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::{DirEntry, WalkDir};

use super::Builder;
use crate::features;
use crate::workspace::{OUT, SRC};

const MOST_ENTRIES: usize = 100_000;

impl Builder<'_> {
    /// The untouched copy of the source, and the project's directory within it.
    pub fn source_folder(&self) -> (Utf8PathBuf, &Utf8Path) {
        (self.workspace.source(), &self.source.subdirectory)
    }

    /// What turns the wanted features on, but for the switches that the user has set in some way.
    pub(super) fn switches(&self) -> Vec<Fix> {
        let (request, project) = (
            &self.request,
            self.workspace.source().join(&self.source.subdirectory),
        );
        let variables = request.given.iter().filter_map(Fix::as_variable);
        let theirs = variables
            .flat_map(|variable| [&variable.name, &variable.value])
            .chain(&request.arguments);
        let theirs: Vec<&str> = theirs
            .map(String::as_str)
            .chain(request.secret_env.names())
            .collect();
        let mut all = features::switches(&project, self.project.system, &request.with);
        all.retain(|fix| {
            let switch = match &fix.action {
                Action::AddArgument(argument) => argument,
                Action::SetVariable(variable) => &variable.name,
                _ => return true,
            };
            let option = switch
                .split('=')
                .next()
                .filter(|name| *name != "--features")
                .unwrap_or(switch);
            let name = ["-D", "--enable", "--with"]
                .iter()
                .fold(option, |name, start| name.trim_start_matches(start));
            !theirs.iter().any(|text| text.contains(name))
        });
        all
    }

    /// The project's own CMake options for taking a library from the system, where it would download one.
    pub fn options_for_an_installed_copy(&self, library: &str) -> Vec<String> {
        features::for_an_installed_copy(
            &self.workspace.source().join(&self.source.subdirectory),
            &Feature::named(library),
        )
    }

    /// The text of a file that the latest round left at this path of the sandbox.
    pub fn read_output(&self, path: &Utf8Path) -> Option<String> {
        let trees = [
            (self.workspace.worked_in(), SRC),
            (self.workspace.path("out"), OUT),
        ];
        trees
            .iter()
            .find_map(|(tree, at)| files::read_contained(tree, path.strip_prefix(at).ok()?))
    }

    /// Those that the latest round has added to its copy of the source.
    pub(super) fn names_of_new_files(&self) -> Vec<String> {
        let (copy, untouched) = (self.workspace.path("src"), self.workspace.source());
        let is_new = |entry: &DirEntry| {
            entry
                .path()
                .strip_prefix(&copy)
                .is_ok_and(|path| !untouched.as_std_path().join(path).exists())
        };
        let entries = WalkDir::new(&copy)
            .into_iter()
            .take(MOST_ENTRIES)
            .flatten()
            .filter(|entry| !entry.file_type().is_dir());
        entries
            .filter(is_new)
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .collect()
    }

    /// That of the first file of this name in the latest round's copy of the source.
    pub(super) fn first_line_of(&self, name: &str) -> Option<String> {
        let copy = self.workspace.worked_in();
        let mut entries = WalkDir::new(&copy).into_iter().take(MOST_ENTRIES).flatten();
        let file =
            entries.find(|entry| entry.file_type().is_file() && entry.file_name() == name)?;
        Some(
            files::read_contained(&copy, Utf8Path::from_path(file.path())?)?
                .lines()
                .next()?
                .into(),
        )
    }

    /// The file that `cause` says is missing, if the user's folder has it and git ignores it.
    pub fn ignored_file(&self, cause: &Cause) -> Option<&Utf8Path> {
        let subject = cause
            .subject
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches(['.', '/']);
        let names = match cause.category {
            Category::MissingLibrary => vec![
                subject.into(),
                format!("lib{subject}.a"),
                format!("lib{subject}.so"),
            ],
            Category::MissingHeader => vec![subject.into()],
            // Tools have many ways to say that a file is not there, and all of them name it.
            _ => cause
                .text
                .split(|c: char| c.is_whitespace() || "'`\"‘’,:".contains(c))
                .map(String::from)
                .collect(),
        };
        let is_named = |file: &&Utf8PathBuf| {
            names.iter().any(|name| {
                name.contains('.') && (file.ends_with(name) || in_source(file) == *name)
            })
        };
        let was_made = |file: &&Utf8PathBuf| self.workspace.path("src").join(file).exists();
        self.source
            .ignored_code
            .iter()
            .filter(is_named)
            .find(|file| !was_made(file))
            .map(Utf8PathBuf::as_path)
    }
}

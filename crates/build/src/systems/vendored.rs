//! Other people's projects within a source. Their builds can pass while nothing of the project itself is compiled.

use camino::{Utf8Path, Utf8PathBuf};

use super::Folder;
use super::locate::{is_a_main_source, is_aside};
use crate::project_files;

const LICENCES: [&str; 3] = ["license", "licence", "copying"];
const SIGNS_OF_A_COPY: [&str; 4] = ["licen", "copying", "readme", "changelog"];
/// A plan that compiles less than one in so many of a project's sources is for a part of it. Many hold code for other platforms.
const SMALLEST_SHARE: u64 = 5;

/// All paths are from the folder that it was read from.
#[derive(Debug, Default)]
pub(crate) struct Vendored {
    directories: Vec<Utf8PathBuf>,
    /// The main sources that are in none of them.
    own_sources: Vec<Utf8PathBuf>,
}

impl Vendored {
    pub(crate) fn of(top: &Folder) -> Self {
        let files = project_files::list(&top.root.join(&top.subdirectory));
        let mut sources = files.clone();
        sources.retain(|file| is_a_main_source(file));
        let mut vendored = Self {
            directories: [submodules(top), with_a_licence_of_their_own(top, files)].concat(),
            own_sources: Vec::new(),
        };
        let mut own_sources = sources.clone();
        own_sources.retain(|source| !vendored.holds(source));
        // Then they are its parts.
        if own_sources.is_empty() {
            vendored.directories.clear();
            own_sources = sources;
        }
        vendored.own_sources = own_sources;
        vendored
    }

    pub(crate) fn holds(&self, path: &Utf8Path) -> bool {
        self.directories
            .iter()
            .any(|directory| path.starts_with(directory))
    }

    /// How many sources a plan must compile to count as a build of the project.
    pub(crate) fn fewest_sources(&self) -> u64 {
        (self.own_sources.len() as u64 / SMALLEST_SHARE).max(1)
    }
}

/// Errs towards yes, unlike [`Vendored::holds`]: a build may well leave such a copy for the system's.
pub(crate) fn may_be_of_another_project(top: &Folder, file: &Utf8Path) -> bool {
    let is_a_sign = |name: &String| {
        SIGNS_OF_A_COPY
            .iter()
            .any(|sign| name.to_lowercase().starts_with(sign))
    };
    for folder in file.ancestors().skip(1) {
        let Some(name) = folder.file_name() else {
            break;
        };
        if is_aside(name) || top.join(folder).names().iter().any(is_a_sign) {
            return true;
        }
    }
    false
}

fn submodules(top: &Folder) -> Vec<Utf8PathBuf> {
    let mut paths = Vec::new();
    for line in top.read(".gitmodules").unwrap_or_default().lines() {
        if let Some((key, path)) = line.split_once('=')
            && key.trim() == "path"
            && !path.trim().is_empty()
        {
            paths.push(path.trim().into());
        }
    }
    paths
}

fn with_a_licence_of_their_own(top: &Folder, files: Vec<Utf8PathBuf>) -> Vec<Utf8PathBuf> {
    let mut licences = files;
    licences.retain(|file| {
        let stem = file.file_stem().unwrap_or_default().to_lowercase();
        LICENCES.contains(&stem.as_str()) && !project_files::is_code(file)
    });
    let (at_the_top, below): (Vec<_>, Vec<_>) =
        licences.iter().partition(|file| file.iter().count() == 1);
    let its_own: Vec<String> = at_the_top
        .iter()
        .filter_map(|file| top.read(file))
        .collect();
    let mut directories = Vec::new();
    for file in below {
        let is_a_copy = top.read(file).is_some_and(|text| its_own.contains(&text));
        // With no licence above it, `src/LICENSE` is the project's.
        let is_the_only_one = its_own.is_empty() && file.iter().count() == 2;
        if !is_a_copy && !is_the_only_one {
            directories.extend(file.parent().map(Utf8Path::to_owned));
        }
    }
    directories
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own_sources(files: &[(&str, &str)]) -> Vec<Utf8PathBuf> {
        let root = tempfile::tempdir().unwrap();
        let root = Utf8PathBuf::try_from(root.path().to_owned()).unwrap();
        for (name, text) in [files, &[("a/b/c.c", ""), ("src/d.c", "")]].concat() {
            buildmend_host::files::write_whole(&root.join(name), text).unwrap();
        }
        let top = Folder {
            root,
            subdirectory: "".into(),
        };
        Vendored::of(&top).own_sources
    }

    #[test]
    fn a_submodule_and_a_directory_under_another_licence_are_not_the_projects() {
        let modules = (".gitmodules", "[submodule \"b\"]\r\n\tpath = a/b\r\n");
        assert_eq!(own_sources(&[modules]), ["src/d.c"]);
        assert_eq!(own_sources(&[("a/b/COPYING", "")]), ["src/d.c"]);
        assert_eq!(
            own_sources(&[("LICENSE", "1"), ("a/LICENSE.md", "2")]),
            ["src/d.c"]
        );
        for parts in [
            &[("LICENSE", "1"), ("a/LICENSE", "1")][..],
            &[("src/LICENSE", "1")],
            &[modules, ("LICENSE", "1"), ("src/COPYING", "2")],
        ] {
            assert_eq!(own_sources(parts).len(), 2, "{parts:?}");
        }
    }
}

//! Which folder is the project. A command sees all of that, and nothing around it.

use buildmend_host::files;
use buildmend_model::{Error, Result};
use buildmend_provision::{Home, holds_the_home};
use buildmend_source::{is_tracked, project_file, workspace_root};
use camino::{Utf8Path, Utf8PathBuf};

use crate::memory;

const BUILD_FILES: [&str; 12] = [
    "CMakeLists.txt",
    "Cargo.toml",
    "meson.build",
    "configure",
    "configure.ac",
    "Makefile",
    "GNUmakefile",
    "makefile",
    "pyproject.toml",
    "setup.py",
    "SConstruct",
    "wscript",
];
const SIGNS_OF_OUTPUT: [&str; 4] = ["CMakeFiles", "meson-private", ".fingerprint", "config.log"];
const OF_THE_SYSTEM: [&str; 9] = [
    "/build",
    "/dev/shm",
    "/home",
    "/opt",
    "/tmp",
    "/usr",
    "/usr/local",
    "/var",
    "/var/tmp",
];
const NEVER_WITHIN: [&str; 8] = [
    "/buildmend",
    "/etc",
    "/proc",
    "/sys",
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/share",
];

#[derive(Debug, serde::Serialize)]
pub(crate) struct Project {
    pub(crate) root: Utf8PathBuf,
    /// The directory whose build files say which tools it needs, within the root, with the names of those files.
    pub(crate) main: (Utf8PathBuf, Vec<&'static str>),
    /// The folder of the Cargo project that the command is in.
    pub(crate) cargo: Option<Utf8PathBuf>,
}

impl Project {
    /// `here` has no link in it.
    pub(crate) fn around(here: &Utf8Path, home: &Home) -> Result<Self> {
        let folders: Vec<&Utf8Path> = here
            .ancestors()
            .take_while(|folder| may_be_a_project(folder))
            .collect();
        let root = root_among(&folders, home).ok_or_else(|| {
            Error::input(
                format!(
                    "{here} is no project's folder, and a command would be free to change all of it"
                ),
                "change to the project's folder",
            )
        })?;
        let within = || {
            folders
                .iter()
                .copied()
                .take_while(|folder| folder.starts_with(&root))
        };
        let main = within()
            .filter(|folder| is_a_source(folder))
            .last()
            .unwrap_or(&root);
        Ok(Self {
            main: (
                main.strip_prefix(&root).unwrap_or(main).into(),
                build_files_in(main),
            ),
            cargo: within()
                .find(|folder| folder.join("Cargo.toml").is_file())
                .map(Into::into),
            root,
        })
    }

    /// What is kept for it in the home, and is safe to delete.
    pub(crate) fn cache(&self, home: &Home) -> Result<Utf8PathBuf> {
        Ok(home
            .folder("compiled/runs")?
            .join(files::short_hash(self.root.as_str())))
    }
}

/// `folders` are the current one and those above it.
fn root_among(folders: &[&Utf8Path], home: &Home) -> Option<Utf8PathBuf> {
    let here = *folders.first()?;
    let is_marked = |folder: &Utf8Path| {
        folder.join(project_file::NAME).is_file()
            || (memory::file_of(home, folder).is_file() && is_a_source(folder))
    };
    let start = out_of_the_output(folders);
    for folder in folders.iter().copied() {
        if folder.join(".git").exists() {
            // Something that was only unpacked in a repository is no part of it.
            if start.starts_with(folder) && start != folder && !is_tracked(start) {
                break;
            }
            return Some(folder.into());
        }
        if is_marked(folder) {
            return Some(folder.into());
        }
    }
    let root = if is_a_source(start) { start } else { here };
    if !root.join("Cargo.toml").is_file() {
        return Some(root.into());
    }
    let workspace = workspace_root(root);
    Some(if may_be_a_project(&workspace) {
        workspace
    } else {
        root.into()
    })
}

/// The first of `folders`, or the source whose build directory that is in.
fn out_of_the_output<'f>(folders: &[&'f Utf8Path]) -> &'f Utf8Path {
    let place = folders
        .iter()
        .position(|folder| is_a_source(folder))
        .unwrap_or(0);
    let below = &folders[..place];
    let is_for_output = |folder: &&Utf8Path| {
        folder
            .file_name()
            .is_some_and(|name| name.contains("build"))
            || files::names_in(folder).is_empty()
    };
    if below.iter().any(|folder| has_output(folder)) || below.iter().all(is_for_output) {
        return folders[place];
    }
    folders[0]
}

fn may_be_a_project(folder: &Utf8Path) -> bool {
    // A container's project is often at `/build`.
    let is_the_systems =
        OF_THE_SYSTEM.contains(&folder.as_str()) && !(folder == "/build" && is_a_source(folder));
    !is_the_systems
        && !holds_the_home(folder)
        && !NEVER_WITHIN.iter().any(|own| folder.starts_with(own))
}

fn build_files_in(folder: &Utf8Path) -> Vec<&'static str> {
    BUILD_FILES
        .into_iter()
        .filter(|name| folder.join(name).is_file())
        .collect()
}

fn has_output(folder: &Utf8Path) -> bool {
    SIGNS_OF_OUTPUT
        .iter()
        .any(|sign| folder.join(sign).exists())
}

/// A Makefile alone may have been generated.
fn is_a_source(folder: &Utf8Path) -> bool {
    match build_files_in(folder).as_slice() {
        [] => false,
        ["Makefile"] => !has_output(folder),
        _ => true,
    }
}

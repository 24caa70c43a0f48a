//! Copies a user's folder, which is only ever read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use buildmend_host::programs;
use buildmend_model::{Event, Result, Source};
use buildmend_provision::Provisioner;
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::{DirEntry, WalkDir};

use crate::{GitDirectory, Obtained, cargo_folders, tree};

/// A folder that holds one of these was made by a build tool, unless it also holds a build's description.
const SIGNS_OF_OUTPUT: [&str; 4] = [
    "CACHEDIR.TAG",
    "CMakeCache.txt",
    "pyvenv.cfg",
    "meson-private",
];
const ENDINGS_OF_CODE: &str = "a c cc cmake cpp cu cuh cxx h hh hpp hxx inc inl mk pxd pyx rs so";
/// What git ignores can be huge, and is searched only so far.
const MOST_IGNORED_ENTRIES: usize = 2000;

pub(crate) fn copy(
    provisioner: &Provisioner,
    folder: &Utf8Path,
    into: &Utf8Path,
) -> Result<Obtained> {
    let (folder, reporter) = (folder.canonicalize_utf8()?, &provisioner.reporter);
    let needed = cargo_folders::needed_by(&folder);
    let top = folder
        .ancestors()
        .find(|above| needed.iter().all(|each| each.starts_with(above)))
        .unwrap_or(&folder);
    let home = provisioner.home.path().canonicalize()?;
    // A worker's copy of a source holds just what its submitter kept.
    let is_sifted = folder.as_std_path().starts_with(home.join("parcels"));
    let mut ignored_code = Vec::new();
    for each in &needed {
        if !folder.starts_with(each) {
            reporter.send(Event::Notice(&format!(
                "copying {each} too, which a Cargo manifest names"
            )));
        }
        let is_in_a_repository = each.ancestors().any(|above| above.join(".git").exists());
        // With no git to be had, what it would ignore is copied too.
        let git = if is_in_a_repository {
            provisioner.git().ok()
        } else {
            programs::find("git")
        };
        let git = git.as_deref().filter(|_| !is_sifted);
        let mut ignored = ignored_in(git, each.as_ref());
        let skip = |entry: &DirEntry| {
            let (path, name, is_folder) =
                (entry.path(), entry.file_name(), entry.file_type().is_dir());
            // Libraries often have git ignore their lockfile, and it still says what their user builds with.
            let is_ignored = ignored.contains(path) && name != "Cargo.lock";
            // git does not look into a submodule, which has rules of its own.
            if is_folder && !is_ignored && path.join(".git").exists() {
                ignored.extend(ignored_in(git, path));
            }
            if folder.as_std_path().starts_with(path) {
                return false;
            }
            if name == ".git" || name == "__pycache__" || path.ends_with(".hg/hgrc") || path == home
            {
                return true;
            }
            if is_ignored {
                ignored_code.extend(
                    code_in(path).filter_map(|file| Some(file.strip_prefix(top).ok()?.to_owned())),
                );
                return true;
            }
            let is_untracked_output =
                is_folder && !is_sifted && is_output(path) && list_files(git, path, &[]).is_empty();
            if is_untracked_output && !path.join("CACHEDIR.TAG").exists() {
                reporter.send(Event::Notice(&format!(
                    "leaving out {}, which a build tool made",
                    path.display()
                )));
            }
            is_untracked_output
        };
        tree::copy_tree(
            each,
            &into.join(each.strip_prefix(top).unwrap_or(each)),
            reporter,
            skip,
        )?;
    }
    let name = folder.file_name().unwrap_or("project");
    let git =
        Some(top.join(".git")).filter(|git| git.symlink_metadata().is_ok_and(|git| git.is_dir()));
    let subdirectory = folder.strip_prefix(top).unwrap_or(&folder);
    Ok(Obtained {
        subdirectory: subdirectory.into(),
        depth_of_the_folder: subdirectory.components().count(),
        repository: git
            .map(|git| GitDirectory::copy(&git, &into.with_extension("git"), reporter))
            .transpose()?,
        ignored_code,
        ..Obtained::new(Source::Path(folder.clone()), name, tree::hash(into)?, into)
    })
}

/// The repository of which `folder` is a tracked part, since its build may reach for the files around it.
/// Cargo's manifests name all that they need, and a repository of a home's dotfiles is no project.
pub(crate) fn repository_around(folder: &Utf8Path) -> Option<Utf8PathBuf> {
    let root = folder
        .ancestors()
        .find(|above| above.join(".git").exists())
        .filter(|root| *root != folder)?;
    let holds_the_home = std::env::home_dir()
        .and_then(|home| home.canonicalize().ok())
        .is_some_and(|home| home.starts_with(root));
    let may_reach_out = folder.is_dir() && !holds_the_home && !folder.join("Cargo.toml").exists();
    (may_reach_out && is_tracked(folder)).then(|| root.into())
}

/// Whether git tracks any file in it.
pub fn is_tracked(folder: &Utf8Path) -> bool {
    !list_files(programs::find("git").as_deref(), folder.as_ref(), &[]).is_empty()
}

fn is_output(folder: &Path) -> bool {
    SIGNS_OF_OUTPUT
        .iter()
        .any(|sign| folder.join(sign).exists())
        && !folder.join("CMakeLists.txt").exists()
}

/// The sources, headers and libraries at or below `path`, but for those that a tool has put there.
fn code_in(path: &Path) -> impl Iterator<Item = Utf8PathBuf> {
    let is_wanted = |entry: &DirEntry| {
        let is_installed = ["node_modules", "site-packages", "conda-meta"]
            .iter()
            .any(|name| entry.file_name() == *name);
        !entry.file_type().is_dir() || !(is_installed || is_output(entry.path()))
    };
    let entries = WalkDir::new(path)
        .follow_root_links(false)
        .into_iter()
        .filter_entry(is_wanted);
    let files = entries
        .take(MOST_IGNORED_ENTRIES)
        .flatten()
        .filter(|entry| !entry.file_type().is_dir());
    files
        .filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok())
        .filter(|file| {
            ENDINGS_OF_CODE
                .split(' ')
                .any(|ending| file.extension() == Some(ending))
        })
}

/// The untracked files and folders that git ignores; none outside a repository, or in a folder that is itself ignored.
fn ignored_in(git: Option<&Utf8Path>, folder: &Path) -> HashSet<PathBuf> {
    let listing = list_files(
        git,
        folder,
        &["--others", "--ignored", "--exclude-standard", "--directory"],
    );
    if listing.split('\0').any(|path| path == "./") {
        return HashSet::new();
    }
    listing
        .split_terminator('\0')
        .map(|path| folder.join(path))
        .collect()
}

/// What `git ls-files -z` prints in `folder`: with no options, the files that it tracks.
fn list_files(git: Option<&Utf8Path>, folder: &Path, options: &[&str]) -> String {
    let Some((git, folder)) = git.zip(folder.to_str()) else {
        return String::new();
    };
    // A repository's own settings can name a program for `core.fsmonitor`, and `ls-files` would run it.
    let guard = [
        "-c",
        "core.fsmonitor=false",
        "-c",
        "safe.directory=*",
        "--no-optional-locks",
        "-C",
        folder,
    ];
    programs::ask(git, &[&guard[..], &["ls-files", "-z"], options].concat()).unwrap_or_default()
}

//! Copies a user's folder, which is only ever read.

use std::collections::HashSet;
use std::path::PathBuf;

use buildmend_model::{Result, Source};
use buildmend_provision::{Provisioner, host};
use camino::Utf8Path;
use walkdir::DirEntry;

use super::{Obtained, cargo_folders, tree};

/// A folder that holds one of these was made by a build tool.
const SIGNS_OF_OUTPUT: [&str; 4] = ["CACHEDIR.TAG", "CMakeCache.txt", "pyvenv.cfg", "meson-private"];

pub(super) fn copy(provisioner: &Provisioner, folder: &Utf8Path, into: &Utf8Path) -> Result<Obtained> {
    let folder = folder.canonicalize_utf8()?;
    let needed = cargo_folders::needed_by(&folder);
    let top = folder.ancestors().find(|above| needed.iter().all(|each| each.starts_with(above))).unwrap_or(&folder);
    let home = provisioner.home.path().canonicalize()?;
    for each in &needed {
        let is_in_a_repository = each.ancestors().any(|above| above.join(".git").exists());
        // With no git to be had, what it would ignore is copied too.
        let git = if is_in_a_repository { provisioner.git().ok() } else { host::find("git") };
        let ignored_by_git = |folder: &Utf8Path| git.as_deref().map(|git| ignored_by(git, folder)).unwrap_or_default();
        let mut ignored = ignored_by_git(each);
        let skip = |entry: &DirEntry| {
            let (path, name) = (entry.path(), entry.file_name());
            let is_output = entry.file_type().is_dir() && SIGNS_OF_OUTPUT.iter().any(|sign| path.join(sign).exists());
            // Libraries often have git ignore their lockfile, and it still says what their user builds with.
            let is_ignored = ignored.contains(path) && name != "Cargo.lock";
            // git does not look into a submodule, which has rules of its own.
            if entry.file_type().is_dir() && !is_ignored && path.join(".git").exists() {
                ignored.extend(Utf8Path::from_path(path).map(ignored_by_git).unwrap_or_default());
            }
            !folder.as_std_path().starts_with(path)
                && (is_output || is_ignored || name == ".git" || name == "__pycache__" || path == home)
        };
        tree::copy_tree(each, &into.join(each.strip_prefix(top).unwrap_or(each)), &provisioner.watch, skip)?;
    }
    let name = folder.file_name().unwrap_or("project");
    Ok(Obtained {
        subdirectory: folder.strip_prefix(top).unwrap_or(&folder).into(),
        repository: Some(top.join(".git")).filter(|git| git.symlink_metadata().is_ok_and(|git| git.is_dir())),
        ..Obtained::new(Source::Path(folder.clone()), name, tree::hash(into)?, into)
    })
}

/// The untracked files and folders that git ignores; none outside a repository, or in a folder that is itself ignored.
fn ignored_by(git: &Utf8Path, folder: &Utf8Path) -> HashSet<PathBuf> {
    // A repository's own settings can name a program for `core.fsmonitor`, and `ls-files` would run it.
    let guard = ["-c", "core.fsmonitor=false", "-c", "safe.directory=*", "--no-optional-locks", "-C", folder.as_str()];
    let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let listing = host::ask(git, &[guard.as_slice(), &list].concat()).unwrap_or_default();
    if listing.split('\0').any(|path| path == "./") {
        return HashSet::new();
    }
    listing.split_terminator('\0').map(|path| folder.join(path).into()).collect()
}

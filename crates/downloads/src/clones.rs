//! Which commits a phase has checked out. A clone takes all of a repository, so its requests do not show that.

use std::collections::BTreeSet;

use buildmend_host::files;
use buildmend_model::names;
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

const MOST_ENTRIES: usize = 500_000;
const MOST_CLONES: usize = 500;

/// The build wrote these repositories, so they are read as text, and git is not run in them.
pub(crate) fn commits_checked_out(folders: &[Utf8PathBuf]) -> BTreeSet<String> {
    let entries = folders
        .iter()
        .flat_map(|folder| WalkDir::new(folder).into_iter().flatten())
        .take(MOST_ENTRIES);
    let heads = entries.filter(|entry| entry.file_name() == "HEAD" && entry.file_type().is_file());
    let directories =
        heads.filter_map(|head| Some(Utf8Path::from_path(head.path().parent()?)?.to_owned()));
    directories
        .filter(|directory| directory.join("objects").is_dir())
        .take(MOST_CLONES)
        .filter_map(|directory| head_of(&directory))
        .collect()
}

fn head_of(directory: &Utf8Path) -> Option<String> {
    let head = files::read_contained(directory, "HEAD")?;
    let commit = match head.trim().strip_prefix("ref: ") {
        None => head.clone(),
        Some(branch) => files::read_contained(directory, branch).or_else(|| {
            let packed = files::read_contained(directory, "packed-refs")?;
            packed
                .lines()
                .find_map(|line| Some(line.strip_suffix(branch)?.into()))
        })?,
    };
    Some(commit.trim().to_owned()).filter(|commit| names::is_commit(commit))
}

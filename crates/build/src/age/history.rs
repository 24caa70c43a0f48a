//! When a folder's files were last changed: by git where they are committed and clean, and else by their dates.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;

use buildmend_model::Result;
use buildmend_provision::Provisioner;
use camino::{Utf8Path, Utf8PathBuf};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::Trees;
use crate::project_files;
use buildmend_source::Git;

/// The start of 1981. Tools that make reproducible trees date every file before it, which says nothing of its age.
const EARLIEST_REAL_DATE: i64 = 347_155_200;
const FILES_FOR_ONE_COMMAND: usize = 500;

/// Those of `files` that were changed on `day` or later, or whose age cannot be told.
pub(super) fn changed_since(
    day: Date,
    files: &[Utf8PathBuf],
    trees: Trees<'_>,
    provisioner: &Provisioner,
) -> Result<BTreeSet<Utf8PathBuf>> {
    let start = day
        .to_zoned(TimeZone::UTC)
        .map_or(Timestamp::UNIX_EPOCH, |start| start.timestamp());
    // A submodule has a history of its own.
    let mut by_repository: BTreeMap<Utf8PathBuf, Vec<Utf8PathBuf>> = BTreeMap::new();
    for file in files {
        let original = trees.original.join(file);
        if let Some(root) = original
            .ancestors()
            .skip(1)
            .find(|above| above.join(".git").exists())
        {
            by_repository
                .entry(root.into())
                .or_default()
                .push(original.clone());
        }
    }
    let mut committed = HashMap::new();
    for (root, originals) in by_repository {
        // With no git to be had, the dates are all that there is.
        let Ok(git) = Git::offline(provisioner) else {
            break;
        };
        committed.extend(changes_in_history(&git, &root, &originals, start)?);
    }

    let mut changed = BTreeSet::new();
    for file in files {
        let has_a_new_date = || {
            let date = trees
                .copy
                .join(file)
                .metadata()
                .map_or(0, |metadata| metadata.mtime());
            !(EARLIEST_REAL_DATE..start.as_second()).contains(&date)
        };
        if committed
            .get(&trees.original.join(file))
            .copied()
            .unwrap_or_else(has_a_new_date)
        {
            changed.insert(file.clone());
        }
    }
    Ok(changed)
}

/// When git last saw the project change. None if it has no history, if that is recent, or if its code has been changed since.
pub(crate) fn last_commit(trees: Trees<'_>, provisioner: &Provisioner) -> Option<Timestamp> {
    if !trees.original.join(".git").exists() {
        return None;
    }
    let log = [
        "-c",
        "safe.directory=*",
        "rev-list",
        "-1",
        "--first-parent",
        "--timestamp",
        "HEAD",
        "--",
        ".",
    ];
    let git = Git::offline(provisioner).ok()?;
    let said = git
        .run(&trees.original.join(trees.project), &log)
        .ok()?
        .ok()?;
    let time = Timestamp::from_second(said.split(' ').next()?.parse().ok()?).ok()?;
    let next_day = time.to_zoned(TimeZone::UTC).date().tomorrow().ok()?;
    if Timestamp::now().duration_since(time) < SignedDuration::from_hours(24 * 150) {
        return None;
    }
    let mut files = project_files::list(trees.copy);
    files.retain(|file| file.starts_with(trees.project) && project_files::is_code(file));
    let changed = changed_since(next_day, &files, trees, provisioner).ok()?;
    changed.is_empty().then_some(time)
}

/// For each of `files` that is as it was last committed, whether it differs from what it was at `start`.
///
/// `git status` and `git diff` would run the filters that the repository's own settings name, so hashes are compared.
fn changes_in_history(
    git: &Git<'_>,
    root: &Utf8Path,
    files: &[Utf8PathBuf],
    start: Timestamp,
) -> Result<HashMap<Utf8PathBuf, bool>> {
    let ask = |arguments: &[&str]| -> Result<String> {
        Ok(git
            .run(root, &[&["-c", "safe.directory=*"], arguments].concat())?
            .unwrap_or_default())
    };
    let hashes_at = |commit: &str| -> Result<HashMap<Utf8PathBuf, String>> {
        let listing = ask(&["ls-tree", "-r", "-z", commit])?;
        let entry = |line: &str| {
            let (about, path) = line.split_once('\t')?;
            Some((root.join(path), about.rsplit(' ').next()?.to_owned()))
        };
        Ok(listing.split('\0').filter_map(entry).collect())
    };
    let now = hashes_at("HEAD")?;
    let last_before = ask(&[
        "rev-list",
        "-1",
        "--first-parent",
        &format!("--min-age={}", start.as_second()),
        "HEAD",
        "--",
    ])?;
    let then = if last_before.is_empty() {
        HashMap::new()
    } else {
        hashes_at(&last_before)?
    };

    let tracked: Vec<&str> = files
        .iter()
        .filter(|file| now.contains_key(*file))
        .map(|file| file.as_str())
        .collect();
    let mut changes = HashMap::new();
    for chunk in tracked.chunks(FILES_FOR_ONE_COMMAND) {
        let hashes = ask(&[&["hash-object", "--no-filters", "--"], chunk].concat())?;
        for (file, hash) in chunk.iter().map(Utf8PathBuf::from).zip(hashes.lines()) {
            if now[&file] == hash {
                let has_changed = then.get(&file).is_none_or(|earlier| earlier != hash);
                changes.insert(file, has_changed);
            }
        }
    }
    Ok(changes)
}

//! Frees disk in a home, beside whatever builds run in it. Each function that removes says how many bytes it freed.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use buildmend_host::files::{self, Lock};
use buildmend_model::Result;
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use crate::{Home, owned};

/// What grows with the number of projects built.
const PROJECT_DOWNLOADS: [&str; 6] = [
    "sources",
    "cargo/registry/src",
    "cargo/registry/cache",
    "cargo/registry/measures",
    "cargo/git",
    "uv",
];
const ALL_DOWNLOADS: [&str; 9] = [
    "libraries",
    "sources",
    "cargo",
    "uv",
    "pip",
    "conda",
    "debian",
    "bases",
    "parcels",
];
const IN_USE: &str = "downloads.lock";

/// While any of these is held, no download is removed.
#[derive(Debug)]
pub struct UsingDownloads(
    #[expect(dead_code, reason = "closing the file is what releases it")] File,
);

impl UsingDownloads {
    pub fn begin(home: &Home) -> Result<Self> {
        let file = fs_err::File::options()
            .create(true)
            .append(true)
            .open(home.folder("")?.join(IN_USE))?
            .into_parts()
            .0;
        file.lock_shared()?;
        Ok(Self(file))
    }
}

/// The bytes that removing `tree` would free. A file with several names counts in shares.
pub fn size_of(tree: &Utf8Path) -> u64 {
    let entries = WalkDir::new(tree)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok());
    entries
        .filter(|entry| !entry.is_dir())
        .map(|file| file.blocks() * 512 / file.nlink().max(1))
        .sum()
}

pub fn size_of_project_downloads(home: &Home) -> u64 {
    owned::entries(home, &PROJECT_DOWNLOADS)
        .iter()
        .map(|path| size_of(path))
        .sum()
}

/// None, with nothing removed, while a build runs.
pub fn remove_project_downloads(home: &Home) -> Result<Option<u64>> {
    remove_unless_in_use(home, &PROJECT_DOWNLOADS)
}

/// Toolchains, packages and bases too. None, with nothing removed, while a build runs.
pub fn remove_all_downloads(home: &Home) -> Result<Option<u64>> {
    remove_unless_in_use(home, &ALL_DOWNLOADS)
}

fn remove_unless_in_use(home: &Home, folders: &[&str]) -> Result<Option<u64>> {
    let Some(_alone) = Lock::try_take(&home.folder("")?.join(IN_USE))? else {
        return Ok(None);
    };
    owned::entries(home, folders)
        .into_iter()
        .map(|path| remove(&path))
        .sum::<Result<u64>>()
        .map(Some)
}

/// Removes what killed commands left half done a day ago or more.
pub fn remove_leftovers(home: &Home) -> Result<u64> {
    let mut all = owned::entries(
        home,
        &["bases", "envs", "conda", "debian", "parcels", "compiled"],
    );
    all.retain(|path| matches!(path.extension(), Some("partial" | "gone")));
    all.extend(owned::entries(home, &["tmp"]));
    all.iter()
        .filter(|path| !files::is_younger_than(path, Duration::from_secs(24 * 60 * 60)))
        .map(|path| remove(path))
        .sum()
}

/// Removes compiled work, the longest unused first, until `room` bytes hold the rest and none is older than `age`.
pub fn trim_compiled(home: &Home, room: u64, age: Option<Duration>) -> Result<u64> {
    let mut entries: Vec<(SystemTime, u64, Utf8PathBuf)> = owned::entries(home, &["compiled"])
        .into_iter()
        .filter(|path| path.extension() != Some("lock"))
        .map(|path| (last_use(&path), size_of(&path), path))
        .collect();
    entries.sort();
    let (total, mut freed) = (entries.iter().map(|(_, size, _)| size).sum::<u64>(), 0);
    for (used, size, path) in entries {
        let is_stale = age.is_some_and(|age| used.elapsed().is_ok_and(|unused| unused > age));
        if total - freed <= room && !is_stale && room > 0 {
            break;
        }
        // A folder is one project's sccache, which a running build holds. A file is read whole or found missing.
        let held = path
            .is_dir()
            .then(|| Lock::try_take(&path.with_extension("lock")))
            .transpose()?;
        if held.as_ref().is_none_or(Option::is_some) {
            remove(&path)?;
            freed += size;
        }
    }
    Ok(freed)
}

fn last_use(tree: &Utf8Path) -> SystemTime {
    let times = WalkDir::new(tree)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok()?.modified().ok());
    times.max().unwrap_or(SystemTime::UNIX_EPOCH)
}

fn remove(path: &Utf8Path) -> Result<u64> {
    let size = size_of(path);
    let is_folder = path
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir());
    if is_folder {
        files::remove_at_once(path)
    } else {
        files::remove_file(path)
    }?;
    Ok(size)
}

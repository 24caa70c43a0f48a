//! Removes from the store what nothing refers to.

use std::collections::HashSet;
use std::fs::File;
use std::time::{Duration, SystemTime};

use buildmend_model::{Result, names};
use camino::{Utf8Path, Utf8PathBuf};

use crate::Store;
use crate::database::failure;

/// A log is kept just before the record that names it, so while work goes on, new ones are spared.
const GRACE: Duration = Duration::from_secs(60 * 60);

const NAMED_OBJECTS: &str = "
    SELECT value ->> 'log' FROM builds, json_each(record, '$.rounds') UNION ALL
    SELECT value ->> 'log' FROM builds, json_each(record, '$.minimize_rounds') UNION ALL
    SELECT value ->> 'sha256' FROM builds, json_each(record, '$.lockfiles')";

impl Store {
    /// Removes the logs of deleted builds, and what killed ones left. Says how many bytes that freed.
    pub fn sweep(&self) -> Result<u64> {
        let started = SystemTime::now();
        let (live, running) = (
            files_in(&self.folder.join("live")),
            files_in(&self.folder.join("running")),
        );
        let is_busy = live.iter().chain(&running).any(|file| is_held(file));
        // File times lag a little behind the clock.
        let before = started
            - if is_busy {
                GRACE
            } else {
                Duration::from_millis(20)
            };
        let named: HashSet<String> = self
            .rows(NAMED_OBJECTS, [], |row| row.get(0))?
            .into_iter()
            .collect();
        let objects = files_in(&self.folder.join("objects"))
            .into_iter()
            .flat_map(|remote| files_in(&remote));
        let unnamed = objects.filter(|file| {
            is_an_object(file) && !named.contains(file.file_stem().unwrap_or_default())
        });
        let is_of_no_build = |id: &str| {
            names::is_id(id)
                && !self
                    .build(id)
                    .is_ok_and(|build| self.partial_log(&build).is_some())
        };
        let mut freed = 0;
        for file in unnamed.chain(
            live.into_iter()
                .filter(|file| file.file_name().is_some_and(is_of_no_build) && !is_held(file)),
        ) {
            let old = file
                .metadata()
                .ok()
                .filter(|metadata| metadata.modified().is_ok_and(|time| time < before));
            freed += old
                .filter(|_| std::fs::remove_file(&file).is_ok())
                .map_or(0, |metadata| metadata.len());
        }
        Ok(freed)
    }

    /// From now on, no experiment takes a build that was made before.
    pub fn forget_reusable_builds(&self) -> Result<()> {
        // With a condition, nothing is written where there is nothing to delete.
        self.database()
            .execute("DELETE FROM reusable_builds WHERE true", [])
            .map(drop)
            .map_err(failure)
    }
}

/// Whole, or left by a kill while it was written.
fn is_an_object(file: &Utf8Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    name.strip_suffix(".zst").is_some_and(names::is_sha256)
        || name
            .strip_prefix(".tmp")
            .is_some_and(|rest| rest.len() == 6)
}

/// The file, if a living process has locked it, as a build does its live log.
pub(crate) fn held_open(file: &Utf8Path) -> Option<File> {
    File::open(file)
        .ok()
        .filter(|file| file.try_lock_shared().is_err())
}

pub(crate) fn is_held(file: &Utf8Path) -> bool {
    held_open(file).is_some()
}

pub(crate) fn files_in(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    folder
        .read_dir_utf8()
        .into_iter()
        .flatten()
        .flatten()
        .map(camino::Utf8DirEntry::into_path)
        .collect()
}

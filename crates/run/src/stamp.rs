//! Tells whether a file has changed, without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// None for a file that is not there.
pub(crate) type Stamp = Option<(u64, u64, i64, i64)>;

pub(crate) fn of(path: impl AsRef<Path>) -> Stamp {
    let file = path.as_ref().metadata().ok()?;
    Some((file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

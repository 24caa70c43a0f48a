//! The places that `build --cache` can name: a folder, or a bucket.

use std::sync::Arc;

use buildmend_bucket::Bucket;
use buildmend_bucket::runtime::wait_unless_interrupted;
use buildmend_build::RemoteCache;
use buildmend_model::{Error, Reporter, Result};
use camino::{Utf8Path, Utf8PathBuf};

/// Fails only on what could never work. Nothing is read or sent yet.
pub(super) fn open(place: &str) -> Result<Arc<dyn RemoteCache>> {
    if place.starts_with("s3:") {
        Ok(Arc::new(S3(Bucket::named(place)?)))
    } else if place.is_empty() || place.contains("://") {
        Err(Error::input(
            "a cache is a folder, or s3://BUCKET[/FOLDER]",
            "correct --cache",
        ))
    } else {
        Ok(Arc::new(Folder(place.into())))
    }
}

struct S3(Bucket);

impl RemoteCache for S3 {
    fn fetch(&self, name: &str, file: &Utf8Path, reporter: &Reporter) -> Result<bool> {
        wait_unless_interrupted(reporter, self.0.get_file(name, file))
    }

    fn keep(&self, name: &str, file: &Utf8Path, reporter: &Reporter) -> Result<()> {
        wait_unless_interrupted(reporter, self.0.put_file(name, file))
    }
}

struct Folder(Utf8PathBuf);

impl RemoteCache for Folder {
    fn fetch(&self, name: &str, file: &Utf8Path, _: &Reporter) -> Result<bool> {
        let kept = self.0.join(name);
        Ok(kept.is_file() && fs_err::copy(kept, file).map(|_| true)?)
    }

    fn keep(&self, name: &str, file: &Utf8Path, _: &Reporter) -> Result<()> {
        fs_err::create_dir_all(&self.0)?;
        let partial = tempfile::NamedTempFile::new_in(&self.0)?;
        fs_err::copy(file, partial.path())?;
        Ok(partial
            .persist(self.0.join(name))
            .map(drop)
            .map_err(std::io::Error::from)?)
    }
}

//! The places that `build --cache` can name: a folder, or a bucket.

use std::sync::Arc;

use buildmend_build::Shelf;
use buildmend_model::{Error, Result, Watch};
use camino::{Utf8Path, Utf8PathBuf};

use crate::Bucket;
use crate::runtime::wait_unless_interrupted;

/// Fails only on what could never work. Nothing is read or sent yet.
pub fn open_shelf(place: &str) -> Result<Arc<dyn Shelf>> {
    if place.starts_with("s3:") {
        Ok(Arc::new(Bucket::named(place)?))
    } else if place.is_empty() || place.contains("://") {
        Err(Error::input("a cache is a folder, or s3://BUCKET[/FOLDER]", "correct --cache"))
    } else {
        Ok(Arc::new(Folder(place.into())))
    }
}

impl Shelf for Bucket {
    fn fetch(&self, name: &str, file: &Utf8Path, watch: &Watch) -> Result<bool> {
        wait_unless_interrupted(watch, self.get_file(name, file))
    }

    fn keep(&self, name: &str, file: &Utf8Path, watch: &Watch) -> Result<()> {
        wait_unless_interrupted(watch, self.put_file(name, file))
    }
}

struct Folder(Utf8PathBuf);

impl Shelf for Folder {
    fn fetch(&self, name: &str, file: &Utf8Path, _: &Watch) -> Result<bool> {
        let kept = self.0.join(name);
        Ok(kept.is_file() && fs_err::copy(kept, file).map(|_| true)?)
    }

    fn keep(&self, name: &str, file: &Utf8Path, _: &Watch) -> Result<()> {
        fs_err::create_dir_all(&self.0)?;
        let partial = tempfile::NamedTempFile::new_in(&self.0)?;
        fs_err::copy(file, partial.path())?;
        Ok(partial.persist(self.0.join(name)).map(drop).map_err(std::io::Error::from)?)
    }
}

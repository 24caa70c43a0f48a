//! Input archives, which go through the bucket, each named after its hash.

use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use buildmend_bucket::Bucket;
use buildmend_host::files;
use buildmend_model::Result;
use buildmend_provision::{Home, SCRATCH_PREFIX};
use camino::Utf8Path;
use tar::{EntryType, Header};
use tempfile::{NamedTempFile, TempPath};

use super::INPUT_ARCHIVES;

/// A `.tar.zst` that is being written. It holds no owners, so equal files make equal archives.
pub(super) struct Packer(tar::Builder<zstd::Encoder<'static, NamedTempFile>>);

/// An archive in a file that is removed with it.
pub(super) struct Packed {
    file: TempPath,
    pub(super) sha256: String,
}

impl Packer {
    pub(super) fn new(home: &Home) -> Result<Self> {
        Ok(Self(tar::Builder::new(zstd::Encoder::new(
            NamedTempFile::with_prefix_in(SCRATCH_PREFIX, home.folder("tmp")?)?,
            3,
        )?)))
    }

    /// With its time, which make goes by.
    pub(super) fn add_file(&mut self, name: &Path, file: fs_err::File) -> io::Result<()> {
        let metadata = file.metadata()?;
        let mut header = header(EntryType::Regular, metadata.mode() & 0o777, metadata.len());
        header.set_mtime(metadata.mtime().try_into().unwrap_or_default());
        // A file that changes meanwhile must not shift the entries after it.
        self.0.append_data(
            &mut header,
            name,
            file.chain(io::repeat(0)).take(metadata.len()),
        )
    }

    pub(super) fn add_folder(&mut self, name: &Path) -> io::Result<()> {
        self.0.append_data(
            &mut header(EntryType::Directory, 0o755, 0),
            name,
            io::empty(),
        )
    }

    pub(super) fn add_link(&mut self, name: &Path, target: &Path) -> io::Result<()> {
        self.0
            .append_link(&mut header(EntryType::Symlink, 0o777, 0), name, target)
    }

    pub(super) fn finish(self) -> Result<Packed> {
        let file = self.0.into_inner()?.finish()?.into_temp_path();
        Ok(Packed {
            sha256: files::sha256_of_file(&file)?,
            file,
        })
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_mtime(0);
    header.set_uid(0);
    header.set_gid(0);
    header
}

fn key(sha256: &str) -> String {
    format!("{INPUT_ARCHIVES}/{sha256}.tar.zst")
}

impl Packed {
    /// None if the bucket lacks it, or holds something else under its name.
    pub(super) async fn fetch(bucket: &Bucket, home: &Home, sha256: &str) -> Result<Option<Self>> {
        let packed = Self {
            file: NamedTempFile::with_prefix_in(SCRATCH_PREFIX, home.folder("tmp")?)?
                .into_temp_path(),
            sha256: sha256.into(),
        };
        let is_there = bucket.get_file(&key(sha256), packed.path()?).await?;
        Ok((is_there && files::sha256_of_file(&packed.file)? == sha256).then_some(packed))
    }

    /// Sends nothing if the bucket has it already.
    pub(super) async fn send(&self, bucket: &Bucket) -> Result<()> {
        let key = key(&self.sha256);
        if bucket.has(&key).await? {
            Ok(())
        } else {
            bucket.put_file(&key, self.path()?).await
        }
    }

    pub(super) fn path(&self) -> io::Result<&Utf8Path> {
        <&Utf8Path>::try_from(&*self.file).map_err(camino::FromPathError::into_io_error)
    }
}

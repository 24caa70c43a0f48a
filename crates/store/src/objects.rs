//! Logs and lockfiles, each compressed in a file named after its hash.

use std::io::{self, BufRead, BufReader, Read, Write};

use buildmend_model::{Error, Result, names};
use camino::Utf8PathBuf;
use sha2::{Digest, Sha256};

pub(crate) struct Objects {
    folder: Utf8PathBuf,
}

impl Objects {
    pub(crate) fn new(folder: Utf8PathBuf) -> Self {
        Self { folder }
    }

    pub(crate) fn put(&self, bytes: &[u8]) -> Result<String> {
        let sha256 = hex::encode(Sha256::digest(bytes));
        let remote = self.folder.join(&sha256[..2]);
        fs_err::create_dir_all(&remote)?;
        let mut file = tempfile::NamedTempFile::new_in(&remote)?;
        file.write_all(&zstd::bulk::compress(bytes, 3)?)?;
        file.persist(remote.join(format!("{sha256}.zst")))
            .map_err(io::Error::from)?;
        Ok(sha256)
    }

    pub(crate) fn get(&self, sha256: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let is_whole = self.reader(sha256)?.read_to_end(&mut bytes).is_ok();
        if is_whole && hex::encode(Sha256::digest(&bytes)) == sha256 {
            Ok(bytes)
        } else {
            Err(lost(sha256))
        }
    }

    /// Unlike `get`, it does not check the hash.
    pub(crate) fn reader(&self, sha256: &str) -> Result<impl BufRead + Send + use<>> {
        let open = || {
            zstd::Decoder::new(fs_err::File::open(
                self.folder.join(&sha256[..2]).join(format!("{sha256}.zst")),
            )?)
        };
        let decoder = names::is_sha256(sha256)
            .then(open)
            .and_then(io::Result::ok)
            .ok_or_else(|| lost(sha256))?;
        Ok(BufReader::with_capacity(1 << 16, decoder))
    }
}

fn lost(sha256: &str) -> Error {
    Error::machine(
        format!("the store's object {sha256} is missing or damaged"),
        "build again to make a new record",
    )
}

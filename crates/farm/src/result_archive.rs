//! A trial's records, logs and lockfiles on their way from a worker's store to the submitter's: one object, since S3
//! charges time and money by the request.

use std::collections::BTreeSet;
use std::io;

use buildmend_bucket::Bucket;
use buildmend_host::files;
use buildmend_model::{BuildRecord, BuildStore, Result, Trial};
use buildmend_store::Store;
use bytes::Bytes;

use crate::inputs::Renaming;
use crate::messages::encode;

/// A tar file whose entries are compressed one by one, so that only one log at a time is whole in memory.
pub(crate) struct ResultArchive {
    bytes: Bytes,
    pub(crate) sha256: String,
}

impl ResultArchive {
    /// Where in the bucket an experiment's are.
    pub(crate) fn folder(experiment: &str) -> String {
        format!("experiments/{experiment}")
    }

    /// None if the trial built nothing.
    pub(crate) fn of(trial: &Trial, store: &Store, renaming: &Renaming) -> Result<Option<Self>> {
        if trial.attempts.is_empty() {
            return Ok(None);
        }
        let (mut archive, mut added_texts) = (tar::Builder::new(Vec::new()), BTreeSet::new());
        let mut add = |name: String, bytes: &[u8]| {
            let (compressed, mut header) =
                (zstd::bulk::compress(bytes, 3)?, tar::Header::new_gnu());
            header.set_mode(0o644);
            header.set_size(compressed.len() as u64);
            archive.append_data(&mut header, name, compressed.as_slice())
        };
        for id in &trial.attempts {
            let record = store.build(id)?;
            let logs = record.all_rounds().map(|round| &round.log);
            // Its texts come first, so that no store ever holds a record without them.
            for sha256 in logs.chain(record.lockfiles.iter().map(|lockfile| &lockfile.sha256)) {
                if added_texts.insert(sha256.clone()) {
                    add(format!("texts/{sha256}.zst"), &store.text(sha256)?)?;
                }
            }
            add(
                format!("builds/{id}.json.zst"),
                &encode(&renaming.apply(record)?)?,
            )?;
        }
        let bytes = Bytes::from(archive.into_inner()?);
        Ok(Some(Self {
            sha256: files::sha256(&bytes),
            bytes,
        }))
    }

    pub(crate) async fn send(&self, bucket: &Bucket, experiment: &str) -> Result<()> {
        bucket
            .put_bytes(&key(experiment, &self.sha256), self.bytes.clone())
            .await
    }

    /// None if the bucket lacks it, or holds something else under its name.
    pub(crate) async fn fetch(
        bucket: &Bucket,
        experiment: &str,
        sha256: &str,
    ) -> Result<Option<Self>> {
        let bytes = bucket.get_bytes(&key(experiment, sha256)).await?;
        Ok(bytes
            .filter(|bytes| files::sha256(bytes) == sha256)
            .map(|bytes| Self {
                bytes,
                sha256: sha256.into(),
            }))
    }

    pub(crate) fn keep_in(&self, store: &Store) -> Result<()> {
        for entry in tar::Archive::new(&*self.bytes).entries()? {
            let mut entry = entry?;
            let bytes = zstd::decode_all(&mut entry)?;
            if entry.path()?.starts_with("builds") {
                store.keep_record(
                    &serde_json::from_slice::<BuildRecord>(&bytes).map_err(io::Error::from)?,
                )?;
            } else {
                store.keep_text(&bytes)?;
            }
        }
        Ok(())
    }
}

fn key(experiment: &str, sha256: &str) -> String {
    format!("{}/{sha256}.tar", ResultArchive::folder(experiment))
}

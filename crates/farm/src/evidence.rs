//! A trial's records, logs and lockfiles, in one archive, on their way from a worker's store to the submitter's.

use std::collections::BTreeSet;
use std::io::{self, Read};

use buildmend_model::{BuildRecord, Journal, Result, Trial};
use buildmend_provision::Home;
use buildmend_store::Store;

use crate::luggage::Renaming;
use crate::messages::encode;
use crate::packing::{Packed, Packer};

/// Where in the bucket an experiment's archives are.
pub(crate) fn folder(experiment: &str) -> String {
    format!("experiments/{experiment}")
}

/// None if the trial built nothing.
pub(crate) fn pack(store: &Store, home: &Home, trial: &Trial, renaming: &Renaming) -> Result<Option<Packed>> {
    if trial.attempts.is_empty() {
        return Ok(None);
    }
    let (mut packer, mut packed_texts) = (Packer::new(home)?, BTreeSet::new());
    for id in &trial.attempts {
        let record = store.build(id)?;
        let logs = record.rounds.iter().chain(&record.minimize_rounds).map(|round| &round.log);
        // Its texts come first, so that no store ever holds a record without them.
        for sha256 in logs.chain(record.lockfiles.iter().map(|lockfile| &lockfile.sha256)) {
            if packed_texts.insert(sha256.clone()) {
                packer.add_bytes(format!("texts/{sha256}"), &store.text(sha256)?)?;
            }
        }
        packer.add_bytes(format!("builds/{id}.json"), &encode(&renaming.apply(record)?)?)?;
    }
    packer.finish().map(Some)
}

pub(crate) fn unpack(packed: &Packed, store: &Store) -> Result<()> {
    let mut archive = tar::Archive::new(zstd::Decoder::new(fs_err::File::open(packed.path()?)?)?);
    for entry in archive.entries()? {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        entry.read_to_end(&mut bytes)?;
        if entry.path()?.starts_with("builds") {
            store.keep_record(&serde_json::from_slice::<BuildRecord>(&bytes).map_err(io::Error::from)?)?;
        } else {
            store.keep_text(&bytes)?;
        }
    }
    Ok(())
}

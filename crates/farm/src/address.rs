//! Which farm an experiment was last handed to, so that it can be cancelled with its name alone.

use buildmend_host::files;
use buildmend_model::{Experiment, Result};
use buildmend_provision::Home;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::Farm;

/// The values of `--farm` and `--store`.
#[derive(Serialize, Deserialize)]
pub struct FarmAddress {
    pub farm: String,
    pub store: String,
}

impl FarmAddress {
    /// None for an experiment that has never been on a farm.
    pub fn of(home: &Home, experiment: &Experiment) -> Option<Self> {
        files::read_json(&file(home, experiment))
    }

    /// No login is kept.
    pub(crate) fn note(home: &Home, experiment: &Experiment, farm: &Farm) -> Result<()> {
        let farm_address = Self {
            farm: farm.nats.address().into(),
            store: farm.bucket.address().into(),
        };
        Ok(files::write_json(&file(home, experiment), &farm_address)?)
    }

    pub fn forget(home: &Home, experiment: &Experiment) -> Result<()> {
        Ok(files::remove_file(&file(home, experiment))?)
    }
}

fn file(home: &Home, experiment: &Experiment) -> Utf8PathBuf {
    home.path().join("store/farmed").join(&experiment.id)
}

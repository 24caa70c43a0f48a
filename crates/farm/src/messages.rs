//! What a submitter and a worker send each other, as JSON. Both are of the same release.

use buildmend_model::{Result, Task, Trial};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::luggage::Luggage;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) task: Task,
    pub(crate) luggage: Luggage,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub(crate) position: u64,
    pub(crate) retries: u32,
    pub(crate) trial: Trial,
    /// The hash of the archive that holds its builds and logs. None if nothing was built.
    pub(crate) evidence: Option<String>,
}

pub(crate) fn encode(message: &impl Serialize) -> Result<Bytes> {
    Ok(serde_json::to_vec(message).map_err(std::io::Error::from)?.into())
}

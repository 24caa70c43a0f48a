//! What a submitter and a worker send each other, as JSON. Both are of the same release.

use buildmend_model::{Result, Task, Trial};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::inputs::Inputs;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct QueuedTask {
    pub(crate) task: Task,
    pub(crate) inputs: Inputs,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TaskResult {
    pub(crate) position: u64,
    pub(crate) retries: u32,
    pub(crate) trial: Trial,
    /// The hash of the archive that holds its builds and logs. None if nothing was built.
    pub(crate) result_archive: Option<String>,
}

pub(crate) fn encode(message: &impl Serialize) -> Result<Bytes> {
    Ok(serde_json::to_vec(message)
        .map_err(std::io::Error::from)?
        .into())
}

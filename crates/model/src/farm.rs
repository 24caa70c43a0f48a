//! What a farm is doing at one moment. All its text comes from other machines.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct FarmStatus {
    /// Those that answered, by name.
    pub workers: Vec<WorkerStatus>,
    /// In the order in which workers take from them.
    pub queues: Vec<QueueStatus>,
    /// Trials finished a minute, lately, over all workers.
    pub pace: f64,
}

/// The trials of one experiment that need the same of a worker.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct QueueStatus {
    /// The experiment's name.
    pub experiment: String,
    pub priority: i32,
    /// What its trials need, in words: `x86_64, 8.0 GiB, a GPU`.
    pub needs: String,
    /// Trials that no worker has taken yet.
    pub queued: u64,
    /// Trials that a worker has taken, and not finished.
    pub running: u64,
    /// Why no worker can take its trials. None while one can.
    pub waiting: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct WorkerStatus {
    pub name: String,
    pub state: WorkerState,
    /// What is wrong with its machine, or which server it is waiting for.
    pub trouble: Option<String>,
    pub machine: Machine,
    /// How many trials it takes at once.
    pub slots: usize,
    pub running: Vec<RunningTrial>,
    /// Trials finished since it started.
    pub finished: u64,
    /// Trials finished a minute, lately.
    pub pace: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkerState {
    #[default]
    Ready,
    /// It was asked to stop, and takes no more work.
    Leaving,
    /// It takes no work until its machine is mended.
    Broken,
}

impl WorkerState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Leaving => "leaving",
            Self::Broken => "broken",
        }
    }
}

/// What a worker says that it has.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Machine {
    /// Its release of buildmend.
    pub version: String,
    pub arch: String,
    pub cores: usize,
    /// Bytes.
    pub memory: u64,
    /// Their models.
    pub gpus: Vec<String>,
    /// What base and toolchain `host` are there, by part: `base`, `rust`, `cc` and `python`.
    pub host: BTreeMap<String, String>,
    /// Its `--store`.
    pub store: String,
    /// The folders that `--mount` and `--python` may name.
    pub mounts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct RunningTrial {
    /// The experiment's name.
    pub experiment: String,
    /// As its list wrote it.
    pub source: String,
    pub seconds: f64,
    /// What it is at, such as `round 2, build`.
    pub doing: String,
    /// The last few KiB of the running round's log, as printed: it may hold control codes.
    pub log: String,
}

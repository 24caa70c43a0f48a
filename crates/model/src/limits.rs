//! What one phase may use, and the ways to pass that.

use serde::{Deserialize, Serialize};

use crate::Category;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// Bytes, over all its processes.
    pub memory: Option<u64>,
    pub seconds: Option<f64>,
    /// Seconds for which it may neither print nor compute.
    pub silence: f64,
    pub processes: usize,
    /// Bytes of output to keep: half from the start, half from the end.
    pub log_size: usize,
}

impl Limits {
    /// A phase that prints this many times `log_size` is stopped.
    pub const FLOOD: u64 = 32;

    pub(crate) fn are_in_range(&self) -> bool {
        let are_times_positive = self.seconds.is_none_or(|seconds| seconds > 0.0) && self.silence > 0.0;
        are_times_positive && self.memory != Some(0) && self.processes > 0 && (1024..=1 << 30).contains(&self.log_size)
    }

    /// What a log says of a phase that passed `limit`.
    pub fn why_stopped(&self, limit: Limit) -> String {
        let Self { silence, processes, .. } = self;
        let (mebibytes, seconds) = (self.memory.unwrap_or_default() >> 20, self.seconds.unwrap_or_default());
        match limit {
            Limit::Memory => format!("stopped for using more than {mebibytes} MiB of memory (--memory)"),
            Limit::Time => format!("stopped for running longer than {seconds} s (--timeout)"),
            Limit::Silence => format!("stopped after {silence} s in which it neither printed nor computed (--silence)"),
            Limit::Processes => format!("stopped for having more than {processes} processes (--processes)"),
            Limit::Output => {
                format!("stopped for printing more than {} times the log's size (--log-size)", Self::FLOOD)
            }
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: None, seconds: None, silence: 600.0, processes: 4096, log_size: 32 << 20 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Memory,
    Time,
    Silence,
    Processes,
    Output,
}

impl Limit {
    pub fn category(self) -> Category {
        match self {
            Self::Memory => Category::OutOfMemory,
            Self::Time | Self::Silence => Category::Timeout,
            Self::Processes | Self::Output => Category::ResourceLimit,
        }
    }
}

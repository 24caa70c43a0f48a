//! What one phase may use, and the ways to pass that.

use serde::{Deserialize, Serialize};

use crate::Category;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// Bytes, over all its processes. With none, it has what the machine can spare.
    pub memory: Option<u64>,
    /// Bytes in the build's folders. With or without it, the disk keeps a reserve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<u64>,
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
        let are_times_positive =
            self.seconds.is_none_or(|seconds| seconds > 0.0) && self.silence > 0.0;
        are_times_positive
            && self.memory != Some(0)
            && self.disk != Some(0)
            && self.processes > 0
            && (1024..=1 << 30).contains(&self.log_size)
    }

    /// What a log says of a phase that `overrun` ended.
    pub fn why_stopped(&self, overrun: Overrun) -> String {
        let Self {
            silence, processes, ..
        } = self;
        let [memory, disk] = [self.memory, self.disk].map(|bytes| bytes.unwrap_or_default() >> 20);
        let seconds = self.seconds.unwrap_or_default();
        match overrun.limit {
            Limit::Memory if overrun.is_machines => {
                "stopped, as the machine was running out of memory".into()
            }
            Limit::Disk if overrun.is_machines => {
                "stopped, as the disk of BUILDMEND_HOME was nearly full".into()
            }
            Limit::Memory => {
                format!("stopped for using more than {memory} MiB of memory (--memory)")
            }
            Limit::Disk => format!("stopped for using more than {disk} MiB of disk (--disk)"),
            Limit::Time => format!("stopped for running longer than {seconds} s (--timeout)"),
            Limit::Silence => format!(
                "stopped after {silence} s in which it neither printed nor computed (--silence)"
            ),
            Limit::Processes => {
                format!("stopped for having more than {processes} processes (--processes)")
            }
            Limit::Output => {
                format!(
                    "stopped for printing more than {} times the log's size (--log-size)",
                    Self::FLOOD
                )
            }
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: None,
            disk: None,
            seconds: None,
            silence: 600.0,
            processes: 4096,
            log_size: 32 << 20,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Memory,
    Disk,
    Time,
    Silence,
    Processes,
    Output,
}

impl Limit {
    pub fn category(self) -> Category {
        match self {
            Self::Memory => Category::OutOfMemory,
            Self::Disk => Category::DiskFull,
            Self::Time | Self::Silence => Category::Timeout,
            Self::Processes | Self::Output => Category::ResourceLimit,
        }
    }
}

/// A limit that a phase met.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Overrun {
    pub limit: Limit,
    /// Whether it was all that the machine had, and no option.
    pub is_machines: bool,
}

impl Overrun {
    pub fn of_an_option(limit: Limit) -> Self {
        Self {
            limit,
            is_machines: false,
        }
    }

    pub fn of_the_machine(limit: Limit) -> Self {
        Self {
            limit,
            is_machines: true,
        }
    }
}

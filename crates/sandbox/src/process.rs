//! A running job, under either sandbox.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;

use buildmend_model::Result;
use camino::Utf8PathBuf;
use rustix::process::Pid;

use crate::usage::Usage;

/// The start of the script of a first process that stays through the signals for its command.
pub(crate) const OUTLIVE_SIGNALS: &str = "trap : HUP INT QUIT TERM USR1 USR2";

/// A job's standard input, output and error.
pub(crate) struct Streams {
    pub(crate) files: [OwnedFd; 3],
    /// The one of them that is to be its controlling terminal, and its name.
    pub(crate) terminal: Option<(usize, Utf8PathBuf)>,
}

/// A job that has started. Dropping it ends all of its processes.
pub(crate) trait Process {
    fn sample(&self, max_processes: usize, max_memory: u64) -> Usage;

    /// The process group that its command starts in. None if it has failed to start.
    fn group(&self) -> Option<Pid>;

    fn finish(&mut self, kill: bool) -> Result<Exit>;
}

pub(crate) struct Exit {
    pub(crate) code: i32,
    /// Of everything that ran.
    pub(crate) cpu_seconds: f64,
    pub(crate) refused_calls: BTreeSet<String>,
}

impl Exit {
    pub(crate) fn new(code: i32, cpu_seconds: f64) -> Self {
        Self {
            code,
            cpu_seconds,
            refused_calls: BTreeSet::new(),
        }
    }
}

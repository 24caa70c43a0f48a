//! A running job, under either sandbox.

use std::collections::BTreeSet;

use buildmend_model::Result;

use crate::usage::Usage;

/// A job that has started. Dropping it ends all of its processes.
pub(crate) trait Process {
    fn sample(&self, max_processes: usize, max_memory: u64) -> Usage;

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

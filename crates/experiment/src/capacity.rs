//! How much of this machine an experiment may use.

use std::num::NonZeroUsize;

use buildmend_model::Request;
use buildmend_sandbox::machine;

/// Bytes to set aside for a build that states no limit.
const USUAL_MEMORY: u64 = 2 << 30;
const USUAL_DISK: u64 = 20 << 30;

#[derive(Debug, Clone, Copy)]
pub struct Capacity {
    cores: usize,
    /// Bytes.
    pub memory: u64,
    /// How many builds compute at once.
    pub(crate) slots: usize,
    /// Bytes for compiled work and for projects' downloads.
    pub(crate) disk: u64,
}

impl Capacity {
    pub fn of_this_machine(parallel: Option<usize>, max_disk: Option<u64>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let capacity = Self {
            cores,
            memory: machine::total_memory(),
            slots: cores,
            disk: max_disk.unwrap_or(USUAL_DISK),
        };
        parallel.map_or_else(
            || capacity.for_builds(USUAL_MEMORY, u64::MAX),
            |slots| Self { slots, ..capacity },
        )
    }

    /// The same with no more slots than `count` builds of that much memory each can fill.
    pub fn for_builds(self, memory: u64, count: u64) -> Self {
        let room = usize::try_from(count.min(self.memory / memory.max(1))).unwrap_or(usize::MAX);
        Self {
            slots: self.slots.min(room).max(1),
            ..self
        }
    }

    /// More than there are slots, so that the next ones fetch while others compute.
    pub fn trials_in_hand(&self) -> usize {
        self.slots.saturating_mul(2).min(1024)
    }

    /// Fills in the jobs and the memory that `request` leaves open.
    pub(crate) fn share_with(&self, request: &mut Request) {
        // A build keeps its jobs busy about half of the time.
        request
            .jobs
            .get_or_insert((2 * self.cores / self.slots).clamp(1, self.cores));
        request.limits.memory.get_or_insert(if self.slots == 1 {
            self.most_memory()
        } else {
            self.memory / 2
        });
    }

    /// Doubles the limits of `request`, as far as this machine goes.
    pub(crate) fn widen(&self, request: &mut Request) {
        let limits = &mut request.limits;
        limits.memory = limits
            .memory
            .map(|bytes| bytes.saturating_mul(2).min(self.most_memory()).max(bytes));
        limits.disk = limits.disk.map(|bytes| bytes.saturating_mul(2));
        limits.seconds = limits.seconds.map(|seconds| seconds * 2.0);
        limits.silence *= 2.0;
        limits.processes = limits.processes.saturating_mul(2);
    }

    fn most_memory(&self) -> u64 {
        self.memory / 10 * 9
    }
}

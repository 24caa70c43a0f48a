//! What a build asks of whatever runs it beside others.

use std::collections::HashSet;
use std::fmt::Debug;

use buildmend_model::{Event, Reporter, Result};

/// Calls its function when it is dropped, to give back what was taken.
pub type Permit<'s> = scopeguard::ScopeGuard<(), Box<dyn FnOnce(()) + 's>>;

/// Sees the keys that other builds hold, and names those to take. None means: wait, and ask again.
pub type ChooseKeys<'c> = &'c mut dyn FnMut(&HashSet<String>) -> Option<Vec<String>>;

pub trait Scheduler: Debug + Sync {
    /// Waits for a slot in which to compute, or for all of them.
    fn acquire(&self, exclusive: bool, reporter: &Reporter) -> Result<Permit<'_>>;

    /// Waits for the sole right to compile some shared dependencies.
    fn claim(&self, reporter: &Reporter, choose: ChooseKeys<'_>) -> Result<Permit<'_>>;
}

/// How one build stands to those that run beside it.
#[derive(Debug, Clone, Copy)]
pub struct Scheduling<'a> {
    pub scheduler: &'a dyn Scheduler,
    /// Whether its jobs get the whole machine.
    pub alone: bool,
    /// The crates whose code may have run beside the compiled dependencies that it takes.
    pub trust: &'a [String],
}

impl<'a> Scheduling<'a> {
    pub(crate) fn acquire(self, reporter: &Reporter) -> Result<Permit<'a>> {
        reporter.send(Event::Working("waiting for its turn"));
        self.scheduler.acquire(self.alone, reporter)
    }
}

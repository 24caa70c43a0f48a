//! How far a round got.

use buildmend_facts::{Observation, checks};
use buildmend_model::{PhaseKind, PhaseName, Stage};

/// Of two rounds, the greater got further.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Progress {
    /// Two for each phase that passed, and one for having reached the next.
    pub(crate) phase: usize,
    /// Objects, libraries, programs and crates.
    pub(crate) built: u64,
    /// How often the rounds that led here were seen to get past a fault, less how often they lost ground.
    pub(crate) cleared: i32,
}

impl Progress {
    pub(crate) fn of(observation: &Observation, cleared: i32) -> Self {
        let passed = observation
            .passed
            .iter()
            .filter(|name| is_a_milestone(name))
            .count();
        Self {
            phase: 2 * passed + usize::from(is_a_milestone(&observation.failed.name)),
            built: observation.built,
            cleared,
        }
    }

    /// Whether it got to a later phase than `other`, or built more.
    pub(crate) fn has_outgrown(self, other: Self) -> bool {
        (self.phase, self.built) > (other.phase, other.built)
    }
}

/// How much the failed phase set about: the checks that passed, or the sources that it began to compile.
pub(crate) fn reach_of(observation: &Observation) -> u64 {
    let checks = observation
        .output
        .log
        .lines()
        .filter(|line| checks::has_passed(line));
    match observation.failed.name.kind() {
        PhaseKind::Configure => checks.count() as u64,
        _ => observation.started,
    }
}

/// The others come and go with the fixes and the caches, so their number says nothing.
fn is_a_milestone(name: &PhaseName) -> bool {
    let is_a_preparation = [Stage::Prepare, Stage::Autoreconf, Stage::Dependencies]
        .iter()
        .any(|stage| name.is(*stage));
    name.kind().runs_the_projects_code() && !name.is_of_a_requirement() && !is_a_preparation
}

//! What runs of the main branch printed, and how they failed.

use std::collections::HashSet;

use crate::log::Log;
use crate::{Category, Cause, Confidence, Explanation, Novelty, Outcome, signature};

#[derive(Debug, Default)]
pub(crate) struct Baseline {
    runs: usize,
    /// The shapes of the lines that good runs printed.
    harmless: HashSet<u64>,
    /// The signatures of the specific causes of failed runs.
    failing: HashSet<String>,
}

impl Baseline {
    pub(crate) fn of(log: &Log, explanation: &Explanation) -> Self {
        let mut run = Self {
            runs: 1,
            ..Self::default()
        };
        if explanation.outcome == Outcome::Failed {
            let specific = explanation.causes.iter().filter(|cause| is_specific(cause));
            run.failing
                .extend(specific.map(|cause| cause.signature.clone()));
        } else {
            run.harmless.extend(
                log.lines
                    .iter()
                    .map(|line| signature::shape_hash(&line.text)),
            );
        }
        run
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.runs += other.runs;
        self.harmless.extend(other.harmless);
        self.failing.extend(other.failing);
    }

    pub(crate) fn printed(&self, text: &str) -> bool {
        !self.harmless.is_empty() && self.harmless.contains(&signature::shape_hash(text))
    }

    pub(crate) fn compare(&self, causes: &mut [Cause]) {
        for cause in causes.iter_mut().filter(|_| self.runs > 0) {
            let is_excused = is_specific(cause) && self.failing.contains(&cause.signature);
            cause.novelty = Some(if is_excused {
                Novelty::AlreadyFailing
            } else {
                Novelty::New
            });
        }
    }
}

/// Two different faults can share a generic message, or both end in a timeout, so those excuse nothing.
fn is_specific(cause: &Cause) -> bool {
    cause.confidence > Confidence::Low
        && cause.category != Category::Other
        && !cause.category.is_exhaustion()
}

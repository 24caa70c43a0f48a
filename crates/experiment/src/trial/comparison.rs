//! How two rounds in one environment differ. Nothing here builds anything.

use std::collections::BTreeSet;

use buildmend_model::{Cause, PhaseKind};

use super::sample::Sample;
use super::test_results::Test;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Which {
    From,
    To,
}

impl Which {
    pub(crate) fn other(self) -> Self {
        if self == Self::From {
            Self::To
        } else {
            Self::From
        }
    }
}

/// One thing for each side.
#[derive(Debug, Clone, Default)]
pub(crate) struct Pair<T> {
    pub(crate) from: T,
    pub(crate) to: T,
}

impl<T> Pair<T> {
    /// `own` for `side`, and `others` for the other.
    pub(crate) fn with(side: Which, own: T, others: T) -> Self {
        if side == Which::From {
            Self {
                from: own,
                to: others,
            }
        } else {
            Self {
                from: others,
                to: own,
            }
        }
    }

    pub(crate) fn of(&self, side: Which) -> &T {
        if side == Which::From {
            &self.from
        } else {
            &self.to
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Comparison {
    BothPass,
    FailAlike,
    FailDifferently,
    /// Neither side could get the project's dependencies.
    Unresolved,
    /// Both have code to compile, and neither made anything of it.
    NothingBuilt,
    /// This side's failure says more of the machine than of its toolchain.
    Undecided(Which),
    Worse(Which, How),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum How {
    /// The other passes, or fails only later.
    FailsSooner,
    Crashes,
    FailsTests(BTreeSet<Test>),
}

pub(crate) fn compare(samples: &Pair<Sample>) -> Comparison {
    let Pair { from, to } = samples;
    let undecided = [Which::To, Which::From]
        .into_iter()
        .find(|&side| samples.of(side).circumstance().is_some());
    let is_unfetched = |sample: &Sample| {
        sample
            .failure()
            .is_some_and(|phase| phase.network || phase.kind() == PhaseKind::Patch)
    };
    if is_unfetched(from) && is_unfetched(to) {
        return undecided.map_or(Comparison::Unresolved, Comparison::Undecided);
    }
    // Where each side is worse in a way of its own, the regression is what matters.
    let worse = [Which::To, Which::From].into_iter().find_map(|side| {
        how_worse(samples.of(side), samples.of(side.other()))
            .map(|how| Comparison::Worse(side, how))
    });
    worse
        .or(undecided.map(Comparison::Undecided))
        .unwrap_or_else(|| {
            let is_shared = |one: &Sample, other: &Sample| {
                chief_cause(one.causes()).is_none_or(|cause| has(other, cause))
            };
            let fail_the_same_tests =
                !from.tests.failed.is_empty() && from.tests.failed == to.tests.failed;
            let is_idle = |one: &Sample| {
                one.causes().len() == 1
                    && one.failure().is_some_and(|phase| phase.shortfall.is_some())
            };
            match from.failure() {
                None => Comparison::BothPass,
                Some(_) if [from, to].into_iter().all(is_idle) => Comparison::NothingBuilt,
                Some(_) if fail_the_same_tests || (is_shared(from, to) && is_shared(to, from)) => {
                    Comparison::FailAlike
                }
                Some(_) => Comparison::FailDifferently,
            }
        })
}

fn how_worse(one: &Sample, other: &Sample) -> Option<How> {
    one.failure()?;
    // A GPU or a network that both sides lack explains nothing that only one of them fails.
    let is_machines_doing = one.limit().is_some();
    let is_alike_hindered = one.limit() == other.limit();
    let other_is_whole = other.failure().is_none_or(|phase| phase.limit.is_none());
    let tests = one.tests.failing_unlike(&other.tests, other_is_whole);
    if other.gets_further_than(one) {
        let failed = &one.tests.failed;
        (!is_machines_doing).then(|| {
            if failed.is_empty() {
                How::FailsSooner
            } else {
                How::FailsTests(failed.clone())
            }
        })
    } else if one.crash().is_some()
        && other.crash().is_none()
        && !is_machines_doing
        && other.circumstance().is_none()
    {
        Some(How::Crashes)
    } else {
        let counts = other.fails_in_tests()
            && !tests.is_empty()
            && (!is_machines_doing || is_alike_hindered);
        counts.then_some(How::FailsTests(tests))
    }
}

impl How {
    /// What is left of this difference after a further run showed `again`. None if they share nothing.
    pub(crate) fn narrowed_by(&self, again: &Self) -> Option<Self> {
        match (self, again) {
            (Self::FailsTests(first), Self::FailsTests(again)) => Some(first & again)
                .filter(|both| !both.is_empty())
                .map(Self::FailsTests),
            _ => Some(self.clone()),
        }
    }

    /// The cause that shows `worse` to be worse than `other`.
    pub(crate) fn cause<'s>(&self, worse: &'s Sample, other: &Sample) -> Option<&'s Cause> {
        let causes = worse.causes();
        let names = |cause: &Cause, (name, _): &Test| {
            cause.subject.as_ref() == Some(name) || cause.text.contains(name)
        };
        let telling = match self {
            Self::FailsSooner => worse.crash().or(chief_cause(causes)),
            Self::Crashes => worse.crash(),
            Self::FailsTests(tests) => tests
                .iter()
                .find_map(|test| causes.iter().find(|cause| names(cause, test))),
        };
        telling
            .or_else(|| causes.iter().find(|cause| !has(other, cause)))
            .or(causes.first())
    }
}

fn has(sample: &Sample, cause: &Cause) -> bool {
    sample
        .causes()
        .iter()
        .any(|own| own.signature == cause.signature)
}

/// Packages fail in the order in which they happen to be compiled, so of those equally likely the first by name is taken.
pub(crate) fn chief_cause(causes: &[Cause]) -> Option<&Cause> {
    let first = causes.first()?;
    let rivals = causes
        .iter()
        .filter(|cause| cause.confidence == first.confidence && cause.owner.is_some());
    first
        .owner
        .as_ref()
        .and(rivals.min_by_key(|cause| &cause.owner))
        .or(Some(first))
}

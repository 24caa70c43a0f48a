//! From a comparison to the trial that the store keeps: its verdict, its root and its reason.

use std::collections::BTreeSet;
use std::rc::Rc;

use buildmend_model::{BuildRecord, FixKind, Outcome, Trial, Verdict};

use super::comparison::{Comparison, How, Pair, Which, chief_cause};
use super::sample::Sample;

pub(crate) enum Judgement {
    /// Where a side is worse, that has been confirmed.
    Settled(Comparison, Pair<Sample>),
    /// The same, where the worse side had passed in this other build, with fixes of its own.
    Mended(Which, How, Pair<Sample>, Rc<BuildRecord>),
    /// `side` gave `again` when it was run once more.
    Flaky { side: Which, again: Sample, samples: Pair<Sample> },
    /// All that `--regressions-only` asks.
    NewSidePasses(Rc<BuildRecord>),
}

impl Judgement {
    pub(crate) fn mended_by(self, build: &Rc<BuildRecord>) -> Self {
        match self {
            Self::Settled(Comparison::Worse(side, how), samples) => Self::Mended(side, how, samples, Rc::clone(build)),
            other => other,
        }
    }

    pub(crate) fn into_trial(self, source: &str) -> Trial {
        match self {
            Self::NewSidePasses(build) => Trial {
                to: Some(build.id.clone()),
                reason: None,
                repairs: repairs(&[&build]),
                ..Trial::unbuilt(source, Verdict::SamePass, "")
            },
            Self::Mended(side, how, samples, mended) => worse(source, side, &how, &samples, &mended),
            Self::Settled(Comparison::Worse(side, how), samples) => {
                worse(source, side, &how, &samples, &samples.of(side).build)
            }
            Self::Settled(comparison, samples) => {
                let (verdict, side) = match comparison {
                    Comparison::Undecided(side) => (Verdict::Inconclusive, side),
                    Comparison::Unresolved => (Verdict::Broken, Which::To),
                    Comparison::FailAlike => (Verdict::SameFail, Which::To),
                    Comparison::FailDifferently => (Verdict::FailsDifferently, Which::To),
                    Comparison::BothPass | Comparison::Worse(..) => (Verdict::SamePass, Which::To),
                };
                let reason = match verdict {
                    Verdict::SamePass => None,
                    Verdict::Inconclusive => Some(format!("{} {}", named(side), ending(samples.of(side)))),
                    _ => Some(format!("each side {}", ending(&samples.to))),
                };
                blaming(samples.of(side), Trial { reason, ..compared(source, verdict, &samples) })
            }
            Self::Flaky { side, again, samples } => {
                let (first, second) = (ending(samples.of(side)), ending(&again));
                let second = if first == second { "does otherwise".into() } else { second };
                let reason = Some(format!("{} {first}, and {second} when run again", named(side)));
                let failing = if samples.of(side).failure().is_some() { samples.of(side) } else { &again };
                blaming(failing, Trial { reason, ..compared(source, Verdict::Flaky, &samples) })
            }
        }
    }
}

/// `shown` is the build that stands for the worse side.
fn worse(source: &str, side: Which, how: &How, samples: &Pair<Sample>, shown: &BuildRecord) -> Trial {
    let (sample, other) = (samples.of(side), samples.of(side.other()));
    let does = match how {
        _ if shown.outcome == Outcome::Passed => {
            let own = shown.fixes.iter().filter(|fix| !other.build.fixes.iter().any(|shared| shared.same_target(fix)));
            format!("passes only with {}", own.map(ToString::to_string).collect::<Vec<_>>().join(", "))
        }
        How::FailsSooner => format!("{}, where the other {}", ending(sample), ending(other)),
        How::Crashes => "crashes the compiler".into(),
        How::FailsTests(tests) => {
            // A runner's word on a whole program says less than a test's name.
            let mut names: Vec<&str> = tests.iter().map(|(name, _)| name.as_str()).collect();
            names.sort_by_key(|name| name.starts_with('-'));
            format!("fails the test {}, which passes on the other", names.first().unwrap_or(&""))
        }
    };
    let verdict = if side == Which::To { Verdict::Regressed } else { Verdict::Fixed };
    let (root, cause) = how.cause(sample, other).map(|cause| sample.blame(cause)).unzip();
    let Pair { from, to } = Pair::with(side, Some(shown.id.clone()), Some(other.build.id.clone()));
    let (reason, repairs) = (format!("{} {does}", named(side)), repairs(&[shown, &other.build]));
    Trial { from, to, root, cause, repairs, ..Trial::unbuilt(source, verdict, reason) }
}

fn compared(source: &str, verdict: Verdict, Pair { from, to }: &Pair<Sample>) -> Trial {
    let repairs = repairs(&[&from.build, &to.build]);
    let (from, to) = (Some(from.build.id.clone()), Some(to.build.id.clone()));
    Trial { from, to, repairs, ..Trial::unbuilt(source, verdict, "") }
}

fn blaming(sample: &Sample, trial: Trial) -> Trial {
    let cause = if sample.circumstance().is_some() { sample.causes().first() } else { chief_cause(sample.causes()) };
    let (root, cause) = cause.map(|cause| sample.blame(cause)).unzip();
    Trial { root, cause, ..trial }
}

/// The packages that repair added to builds that then passed, or got as far as their tests.
fn repairs(builds: &[&BuildRecord]) -> Vec<String> {
    let has_built = |build: &&&BuildRecord| {
        build.rounds.last().and_then(|round| round.failed_phase()).is_none_or(|phase| phase.name == "test")
    };
    let packages =
        builds.iter().filter(has_built).flat_map(|build| &build.fixes).filter(|fix| fix.kind == FixKind::Package);
    let names: BTreeSet<String> = packages.filter_map(|fix| Some(format!("{} ({})", fix.name, fix.origin?))).collect();
    names.into_iter().collect()
}

fn named(side: Which) -> &'static str {
    if side == Which::From { "the old side" } else { "the new side" }
}

fn ending(sample: &Sample) -> String {
    sample.failure().map_or_else(|| "passes".into(), |phase| format!("fails in {}", phase.name))
}

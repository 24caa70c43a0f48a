//! From a comparison to the trial that the store keeps: its verdict, its root and its reason.

use std::collections::BTreeSet;
use std::rc::Rc;

use buildmend_model::text::one_line;
use buildmend_model::{BuildRecord, PhaseKind, Request, Task, Trial, Used, Verdict, mask_secrets};

use super::changes_the_build;
use super::comparison::{Comparison, How, Pair, Which, chief_cause};
use super::differences::{self, Difference};
use super::reason::{self, ending, named};
use super::sample::Sample;
use super::test_results::names_of;

/// A trial is one row of the store, and one message on a farm.
const MOST_FAILED_TESTS: usize = 1000;
const LONGEST_TEST_NAME: usize = 200;

pub(crate) enum Judgement {
    /// Neither side is worse.
    Settled(Comparison, Pair<Sample>),
    /// Confirmed. `shown` stands for that side, and may have passed with fixes of its own. `witness` replays its failure.
    Worse {
        side: Which,
        how: How,
        samples: Pair<Sample>,
        shown: Rc<BuildRecord>,
        witness: Sample,
    },
    /// What was to be compared could not be used, for this reason.
    Untested(String, Pair<Sample>),
    /// `side` gave `again` when it was run once more.
    Flaky {
        side: Which,
        again: Sample,
        samples: Pair<Sample>,
    },
    /// All that `--regressions-only` asks.
    NewSidePasses(Sample),
}

impl Judgement {
    pub(crate) fn mended_by(mut self, build: &Rc<BuildRecord>) -> Self {
        if let Self::Worse { shown, .. } = &mut self {
            *shown = Rc::clone(build);
        }
        self
    }

    pub(crate) fn into_trial(self, task: &Task) -> Trial {
        let source = task.source.as_str();
        let (Self::NewSidePasses(to)
        | Self::Settled(_, Pair { to, .. })
        | Self::Untested(_, Pair { to, .. })
        | Self::Worse {
            samples: Pair { to, .. },
            ..
        }
        | Self::Flaky {
            samples: Pair { to, .. },
            ..
        }) = &self;
        let base_revision = to.build.resolved_env.base_revision.clone();
        let trial = match self {
            Self::NewSidePasses(new) => {
                let (verdict, reason) = of_a_pass(task, None, &new);
                let trial = Trial {
                    to: Some(new.build.id.clone()),
                    reason,
                    ..Trial::unbuilt(source, verdict, "")
                };
                with_the_fixes_of(&[&new.build], trial)
            }
            Self::Settled(Comparison::BothPass, samples) => {
                let (verdict, reason) = of_a_pass(task, Some(&samples.from), &samples.to);
                Trial {
                    reason,
                    ..compared(source, verdict, &samples)
                }
            }
            Self::Settled(Comparison::NothingBuilt, samples) => Trial {
                reason: Some("neither side built anything".into()),
                ..compared(source, Verdict::Inconclusive, &samples)
            },
            Self::Untested(why, samples) => Trial {
                reason: Some(why),
                ..compared(source, Verdict::Inconclusive, &samples)
            },
            Self::Worse {
                side,
                how,
                samples,
                shown,
                witness,
            } => {
                let trial = worse(source, side, &how, &samples, &shown, &witness);
                // A dependent's own code is where it fails, and not why.
                let is_own = |root: &String| *root == witness.build.project.to_string();
                Trial {
                    root: trial.root.clone().map(|root| {
                        changed_library(task)
                            .filter(|_| is_own(&root))
                            .unwrap_or(root)
                    }),
                    ..trial
                }
            }
            Self::Settled(comparison, samples) => {
                let (verdict, side) = match comparison {
                    Comparison::Undecided(side) => (Verdict::Inconclusive, side),
                    Comparison::Unresolved => (Verdict::Broken, Which::To),
                    Comparison::FailAlike => (Verdict::SameFail, Which::To),
                    _ => (Verdict::FailsDifferently, Which::To),
                };
                let reason = match verdict {
                    Verdict::Inconclusive => {
                        Some(format!("{} {}", named(side), ending(samples.of(side))))
                    }
                    _ => Some(format!("each side {}", ending(&samples.to))),
                };
                blaming(
                    samples.of(side),
                    Trial {
                        reason,
                        ..compared(source, verdict, &samples)
                    },
                )
            }
            Self::Flaky {
                side,
                again,
                samples,
            } => {
                let (first, second) = (ending(samples.of(side)), ending(&again));
                let second = if first == second {
                    "does otherwise".into()
                } else {
                    second
                };
                let reason = Some(format!(
                    "{} {first}, and {second} when run again",
                    named(side)
                ));
                let failing = if samples.of(side).failure().is_some() {
                    samples.of(side)
                } else {
                    &again
                };
                blaming(
                    failing,
                    Trial {
                        reason,
                        ..compared(source, Verdict::Flaky, &samples)
                    },
                )
            }
        };
        Trial {
            base_revision,
            ..trial
        }
    }
}

/// The name of the one library in which the sides differ, if they have the same toolchains and flags.
fn changed_library(Task { from, to, .. }: &Task) -> Option<String> {
    let libraries = |side: &Request| {
        let patches = side
            .cargo
            .patches
            .iter()
            .chain(&side.libraries)
            .map(|patch| (patch.name.clone(), patch.source().to_string()));
        patches
            .chain(
                side.held
                    .iter()
                    .filter_map(|fix| fix.spec())
                    .map(|package| (package.name.clone(), package.versions.clone())),
            )
            .collect::<BTreeSet<_>>()
    };
    let names: BTreeSet<String> = libraries(from)
        .symmetric_difference(&libraries(to))
        .map(|(name, _)| name.clone())
        .collect();
    let is_all = names.len() == 1
        && (&from.toolchains, &from.side_flags) == (&to.toolchains, &to.side_flags);
    names.into_iter().next().filter(|_| is_all)
}

/// A pass clears the new side only if what sets it apart was used. The reason says what the pass does not cover.
fn of_a_pass(task: &Task, old: Option<&Sample>, new: &Sample) -> (Verdict, Option<String>) {
    let differences = differences::between(&task.from, &task.to, new.build.project.system);
    let was_used = |difference: &&Difference| {
        new.work()
            .is_none_or(|work| difference.was_used(old.and_then(Sample::work), work))
    };
    let mut remarks: Vec<&str> = differences
        .iter()
        .filter(|each| !was_used(each))
        .map(|each| each.unused)
        .collect();
    let mut is_untested = !differences.is_empty() && remarks.len() == differences.len();
    let has_done_without = |sample: &Sample| {
        sample.build.request.has_a_sides_library()
            && sample
                .work()
                .is_none_or(|work| !work.used.contains(&Used::Library))
    };
    if (&task.from.libraries, &task.from.held) != (&task.to.libraries, &task.to.held) {
        let is_unused = has_done_without(new)
            || (!task.to.has_a_sides_library() && old.is_none_or(has_done_without));
        is_untested = is_unused;
        remarks.extend(is_unused.then_some("the side's library was not used"));
    }
    match (old.map(Sample::ran_no_tests), new.ran_no_tests()) {
        (Some(false), true) => {
            is_untested = true;
            remarks.push("no test ran on the new side, where some ran on the old");
        }
        (Some(true), false) => remarks.push("no test ran on the old side"),
        (_, true) => remarks.push("no test ran"),
        (_, false) => {}
    }
    if new.build.fixes.iter().any(|fix| fix.workaround) {
        remarks.push("it passes only with a workaround");
    }
    remarks.extend(old.is_none().then_some("the old side was not built"));
    let reason = (!remarks.is_empty()).then(|| remarks.join("; "));
    (
        if is_untested {
            Verdict::Inconclusive
        } else {
            Verdict::SamePass
        },
        reason,
    )
}

fn worse(
    source: &str,
    side: Which,
    how: &How,
    samples: &Pair<Sample>,
    shown: &BuildRecord,
    witness: &Sample,
) -> Trial {
    let (sample, other) = (samples.of(side), samples.of(side.other()));
    let verdict = if side == Which::To {
        Verdict::Regressed
    } else {
        Verdict::Fixed
    };
    let (root, cause) = how
        .cause(witness, other)
        .map(|cause| witness.blame(cause))
        .unzip();
    let Pair { from, to } = Pair::with(side, Some(shown.id.clone()), Some(other.build.id.clone()));
    // A side that passes with fixes of its own is shown passing.
    let own_round = sample
        .number_unless_last()
        .filter(|_| !reason::has_passed(shown));
    let rounds = Pair::with(side, own_round, other.number_unless_last());
    let telling = match how {
        How::FailsTests(tests) => names_of(tests),
        _ => Vec::new(),
    };
    let reason = reason::for_being_worse(side, how, samples, shown);
    let trial = Trial {
        from,
        to,
        from_round: rounds.from,
        to_round: rounds.to,
        root,
        cause,
        failed_tests: distinct([telling, sample.failed_tests(), other.failed_tests()]),
        ..Trial::unbuilt(source, verdict, reason)
    };
    with_the_fixes_of(&[shown, &other.build], trial)
}

fn compared(source: &str, verdict: Verdict, Pair { from, to }: &Pair<Sample>) -> Trial {
    let trial = Trial {
        from: Some(from.build.id.clone()),
        to: Some(to.build.id.clone()),
        from_round: from.number_unless_last(),
        to_round: to.number_unless_last(),
        failed_tests: distinct([to.failed_tests(), from.failed_tests()]),
        ..Trial::unbuilt(source, verdict, "")
    };
    with_the_fixes_of(&[&from.build, &to.build], trial)
}

/// The names of tests, each once and fit to be stored.
fn distinct(lists: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let names = lists.into_iter().flatten();
    names
        .map(|name| one_line(&mask_secrets(&name), LONGEST_TEST_NAME))
        .filter(|name| seen.insert(name.clone()))
        .take(MOST_FAILED_TESTS)
        .collect()
}

fn blaming(sample: &Sample, trial: Trial) -> Trial {
    let cause = if sample.circumstance().is_some() {
        sample.causes().first()
    } else {
        chief_cause(sample.causes())
    };
    let (root, cause) = cause.map(|cause| sample.blame(cause)).unzip();
    Trial {
        root,
        cause,
        failed_tests: distinct([sample.failed_tests(), trial.failed_tests.clone()]),
        ..trial
    }
}

/// Adds the fixes of those builds that then passed, or got as far as their tests.
fn with_the_fixes_of(builds: &[&BuildRecord], trial: Trial) -> Trial {
    let (mut packages, mut others) = (BTreeSet::new(), BTreeSet::new());
    for build in builds {
        let failed = build.rounds.last().and_then(|round| round.failed_phase());
        if failed.is_some_and(|phase| phase.kind() != PhaseKind::Test) {
            continue;
        }
        for fix in build.fixes.iter().filter(|fix| changes_the_build(fix)) {
            match fix.as_package() {
                Some(package) => packages.insert(format!("{} ({})", package.name, package.origin)),
                None => others.insert(fix.to_string()),
            };
        }
    }
    Trial {
        repairs: packages.into_iter().collect(),
        other_fixes: others.into_iter().collect(),
        ..trial
    }
}

#[cfg(test)]
mod tests {
    use buildmend_model::{Category, Cause, Method, Request, Source};
    use serde_json::{Value, json};

    use super::super::comparison::compare;
    use super::super::test_results::TestResults;
    use super::*;

    fn sample(ending: &str) -> Sample {
        let cause = |category, text| Some(Cause::new(category, None, 1, text));
        let (built, tested) = (&["fetch", "build"][..], &["fetch", "build", "test"][..]);
        let failing = |output| {
            let mut sample =
                Sample::of_a_round(tested, cause(Category::TestFailure, output), Value::Null);
            sample.tests = TestResults::read(output);
            sample
        };
        let (phases, cause, ending) = match ending {
            "passes" => (tested, None, Value::Null),
            "error" => (
                built,
                cause(Category::CompileError, "error: expected type"),
                Value::Null,
            ),
            "other error" => (
                built,
                cause(Category::LinkError, "undefined reference to f"),
                Value::Null,
            ),
            "crash" => (
                built,
                cause(Category::CompilerCrash, "internal compiler error"),
                Value::Null,
            ),
            "no fetch" => (
                &built[..1],
                cause(Category::Other, "no matching package"),
                Value::Null,
            ),
            "limit" => (
                built,
                cause(Category::OutOfMemory, "stopped"),
                json!({ "limit": "memory" }),
            ),
            "says no memory" => (
                built,
                cause(Category::OutOfMemory, "out of memory"),
                Value::Null,
            ),
            "no gpu" => (tested, cause(Category::NoGpu, "no device"), Value::Null),
            "no tests" => (
                tested,
                cause(Category::Other, "no test ran"),
                json!({ "shortfall": "no-tests" }),
            ),
            "idle" => (
                built,
                cause(Category::Other, "nothing was built"),
                json!({ "shortfall": "nothing-built" }),
            ),
            "a fails" => return failing("FAIL: a\nPASS: b"),
            "b fails" => return failing("PASS: a\nFAIL: b"),
            "both fail" => return failing("FAIL: a\nFAIL: b"),
            unknown => panic!("{unknown}"),
        };
        Sample::of_a_round(phases, cause, ending)
    }

    /// Where every further run repeats the first.
    fn verdict(from: &str, to: &str) -> Verdict {
        let samples = Pair {
            from: sample(from),
            to: sample(to),
        };
        let judgement = match compare(&samples) {
            Comparison::Worse(side, how) => {
                let witness = samples.of(side).clone();
                Judgement::Worse {
                    side,
                    how,
                    shown: Rc::clone(&witness.build),
                    samples,
                    witness,
                }
            }
            settled => Judgement::Settled(settled, samples),
        };
        let request = Request::new(Source::Path("p".into()));
        let (experiment, source, method) = (String::new(), "p".into(), Method::default());
        let task = Task {
            experiment,
            position: 0,
            retries: 0,
            source,
            from: request.clone(),
            to: request,
            method,
        };
        judgement.into_trial(&task).verdict
    }

    #[test]
    fn each_pair_of_endings_has_its_verdict() {
        for (from, to, expected) in [
            ("passes", "passes", Verdict::SamePass),
            ("passes", "error", Verdict::Regressed),
            ("error", "passes", Verdict::Fixed),
            ("error", "error", Verdict::SameFail),
            ("error", "other error", Verdict::FailsDifferently),
            ("error", "crash", Verdict::Regressed),
            ("crash", "error", Verdict::Fixed),
            ("a fails", "error", Verdict::Regressed),
            ("error", "a fails", Verdict::Fixed),
            ("a fails", "a fails", Verdict::SameFail),
            ("a fails", "both fail", Verdict::Regressed),
            ("both fail", "a fails", Verdict::Fixed),
            ("a fails", "b fails", Verdict::Regressed),
            ("no fetch", "no fetch", Verdict::Broken),
            ("passes", "no fetch", Verdict::Regressed),
            ("passes", "limit", Verdict::Inconclusive),
            ("limit", "passes", Verdict::Inconclusive),
            ("passes", "says no memory", Verdict::Regressed),
            ("no gpu", "no gpu", Verdict::Inconclusive),
            ("passes", "no gpu", Verdict::Regressed),
            ("no tests", "no tests", Verdict::SamePass),
            ("passes", "no tests", Verdict::Inconclusive),
            ("no tests", "error", Verdict::Regressed),
            ("idle", "idle", Verdict::Inconclusive),
            ("passes", "idle", Verdict::Regressed),
        ] {
            assert_eq!(verdict(from, to), expected, "from {from} to {to}");
        }
    }
}

//! The sentence that says why a trial has its verdict.

use buildmend_model::text::listed;
use buildmend_model::{BuildRecord, Outcome, Stop};

use super::comparison::{How, Pair, Which};
use super::sample::Sample;
use super::test_results::names_of;

const MOST_TESTS_NAMED: usize = 3;

/// `shown` is the build that stands for `side`, as repair left it.
pub(super) fn for_being_worse(
    side: Which,
    how: &How,
    samples: &Pair<Sample>,
    shown: &BuildRecord,
) -> String {
    let (sample, other) = (samples.of(side), samples.of(side.other()));
    let side = named(side);
    let own_fixes = fixes_beyond(shown, &other.build);
    if has_passed(shown) {
        return format!("{side} passes only with {own_fixes}");
    }
    let does = match how {
        How::FailsSooner => format!("{}, where the other {}", ending(sample), ending(other)),
        How::Crashes => "crashes the compiler".into(),
        How::FailsTests(tests) => failing(names_of(tests)),
    };
    let compared = sample.failure().map(|phase| &phase.name);
    let last = shown.rounds.last().and_then(|round| round.failed_phase());
    match last.filter(|last| Some(&last.name) != compared && !own_fixes.is_empty()) {
        Some(last) => format!(
            "{side} {does}; repaired with {own_fixes}, it then fails in {}",
            last.name
        ),
        None => format!("{side} {does}"),
    }
}

pub(super) fn has_passed(build: &BuildRecord) -> bool {
    build.outcome == Outcome::Passed || build.stopped == Some(Stop::NoTests)
}

fn fixes_beyond(build: &BuildRecord, other: &BuildRecord) -> String {
    let mut own = build.fixes.clone();
    own.retain(|fix| !other.fixes.iter().any(|shared| shared.same_target(fix)));
    Vec::from_iter(own.iter().map(ToString::to_string)).join(", ")
}

fn failing(mut tests: Vec<String>) -> String {
    // Cargo names a test's program as well, which is not another test.
    if tests.iter().any(|name| !name.starts_with('-')) {
        tests.retain(|name| !name.starts_with('-'));
    }
    let names = listed(&tests, MOST_TESTS_NAMED);
    if tests.len() > 1 {
        format!("fails the tests {names}, which pass on the other")
    } else {
        format!("fails the test {names}, which passes on the other")
    }
}

pub(super) fn named(side: Which) -> &'static str {
    if side == Which::From {
        "the old side"
    } else {
        "the new side"
    }
}

pub(super) fn ending(sample: &Sample) -> String {
    let Some(phase) = sample.failure() else {
        return "passes".into();
    };
    match phase.refused_calls.first() {
        Some(call) => format!("fails in {}, where the sandbox refused {call}", phase.name),
        None => format!("fails in {}", phase.name),
    }
}

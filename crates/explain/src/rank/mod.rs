//! Orders the lines that may state the failure, by a linear model over what the rules and the log's shape say of them.

mod features;
mod guesses;
mod scene;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(crate) use self::scene::Scene;
use crate::baseline::Baseline;
use crate::log::Log;
use crate::rules::{Hit, Spec};
use crate::{Category, Confidence, signature};

/// What a line loses if a good run printed it too.
const BASELINE_PENALTY: f32 = 14.0;
/// Lines this near each other tell of one fault.
const PASSAGE: usize = 6;
const HIGH_SHARE: f32 = 0.8;
const HIGH_SHARE_IN_A_LAX_STEP: f32 = 0.96;
const MEDIUM_SHARE: f32 = 0.5;

pub(crate) struct Weights(HashMap<u64, f32>);

impl Weights {
    pub(crate) fn shipped() -> &'static Self {
        static SHIPPED: LazyLock<Weights> =
            LazyLock::new(|| Weights::parse(include_str!("../../data/weights.tsv")));
        &SHIPPED
    }

    /// A line is a weight, a tab and a feature's name. Other lines are comments.
    pub(crate) fn parse(text: &str) -> Self {
        let entries = text.lines().filter_map(|line| line.split_once('\t'));
        Self(
            entries
                .filter_map(|(weight, name)| {
                    Some((signature::hash(name.bytes()), weight.parse().ok()?))
                })
                .collect(),
        )
    }

    fn of(&self, group: &str, value: &str) -> f32 {
        self.0
            .get(&signature::hash(
                group.bytes().chain([b'=']).chain(value.bytes()),
            ))
            .copied()
            .unwrap_or(0.0)
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Ranked {
    pub(crate) index: usize,
    /// The model's belief that this line, and no other, is the one.
    pub(crate) share: f32,
    pub(crate) confidence: Confidence,
    pub(crate) in_baseline: bool,
}

/// Best first.
pub(crate) fn rank(log: &Log, weights: &Weights, baseline: &Baseline) -> Vec<Ranked> {
    let scene = Scene::new(log);
    let score = |&index: &usize| {
        let in_baseline = baseline.printed(&log.lines[index].text);
        let mut score = if in_baseline { -BASELINE_PENALTY } else { 0.0 };
        scene.features(index, &mut |group, value| score += weights.of(group, value));
        (score, index, in_baseline)
    };
    let mut scored: Vec<_> = scene.candidates.iter().map(score).collect();
    put_messages_before_headings(log, &mut scored);
    scored.sort_by(|(a, ..), (b, ..)| b.total_cmp(a));
    let best = scored.first().map_or(0.0, |&(score, ..)| score);
    let total: f32 = scored.iter().map(|(score, ..)| (score - best).exp()).sum();
    let with_share = |(score, index, in_baseline): (f32, _, _)| Ranked {
        index,
        share: (score - best).exp() / total,
        confidence: Confidence::Low,
        in_baseline,
    };
    let mut ranked: Vec<Ranked> = scored.into_iter().map(with_share).collect();
    for place in 0..ranked.len() {
        ranked[place].confidence = confidence(log, &ranked, place);
    }
    ranked
}

/// A heading such as `panicked at` may sound graver than its message, and still says nothing of its own.
fn put_messages_before_headings(log: &Log, scored: &mut [(f32, usize, bool)]) {
    let places: HashMap<usize, usize> = scored
        .iter()
        .enumerate()
        .map(|(place, &(_, index, _))| (index, place))
        .collect();
    for hit in log.causes() {
        let heading = hit
            .heading
            .filter(|&heading| log.cause(heading).is_none())
            .and_then(|index| places.get(&index));
        if let (Some(&heading), Some(&message)) = (heading, places.get(&hit.index))
            && let ((above, ..), (below, _, false)) = (scored[heading], scored[message])
        {
            (scored[heading].0, scored[message].0) = (above.min(below), above.max(below));
        }
    }
}

fn confidence(log: &Log, ranked: &[Ranked], place: usize) -> Confidence {
    let candidate = ranked[place];
    let vouched = |index: usize| log.sure_fault(index).map(|hit| &hit.rule.spec);
    let spec = vouched(candidate.index).filter(|_| !candidate.in_baseline);
    if place > 0 {
        return if spec.is_some() {
            Confidence::Medium
        } else {
            Confidence::Low
        };
    }
    // A test's bare name shows that it failed, but its report, which says why, may be elsewhere.
    let is_bare_name = |index: usize| {
        log.cause(index).is_some_and(Hit::is_failed_test) && log.test_message(index).is_none()
    };
    // Its own passage, and more faults of its kind, are no rivals to it.
    let agrees = |other: &&Ranked| {
        let is_like = || {
            let is_test = |spec: &Spec| spec.category == Some(Category::TestFailure);
            let is_other_report =
                |a: &Spec, b: &Spec| is_test(a) && a.id != b.id && !is_bare_name(other.index);
            spec.zip(vouched(other.index))
                .is_some_and(|(a, b)| a.category == b.category && !is_other_report(a, b))
        };
        let is_independent = || {
            log.owners
                .script_at(other.index)
                .is_some_and(|script| !script.lines.contains(&candidate.index))
        };
        other.index.abs_diff(candidate.index) <= PASSAGE || is_like() || is_independent()
    };
    let share: f32 = ranked.iter().filter(agrees).map(|other| other.share).sum();
    // A step of Travis's kind goes on after a failure, so a fault in it is more often beside the point.
    let is_lax = log
        .steps
        .failed_at(candidate.index)
        .is_some_and(|(_, step)| !step.is_strict);
    let high_share = if is_lax {
        HIGH_SHARE_IN_A_LAX_STEP
    } else {
        HIGH_SHARE
    };
    let is_one_of_several = log.steps.failed.len() > 1;
    match spec {
        Some(_) if share >= high_share && !is_bare_name(candidate.index) && !is_one_of_several => {
            Confidence::High
        }
        Some(_) => Confidence::Medium,
        None if share >= MEDIUM_SHARE
            && log.cause(candidate.index).is_some()
            && !candidate.in_baseline =>
        {
            Confidence::Medium
        }
        None => Confidence::Low,
    }
}

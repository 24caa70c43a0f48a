//! Orders the lines that may state the failure, by a linear model over what the rules and the log's shape say of them.

mod features;
mod guesses;
mod scene;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(crate) use self::scene::Scene;
use crate::baseline::Baseline;
use crate::log::Log;
use crate::rules::Hit;
use crate::{Category, Confidence, halves, signature};

/// What a line loses if a good run printed it too.
const BASELINE_PENALTY: f32 = 14.0;
/// Lines this near each other tell of one fault.
const PASSAGE: usize = 6;
/// Chosen on projects that no rule or weight had seen. At 0.96, one `high` in six was wrong there.
const HIGH_SHARE: f32 = 0.98;
/// Of that, so much must be in the line's own passage. Among many faults of a kind, the first is often not the one.
const HIGH_SHARE_OF_A_PASSAGE: f32 = 0.5;
/// With this much, no other line is worth showing as a rival.
const UNRIVALLED_SHARE: f32 = 0.96;
const MEDIUM_SHARE: f32 = 0.5;
const CANDIDATES_FOR_A_THREAD: usize = 600;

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
    /// Whether it is the best, and only lines that agree with it come near.
    pub(crate) is_unrivalled: bool,
    pub(crate) in_baseline: bool,
}

/// Best first.
pub(crate) fn rank(log: &Log, weights: &Weights, baseline: &Baseline) -> Vec<Ranked> {
    let scene = Scene::new(log);
    let score = |index: usize| {
        let in_baseline = baseline.printed(&log.lines[index].text);
        let mut score = if in_baseline { -BASELINE_PENALTY } else { 0.0 };
        scene.features(index, &mut |group, value| score += weights.of(group, value));
        (score, index, in_baseline)
    };
    let candidates = &scene.candidates;
    let scores = halves::of(candidates.len(), CANDIDATES_FOR_A_THREAD, |places| {
        Vec::from_iter(places.map(|place| (place, score(candidates[place]))))
    });
    let mut scored = Vec::from_iter(scores.into_iter().map(|(_, scored)| scored));
    put_messages_before_headings(log, &mut scored);
    scored.sort_by(|(a, ..), (b, ..)| b.total_cmp(a));
    let best = scored.first().map_or(0.0, |&(score, ..)| score);
    let total: f32 = scored.iter().map(|(score, ..)| (score - best).exp()).sum();
    let with_share = |(score, index, in_baseline): (f32, _, _)| Ranked {
        index,
        share: (score - best).exp() / total,
        confidence: Confidence::Low,
        is_unrivalled: false,
        in_baseline,
    };
    let mut ranked: Vec<Ranked> = scored.into_iter().map(with_share).collect();
    for candidate in &mut ranked {
        if !candidate.in_baseline && log.sure_fault(candidate.index).is_some() {
            candidate.confidence = Confidence::Medium;
        }
    }
    if let Some(best) = with_its_confidence(log, &ranked) {
        ranked[0] = best;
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

/// The best line, with how far it can be trusted.
fn with_its_confidence(log: &Log, ranked: &[Ranked]) -> Option<Ranked> {
    let mut best = *ranked.first()?;
    if best.in_baseline || log.cause(best.index).is_none() {
        return Some(best);
    }
    let (mut of_its_passage, mut agreeing) = (0.0, 0.0);
    for other in ranked {
        if other.index.abs_diff(best.index) <= PASSAGE {
            of_its_passage += other.share;
            agreeing += other.share;
        } else if is_no_rival(log, other.index, best.index) {
            agreeing += other.share;
        }
    }
    if log.sure_fault(best.index).is_none() {
        if agreeing >= MEDIUM_SHARE {
            best.confidence = Confidence::Medium;
        }
        return Some(best);
    }
    if is_a_bare_name(log, best.index) || log.steps.failed.len() > 1 {
        return Some(best);
    }
    best.is_unrivalled = agreeing >= UNRIVALLED_SHARE;
    if agreeing >= HIGH_SHARE && of_its_passage >= HIGH_SHARE_OF_A_PASSAGE {
        best.confidence = Confidence::High;
    }
    Some(best)
}

/// Whether `other` is one more fault of the same kind as `best`, or one of another build script.
fn is_no_rival(log: &Log, other: usize, best: usize) -> bool {
    let script = log.owners.script_at(other);
    if script.is_some_and(|script| !script.lines.contains(&best)) {
        return true;
    }
    let spec = |index: usize| log.sure_fault(index).map(|hit| &hit.rule.spec);
    let (Some(own), Some(others)) = (spec(best), spec(other)) else {
        return false;
    };
    let is_another_report = own.category == Some(Category::TestFailure)
        && own.id != others.id
        && !is_a_bare_name(log, other);
    own.category == others.category && !is_another_report
}

/// A test's bare name shows that it failed, but its report, which says why, may be elsewhere.
fn is_a_bare_name(log: &Log, index: usize) -> bool {
    log.cause(index).is_some_and(Hit::is_failed_test) && log.test_message(index).is_none()
}

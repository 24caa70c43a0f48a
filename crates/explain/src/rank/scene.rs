//! Picks the lines worth weighing, and notes how they stand to each other.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::log::Log;
use crate::rules::{Hit, Role, Strength};
use crate::signature;
use crate::wording::{self, Alarm, Form};

/// How many lines before a step's end or an echo are weighed even if nothing in them is alarming.
const LAST_LINES: usize = 8;
/// Every line of a step this short is weighed.
const SHORT_STEP: usize = 30;
const LONGEST_GUESS: usize = 2000;
const MOST_STEPS: usize = 50;
/// Of lines of one kind, so many of the first and so many of the last are weighed.
const KEPT_AT_EACH_END: usize = 400;

pub(crate) struct Scene<'a> {
    pub(super) log: &'a Log<'a>,
    /// Line indexes, in order.
    pub(crate) candidates: Vec<usize>,
    /// The failed steps; where none is known, the last step or the whole log.
    pub(super) scopes: Vec<Range<usize>>,
    /// Lines with a normal or strong cause that nothing casts doubt on.
    pub(super) faults: Vec<usize>,
    pub(super) failed_tests: Vec<usize>,
    pub(super) strong_faults: Vec<usize>,
    /// For each rule, the candidates that it matched.
    pub(super) by_rule: HashMap<&'a str, Vec<usize>>,
    /// For each shape of text, the candidates that have it.
    pub(super) by_shape: HashMap<u64, Vec<usize>>,
    pub(super) shapes: HashMap<usize, u64>,
    /// The candidates that sound an alarm in plain words.
    pub(super) alarms: Vec<usize>,
    /// Those of them that say FAIL, as a test runner does.
    pub(super) verdicts: Vec<usize>,
    /// How many lines start as a candidate does. Routine output repeats its first word.
    pub(super) openings: HashMap<&'a str, usize>,
}

impl<'a> Scene<'a> {
    pub(crate) fn new(log: &'a Log<'a>) -> Self {
        let mut scopes: Vec<Range<usize>> = log
            .steps
            .failed
            .iter()
            .map(|step| step.lines.clone())
            .collect();
        if scopes.is_empty() {
            let end = log
                .steps
                .cleanup
                .filter(|&at| at > 0)
                .unwrap_or(log.lines.len());
            let last_start = log
                .marks
                .boundaries
                .iter()
                .rfind(|hit| hit.role() == Role::StepStart && hit.index < end);
            // The step that was running when the log stopped, unless an earlier one shows the failure.
            let start = last_start
                .map(|hit| hit.index)
                .filter(|&start| log.echoes.last().is_none_or(|&echo| start < echo));
            scopes.push(start.unwrap_or(0)..end);
        }
        let candidates = candidates(log, &scopes);
        let is_fault = |hit: &&Hit| log.sure_fault(hit.index).is_some();
        let faults_where = |wanted: &dyn Fn(&Hit) -> bool| -> Vec<usize> {
            log.causes()
                .filter(is_fault)
                .filter(|hit| wanted(hit))
                .map(|hit| hit.index)
                .collect()
        };
        let shapes: HashMap<usize, u64> = candidates
            .iter()
            .map(|&index| (index, signature::shape_hash(&log.lines[index].text)))
            .collect();
        let (mut by_rule, mut by_shape) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for &index in &candidates {
            by_shape.entry(shapes[&index]).or_default().push(index);
            if let Some(hit) = log.cause(index) {
                by_rule
                    .entry(hit.rule.spec.id.as_str())
                    .or_default()
                    .push(index);
            }
        }
        let text = |index: usize| log.lines[index].text.as_str();
        let mut openings: HashMap<&str, usize> = candidates
            .iter()
            .map(|&index| (opening(text(index)), 0))
            .collect();
        for line in log.lines {
            openings
                .entry(opening(&line.text))
                .and_modify(|count| *count += 1);
        }
        let alarms: Vec<usize> = candidates
            .iter()
            .copied()
            .filter(|&index| Alarm::of(text(index)) >= Alarm::Counted)
            .collect();
        Self {
            verdicts: alarms
                .iter()
                .copied()
                .filter(|&index| Alarm::of(text(index)) == Alarm::Verdict)
                .collect(),
            alarms,
            openings,
            faults: faults_where(&|_| true),
            failed_tests: faults_where(&|hit| hit.is_failed_test()),
            strong_faults: faults_where(&|hit| hit.rule.spec.strength == Strength::Strong),
            log,
            candidates,
            scopes,
            by_rule,
            by_shape,
            shapes,
        }
    }
}

fn candidates(log: &Log, scopes: &[Range<usize>]) -> Vec<usize> {
    let is_message = |index: &usize| {
        log.noise(*index).is_none() && !log.is_boundary(*index) && log.form(*index).can_be_message()
    };
    let mut chosen = BTreeSet::new();
    for strength in [Strength::Weak, Strength::Normal, Strength::Strong] {
        let hits = log
            .causes()
            .filter(|hit| hit.rule.spec.strength == strength);
        chosen.extend(both_ends(hits.map(|hit| hit.index)));
    }
    let in_scope = || scopes.iter().flat_map(Range::clone);
    chosen.extend(both_ends(
        in_scope()
            .filter(|&index| wording::is_alarming(&log.lines[index].text))
            .filter(is_message),
    ));
    chosen.extend(both_ends(
        in_scope()
            .filter(|&index| wording::is_located(&log.lines[index].text))
            .filter(is_message),
    ));
    for scope in scopes.iter().take(MOST_STEPS) {
        chosen.extend(
            scope
                .clone()
                .filter(|_| scope.len() <= SHORT_STEP)
                .filter(is_message),
        );
        let echoes = within(&log.echoes, scope);
        for end in echoes
            .iter()
            .take(3)
            .chain(echoes.iter().rev().take(3))
            .chain([&scope.end])
        {
            chosen.extend(
                (scope.start..*end)
                    .rev()
                    .take(50 * LAST_LINES)
                    .filter(is_message)
                    .take(LAST_LINES),
            );
        }
    }
    drop_false_rivals(log, &mut chosen);
    // So long a line is data, in which any word may occur.
    let is_data =
        |index: usize| log.lines[index].text.len() > LONGEST_GUESS && log.cause(index).is_none();
    if !chosen.iter().all(|&index| is_data(index)) {
        chosen.retain(|&index| !is_data(index));
    }
    if chosen.is_empty() {
        chosen.extend(log.lines.iter().rposition(|line| !line.text.is_empty()));
    }
    chosen.into_iter().collect()
}

/// A test's message is named with its test, and a mere warning is no rival to a fault.
fn drop_false_rivals(log: &Log, chosen: &mut BTreeSet<usize>) {
    let faults: Vec<usize> = chosen
        .iter()
        .copied()
        .filter(|&index| log.sure_fault(index).is_some())
        .collect();
    let messages: BTreeSet<usize> = faults
        .iter()
        .filter_map(|&index| log.test_message(index))
        .collect();
    let is_mere_warning =
        |index: usize| log.form(index) == Form::Warning && log.cause(index).is_none();
    chosen.retain(|&index| {
        faults.is_empty()
            || log.sure_fault(index).is_some()
            || !(messages.contains(&index) || is_mere_warning(index))
    });
}

/// The first run of letters.
pub(super) fn opening(text: &str) -> &str {
    let from_letter = text.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    &from_letter[..from_letter
        .bytes()
        .take_while(u8::is_ascii_alphabetic)
        .count()]
}

fn both_ends<T>(mut items: impl DoubleEndedIterator<Item = T>) -> Vec<T> {
    let mut kept: Vec<T> = items.by_ref().take(KEPT_AT_EACH_END).collect();
    kept.extend(items.rev().take(KEPT_AT_EACH_END));
    kept
}

/// The part of the sorted `indexes` that lies in `range`.
pub(super) fn within<'a>(indexes: &'a [usize], range: &Range<usize>) -> &'a [usize] {
    let rest = &indexes[indexes.partition_point(|&index| index < range.start)..];
    &rest[..rest.partition_point(|&index| index < range.end)]
}

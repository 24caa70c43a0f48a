//! Decides which of the ranked lines are causes.

use crate::baseline::Baseline;
use crate::describe::{self, excerpt};
use crate::dismiss::dismiss;
use crate::log::Log;
use crate::rank::{self, Ranked, Weights};
use crate::rules::Hit;
use crate::{Category, Cause, Confidence, Explanation, Outcome};

const MOST_CAUSES: usize = 30;
/// Only so many lines are described and compared, however many a log holds.
const MOST_CANDIDATES: usize = 300;
/// Lines.
const FAR: u64 = 1000;
const NEAR_THE_END: u64 = 100;
const MOST_RIVALS: usize = 2;
/// A line this near a cause is seen beside it anyway, and is no rival.
const NEIGHBOURS: usize = 3;
/// A line with less of the model's belief than this is no rival.
const RIVAL_SHARE: f32 = 0.002;

pub(crate) fn judge(
    log: &Log,
    known: Option<Outcome>,
    weights: &Weights,
    baseline: &Baseline,
) -> Explanation {
    let outcome = known.unwrap_or_else(|| log.outcome());
    let chosen = if outcome == Outcome::Failed {
        choose(log, &rank::rank(log, weights, baseline))
    } else {
        Vec::new()
    };
    let step = chosen
        .first()
        .and_then(|(index, _)| log.steps.failed_at(*index));
    Explanation {
        fault: None,
        verify: None,
        outcome,
        lines: log
            .lines
            .iter()
            .rfind(|line| !line.text.is_empty())
            .map_or(0, |line| line.number),
        step: step
            .and_then(|(_, step)| step.command.as_deref())
            .map(|command| excerpt(command, 0)),
        dismissed: dismiss(log, outcome, &chosen, baseline),
        causes: chosen.into_iter().map(|(_, cause)| cause).collect(),
    }
}

/// The causes, each with the index of its line.
fn choose(log: &Log, ranked: &[Ranked]) -> Vec<(usize, Cause)> {
    let mut chosen: Vec<(usize, Cause)> = Vec::new();
    for candidate in shortlist(log, ranked) {
        let mut cause = describe::cause(log, candidate.index, candidate.confidence);
        if let Some((index, same)) = chosen
            .iter_mut()
            .find(|(_, other)| is_same_fault(other, &cause))
        {
            let says_why = |index: usize| log.test_message(index).is_some();
            if cause.category == Category::TestFailure
                && says_why(candidate.index)
                && !says_why(*index)
            {
                (cause.confidence, cause.repeats, *index) =
                    (same.confidence, same.repeats, candidate.index);
                std::mem::swap(same, &mut cause);
            }
            fold_into(same, cause);
        } else if chosen.len() < MOST_CAUSES
            && chosen
                .iter()
                .all(|(_, other)| (other.line, &other.text) != (cause.line, &cause.text))
        {
            chosen.push((candidate.index, cause));
        }
    }
    // Each step that failed has a cause, however many faults another has.
    for step in log.steps.failed.iter().take(MOST_CAUSES) {
        let best = ranked
            .iter()
            .find(|candidate| step.lines.contains(&candidate.index) && !candidate.in_baseline);
        let Some(best) =
            best.filter(|_| chosen.iter().all(|(index, _)| !step.lines.contains(index)))
        else {
            continue;
        };
        let cause = describe::cause(log, best.index, best.confidence);
        if chosen
            .iter()
            .all(|(_, other)| !is_same_fault(other, &cause))
        {
            chosen.push((best.index, cause));
        }
    }
    // Build scripts fail independently, so each has a cause, even one that no rule knows.
    for script in log.owners.scripts.iter().take(MOST_CAUSES) {
        if chosen
            .iter()
            .all(|(_, cause)| cause.owner.as_ref() != Some(&script.owner))
        {
            let inside = ranked
                .iter()
                .find(|candidate| script.lines.contains(&candidate.index));
            let last = script
                .lines
                .clone()
                .rfind(|&index| !log.lines[index].text.is_empty());
            let index = inside
                .map(|candidate| candidate.index)
                .or(last)
                .unwrap_or(script.lines.start);
            chosen.push((index, describe::cause(log, index, Confidence::Medium)));
        }
    }
    // A long way after the last verdict, the log may end in a failure that has none.
    let (verdict, end) = (
        log.steps
            .failed
            .last()
            .map(|step| log.lines[step.lines.end - 1].number),
        log.lines.last().map(|line| line.number),
    );
    let is_late = |hit: &&Hit| {
        let number = log.lines[hit.index].number;
        verdict
            .zip(end)
            .is_some_and(|(verdict, end)| verdict + FAR < number && end < number + NEAR_THE_END)
    };
    if let Some(hit) = log.causes().filter(is_late).find(|hit| hit.is_fault()) {
        let cause = describe::cause(log, hit.index, Confidence::Low);
        if chosen
            .iter()
            .all(|(_, other)| !is_same_fault(other, &cause))
        {
            chosen.push((hit.index, cause));
        }
    }
    chosen
}

fn fold_into(same: &mut Cause, repeat: Cause) {
    same.repeats += 1;
    same.path = same.path.take().or(repeat.path);
    same.required = same.required.take().or(repeat.required);
    let more: Vec<String> = repeat
        .variables
        .into_iter()
        .filter(|name| !same.variables.contains(name))
        .collect();
    same.variables.extend(more);
}

/// The best line; its nearest rivals, if it has any; then every other fault.
fn shortlist<'a>(log: &Log, ranked: &'a [Ranked]) -> Vec<&'a Ranked> {
    let rule = |candidate: &Ranked| log.cause(candidate.index).map(|hit| &hit.rule.spec.id);
    let mut list: Vec<&Ranked> = ranked.first().into_iter().collect();
    if ranked.first().is_some_and(|best| !best.is_unrivalled) {
        for rival in ranked
            .iter()
            .take_while(|rival| rival.share >= RIVAL_SHARE)
            .filter(|rival| !rival.in_baseline)
        {
            // Of two faults of one rule, the earlier may be the reason for the later.
            let is_akin = |listed: &&Ranked| {
                listed.index.abs_diff(rival.index) <= NEIGHBOURS
                    || (log.sure_fault(rival.index).is_some()
                        && rule(listed) == rule(rival)
                        && listed.index < rival.index)
            };
            if list.len() <= MOST_RIVALS && !list.iter().any(is_akin) {
                list.push(rival);
            }
        }
    }
    let leaders: Vec<usize> = list.iter().map(|listed| listed.index).collect();
    let faults = ranked
        .iter()
        .filter(|other| !other.in_baseline && log.sure_fault(other.index).is_some());
    list.extend(
        faults
            .filter(|fault| !leaders.contains(&fault.index))
            .take(MOST_CANDIDATES),
    );
    list
}

fn is_same_fault(a: &Cause, b: &Cause) -> bool {
    let is_same_test =
        a.category == Category::TestFailure && b.category == a.category && a.rule != b.rule && {
            let name = |cause: &Cause| cause.subject.as_ref().map(|name| name.replace("::", "."));
            name(a).is_some() && name(a) == name(b)
        };
    // rustc gives a lint's name only the first time that it fires.
    let is_same_lint = a.category == Category::Lint
        && (a.category, &a.text, &a.file) == (b.category, &b.text, &b.file);
    (a.signature == b.signature || is_same_test || is_same_lint)
        && (a.owner == b.owner || a.owner.is_none() || b.owner.is_none())
}

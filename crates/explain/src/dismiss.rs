//! Lists the lines that look like failures and are not, each with the reason.

use std::collections::BTreeMap;

use crate::baseline::Baseline;
use crate::describe::excerpt;
use crate::log::{Doubt, Log};
use crate::rules::Role;
use crate::{Cause, Dismissed, Outcome};

const MOST_DISMISSED_FOR_A_REASON: usize = 5;

pub(crate) fn dismiss(
    log: &Log,
    outcome: Outcome,
    chosen: &[(usize, Cause)],
    baseline: &Baseline,
) -> Vec<Dismissed> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    let mut dismissed = Vec::new();
    for hit in &log.marks.findings {
        let reason = match log.noise(hit.index) {
            Some(reason) if hit.role() != Role::Echo => Some(reason),
            None if hit.is_fault() && baseline.printed(&log.lines[hit.index].text) => {
                Some("a good run printed it too")
            }
            None if hit.is_fault() && outcome == Outcome::Failed => {
                log.doubt(hit.index).map(Doubt::reason)
            }
            None if hit.is_fault() => Some(Doubt::WentOn.reason()),
            _ => None,
        };
        let Some(reason) = reason.filter(|_| chosen.iter().all(|(index, _)| *index != hit.index))
        else {
            continue;
        };
        let count = counts.entry(reason).or_default();
        if *count < MOST_DISMISSED_FOR_A_REASON {
            *count += 1;
            let line = &log.lines[hit.index];
            dismissed.push(Dismissed {
                line: line.number,
                reason: reason.into(),
                text: excerpt(&line.text, hit.column),
            });
        }
    }
    dismissed
}

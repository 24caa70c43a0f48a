//! Finds the rule that wins on each line.

use std::collections::btree_map::{BTreeMap, Entry};

use super::literals::shortest;
use super::{Hit, RuleSet};
use crate::halves::{self, Places};
use crate::line::{Line, Tag};

/// After so many matches in one thread, a pattern is tried only on as many lines at the end. This bounds memory.
const MOST_HITS: usize = 2000;
const LINES_FOR_A_THREAD: usize = 4000;

/// The winning rules of a log's lines, in the order of the lines.
#[derive(Debug)]
pub(crate) struct Marks<'r> {
    /// Causes, echoes and noise.
    pub(crate) findings: Vec<Hit<'r>>,
    /// Where commands and steps start and end.
    pub(crate) boundaries: Vec<Hit<'r>>,
}

/// The best hit so far on each line, by the line's index.
#[derive(Default)]
struct Winners<'r>(BTreeMap<usize, Hit<'r>>);

impl<'r> Winners<'r> {
    fn above(&self, index: usize) -> impl Iterator<Item = &Hit<'r>> {
        self.0.range(..index).rev().map(|(_, hit)| hit)
    }

    fn offer(&mut self, mut hit: Hit<'r>) {
        match self.0.entry(hit.index) {
            Entry::Vacant(entry) => drop(entry.insert(hit)),
            Entry::Occupied(mut entry) => {
                let winner = entry.get_mut();
                if hit.precedence() > winner.precedence() {
                    std::mem::swap(winner, &mut hit);
                }
                winner.in_test_report |= hit.in_test_report || hit.is_failed_test();
            }
        }
    }
}

impl RuleSet {
    pub(crate) fn mark(&self, lines: &[Line]) -> Marks<'_> {
        let (mut findings, mut boundaries) = (Winners::default(), Winners::default());
        let hits = halves::of(lines.len(), LINES_FOR_A_THREAD, |indexes| {
            self.hits(lines, indexes)
        });
        for (index, hit) in hits {
            if !hit.rule.may_follow(findings.above(index)) {
                continue;
            }
            if hit.role().is_boundary() {
                boundaries.offer(hit);
            } else {
                findings.offer(hit);
            }
        }
        Marks {
            findings: findings.0.into_values().collect(),
            boundaries: boundaries.0.into_values().collect(),
        }
    }

    /// Each with the index of the line that its pattern matched, which may not be the line that it reports.
    fn hits(&self, lines: &[Line], indexes: Places) -> Vec<(usize, Hit<'_>)> {
        let (mut hits, mut keys) = (Vec::new(), Vec::new());
        let mut hit_counts = vec![0; self.triggers.len()];
        for index in indexes {
            let line = &lines[index];
            if line.text.is_empty() || line.tag == Tag::Echoed {
                continue;
            }
            keys.clear();
            self.prefilter
                .scan(line.text.as_bytes(), |key, _| keys.push(key));
            keys.sort_unstable();
            keys.dedup();
            for &key in keys.iter().chain(&self.unfiltered) {
                let is_spent = hit_counts[key] >= MOST_HITS && index + MOST_HITS < lines.len();
                if !is_spent && let Some(hit) = self.hit(key, lines, index) {
                    hit_counts[key] += 1;
                    hits.push((index, hit));
                }
            }
        }
        hits
    }

    fn hit(&self, key: usize, lines: &[Line], index: usize) -> Option<Hit<'_>> {
        if !self.pattern_matches(key, &lines[index].text) {
            return None;
        }
        let trigger = &self.triggers[key];
        let hit = self
            .rule(trigger.rule)?
            .apply(trigger.pattern, lines, index)?;
        Some(Hit {
            specificity: trigger.needs.texts.iter().map(shortest).sum(),
            ..hit
        })
    }
}

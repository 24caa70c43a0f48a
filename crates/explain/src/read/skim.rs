//! Keeps, of the early part of a large log, only the passages around lines that a rule matches.

use std::collections::{HashMap, VecDeque};

use super::flattened::Unflattener;
use super::{Excerpt, split_lines};
use crate::rules::RuleSet;

const BYTES_BEFORE: usize = 400;
const BYTES_AFTER: usize = 800;
/// How many of a pattern's first passages are kept, and how many of its last.
const KEPT_AT_EACH_END: usize = 2;

/// A pattern earns one try for each megabyte, and saves up to this many. Without that bound, fixed text that is on every
/// other line, and never in a match, would cost more than all the rest.
const MOST_TRIES: u8 = 32;

/// The key of each pattern whose fixed text is in a block, and where.
pub(super) type Sightings = Vec<(usize, usize)>;

pub(super) fn sight(block: &Excerpt, rules: &RuleSet) -> Sightings {
    let (mut sightings, mut counts) = (Vec::new(), vec![0; rules.pattern_count()]);
    rules.skim(&block.bytes, |key, at| {
        if counts[key] < MOST_TRIES {
            counts[key] += 1;
            sightings.push((key, at));
        }
    });
    sightings
}

#[derive(Default)]
struct Passages {
    first: Vec<Excerpt>,
    last: VecDeque<Excerpt>,
}

#[derive(Default)]
pub(super) struct Skimmer {
    by_pattern: HashMap<usize, Passages>,
    tries_left: Vec<u8>,
}

impl Skimmer {
    pub(super) fn skim(&mut self, block: &Excerpt, sightings: &Sightings, rules: &RuleSet) {
        let bytes = &block.bytes;
        self.tries_left.resize(rules.pattern_count(), MOST_TRIES);
        if block.offset >> 20 != block.end() >> 20 {
            self.tries_left
                .iter_mut()
                .for_each(|left| *left = MOST_TRIES.min(*left + 1));
        }
        let mut found = Vec::new();
        for &(key, at) in sightings {
            let Some(left) = self.tries_left[key].checked_sub(1) else {
                continue;
            };
            self.tries_left[key] = left;
            let floor = at.saturating_sub(BYTES_BEFORE);
            let ceiling = bytes.len().min(at + BYTES_AFTER);
            let start =
                memchr::memrchr(b'\n', &bytes[floor..at]).map_or(floor, |end| floor + end + 1);
            let end = memchr::memchr(b'\n', &bytes[at..ceiling]).map_or(ceiling, |end| at + end);
            let mut matched = false;
            split_lines(&bytes[start..end], &mut Unflattener::new(false), |line| {
                matched = matched || rules.pattern_matches(key, line.text);
            });
            if matched {
                found.push((whole_lines(bytes, floor, at, ceiling), key));
            }
        }
        found.sort_by_key(|(range, _)| range.start);
        let (mut line, mut counted) = (block.line, 0);
        for (range, key) in found {
            line += memchr::memchr_iter(b'\n', &bytes[counted..range.start]).count() as u64;
            counted = range.start;
            let excerpt = Excerpt {
                offset: block.offset + range.start as u64,
                line,
                bytes: bytes[range].to_vec(),
            };
            let passages = self.by_pattern.entry(key).or_default();
            if passages.first.len() < KEPT_AT_EACH_END {
                passages.first.push(excerpt);
            } else {
                passages.last.push_back(excerpt);
                passages
                    .last
                    .drain(..passages.last.len().saturating_sub(KEPT_AT_EACH_END));
            }
        }
    }

    /// The passages in order, with those that overlap joined.
    pub(super) fn finish(self) -> Vec<Excerpt> {
        let mut all: Vec<Excerpt> = self
            .by_pattern
            .into_values()
            .flat_map(|kept| kept.first.into_iter().chain(kept.last))
            .collect();
        all.sort_by_key(|excerpt| excerpt.offset);
        let mut joined: Vec<Excerpt> = Vec::new();
        for excerpt in all {
            match joined.last_mut() {
                Some(last) if excerpt.offset <= last.end() => {
                    let shared = (last.end() - excerpt.offset) as usize;
                    last.bytes
                        .extend(excerpt.bytes.get(shared..).unwrap_or_default());
                }
                _ => joined.push(excerpt),
            }
        }
        joined
    }
}

/// `floor..ceiling` without the broken lines at its ends, unless `at` lies in them.
fn whole_lines(bytes: &[u8], floor: usize, at: usize, ceiling: usize) -> std::ops::Range<usize> {
    let start = memchr::memchr(b'\n', &bytes[floor..at])
        .filter(|_| floor > 0)
        .map_or(floor, |end| floor + end + 1);
    let end = memchr::memrchr(b'\n', &bytes[at..ceiling]).map_or(ceiling, |end| at + end + 1);
    start..end
}

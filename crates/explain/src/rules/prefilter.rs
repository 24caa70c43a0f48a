//! Finds which of many literals a text holds, ignoring the bit that tells ASCII's cases apart.
//!
//! An Aho-Corasick automaton for thousands of literals takes longer to build than a typical log takes to read, and
//! then reads one byte at a time. This hashes a few bytes at every few positions, and compares only where a table
//! says so. The longer a literal, the longer the stride that cannot miss it.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::regexes;

const HASH_BITS: u32 = 17;
const CHAIN_BITS: u32 = 14;

#[derive(Debug)]
pub(super) struct Prefilter {
    long: Sieve<8, 4>,
    short: Sieve<4, 2>,
    tiny: Sieve<3, 1>,
}

impl Prefilter {
    pub(super) const MIN_LITERAL: usize = Sieve::<3, 1>::MIN_LITERAL;

    pub(super) fn new() -> Self {
        Self {
            long: Sieve::new(),
            short: Sieve::new(),
            tiny: Sieve::new(),
        }
    }

    /// `literal` is lower-case, and at least `MIN_LITERAL` long.
    pub(super) fn add(&mut self, literal: &[u8], key: usize) {
        match literal.len() {
            length if length >= Sieve::<8, 4>::MIN_LITERAL => self.long.add(literal, key),
            length if length >= Sieve::<4, 2>::MIN_LITERAL => self.short.add(literal, key),
            _ => self.tiny.add(literal, key),
        }
    }

    /// Calls `found` with the key and position of each literal in `text`.
    pub(super) fn scan(&self, text: &[u8], mut found: impl FnMut(usize, usize)) {
        self.long.scan(text, &mut found);
        self.short.scan(text, &mut found);
        self.tiny.scan(text, &mut found);
    }

    /// As `scan`, at several times the speed: shorter literals are found only near a word for failure.
    pub(super) fn skim(&self, text: &[u8], mut found: impl FnMut(usize, usize)) {
        const NEAR: usize = 32;
        static FAILURE: LazyLock<Regex> =
            LazyLock::new(|| regexes::ascii("rror|RROR|FAIL|Fail|fatal|not ok"));
        self.long.scan(text, &mut found);
        let mut done = 0;
        while let Some(word) = FAILURE.find_at(text, done) {
            let start = word
                .start()
                .saturating_sub(NEAR)
                .max(done.saturating_sub(NEAR / 4));
            done = text.len().min(word.end() + NEAR);
            self.short
                .scan(&text[start..done], &mut |key, at| found(key, start + at));
        }
    }
}

#[derive(Debug)]
struct Entry {
    gram: u64,
    /// Where in the literal the gram starts.
    offset: usize,
    literal: usize,
    /// The literal's first gram. Many literals share a stock phrase, and this tells most apart without reading them.
    opening: u64,
    /// The entry that was first in this chain before.
    next: u32,
}

#[derive(Debug)]
struct Sieve<const GRAM: usize, const STRIDE: usize> {
    /// For each hash, the `mark`s of the grams that have it.
    slots: Box<[u8; 1 << HASH_BITS]>,
    chains: Vec<u32>,
    entries: Vec<Entry>,
    /// Each with the keys that it was added under.
    literals: Vec<(Box<[u8]>, Vec<usize>)>,
    places: HashMap<Box<[u8]>, usize>,
}

impl<const GRAM: usize, const STRIDE: usize> Sieve<GRAM, STRIDE> {
    const MIN_LITERAL: usize = GRAM + STRIDE - 1;

    fn new() -> Self {
        let (slots, chains) = (Box::new([0; _]), vec![u32::MAX; 1 << CHAIN_BITS]);
        Self {
            slots,
            chains,
            entries: Vec::new(),
            literals: Vec::new(),
            places: HashMap::new(),
        }
    }

    fn add(&mut self, literal: &[u8], key: usize) {
        if let Some(&known) = self.places.get(literal) {
            return self.literals[known].1.push(key);
        }
        self.places.insert(literal.into(), self.literals.len());
        // Wherever the literal starts, the scan meets one of these grams.
        for phase in 0..STRIDE {
            let grams = literal
                .array_windows::<GRAM>()
                .enumerate()
                .skip(phase)
                .step_by(STRIDE);
            // A gram that another literal has taken is likely a stock phrase.
            let cost =
                |(_, bytes): &(usize, &[u8; GRAM])| (self.is_marked(*bytes), commonness(*bytes));
            let Some((offset, bytes)) = grams.min_by_key(cost) else {
                continue;
            };
            let (gram, hash) = Self::fold(bytes);
            self.slots[hash] |= Self::mark(gram);
            let next = std::mem::replace(
                &mut self.chains[hash >> (HASH_BITS - CHAIN_BITS)],
                self.entries.len() as u32,
            );
            self.entries.push(Entry {
                gram,
                offset,
                literal: self.literals.len(),
                opening: Self::gram_at(literal, 0).unwrap_or_default(),
                next,
            });
        }
        self.literals.push((literal.into(), vec![key]));
    }

    fn scan(&self, text: &[u8], found: &mut impl FnMut(usize, usize)) {
        // Each stage writes every position and counts only those that pass, so that it has no branch to mispredict.
        const BATCH: usize = 64;
        let mut at = 0;
        let mut passed = [0_u8; 256];
        while let Some(batch) = text.get(at..at + (BATCH - 1) * STRIDE + GRAM) {
            let mut count = 0_u8;
            for step in 0..BATCH {
                passed[usize::from(count)] = step as u8;
                count += u8::from(self.slot(&batch[step * STRIDE..]) != 0);
            }
            let mut kept = 0_u8;
            for place in 0..count {
                let step = passed[usize::from(place)];
                passed[usize::from(kept)] = step;
                kept += u8::from(self.is_marked(&batch[usize::from(step) * STRIDE..]));
            }
            for &step in &passed[..kept.into()] {
                self.compare(text, at + usize::from(step) * STRIDE, found);
            }
            at += BATCH * STRIDE;
        }
        for at in (at..text.len()).step_by(STRIDE) {
            if self.is_marked(&text[at..]) {
                self.compare(text, at, found);
            }
        }
    }

    /// That of the gram at the start of `bytes`.
    fn slot(&self, bytes: &[u8]) -> u8 {
        let gram = bytes.first_chunk();
        gram.map_or(0, |gram| self.slots[Self::fold(gram).1])
    }

    /// Whether the gram at the start of `bytes` may be in a literal.
    fn is_marked(&self, bytes: &[u8]) -> bool {
        Self::gram_at(bytes, 0).is_some_and(|gram| self.slot(bytes) & Self::mark(gram) != 0)
    }

    /// One bit, by a second hash. Few grams share both a slot and a mark by chance.
    fn mark(gram: u64) -> u8 {
        1 << (gram.wrapping_mul(0xC2B2_AE3D_27D4_EB4F) >> 61)
    }

    fn gram_at(text: &[u8], at: usize) -> Option<u64> {
        Some(Self::fold(text.get(at..)?.first_chunk()?).0)
    }

    fn compare(&self, text: &[u8], at: usize, found: &mut impl FnMut(usize, usize)) {
        let Some((gram, hash)) = text[at..].first_chunk().map(Self::fold) else {
            return;
        };
        let mut next = self.chains[hash >> (HASH_BITS - CHAIN_BITS)];
        while let Some(entry) = self.entries.get(next as usize) {
            if entry.gram == gram
                && let Some(start) = at.checked_sub(entry.offset)
                && Self::gram_at(text, start) == Some(entry.opening)
                && let (literal, keys) = &self.literals[entry.literal]
                && let Some(there) = text.get(start..start + literal.len())
                && there
                    .iter()
                    .zip(literal)
                    .fold(0, |differ, (a, b)| differ | (a ^ b))
                    & !0x20
                    == 0
            {
                keys.iter().for_each(|&key| found(key, start));
            }
            next = entry.next;
        }
    }

    /// The bytes as one number that ignores case, and its hash.
    fn fold(bytes: &[u8; GRAM]) -> (u64, usize) {
        let mut padded = [0; 8];
        padded[..GRAM].copy_from_slice(bytes);
        let gram = u64::from_le_bytes(padded) | (0x2020_2020_2020_2020 >> (64 - 8 * GRAM));
        (
            gram,
            (gram.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - HASH_BITS)) as usize,
        )
    }
}

/// A guess at how often a gram occurs in logs, from its letters alone.
fn commonness(bytes: &[u8]) -> u32 {
    let of_byte = |byte: &u8| match byte {
        b' ' | b'e' | b't' | b's' => 4,
        b'a' | b'i' | b'o' | b'n' | b'r' | b'/' | b'.' => 3,
        b'c' | b'd' | b'l' | b'p' | b'm' | b'u' | b'-' => 2,
        b'b' | b'f' | b'g' | b'h' => 1,
        _ => 0,
    };
    bytes.iter().map(of_byte).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_of_any_length_is_found_once_at_any_position_and_in_any_case() {
        let whole = "no such thing here";
        for length in Prefilter::MIN_LITERAL..=whole.len() {
            let mut prefilter = Prefilter::new();
            prefilter.add(&whole.as_bytes()[..length], 7);
            for (before, after) in (0..530).flat_map(|before| [(before, 0), (before, 270)]) {
                let text = format!(
                    "{}{}{}",
                    "x".repeat(before),
                    whole[..length].to_uppercase(),
                    "y".repeat(after)
                );
                let mut found = Vec::new();
                prefilter.scan(text.as_bytes(), |key, at| found.push((key, at)));
                assert_eq!(found, [(7, before)]);
            }
        }
    }
}

//! Finds which of many literals a text holds, ignoring ASCII case.
//!
//! An Aho-Corasick automaton for a thousand literals takes longer to build than a typical log takes to read. This
//! hashes four bytes at every second position into a small table, and compares only where the table says so.

const GRAM: usize = 4;
const STRIDE: usize = 2;
pub(super) const MIN_LITERAL: usize = GRAM + STRIDE - 1;
const BITS: u32 = 16;

#[derive(Debug)]
struct Entry {
    gram: u32,
    /// Where in the literal the gram starts.
    offset: usize,
    literal: Box<[u8]>,
    key: usize,
}

#[derive(Debug)]
pub(super) struct Prefilter {
    /// For each hash, one more than its place in `buckets`, or zero.
    table: Box<[u32; 1 << BITS]>,
    buckets: Vec<Vec<Entry>>,
}

impl Prefilter {
    pub(super) fn new() -> Self {
        Self { table: Box::new([0; 1 << BITS]), buckets: Vec::new() }
    }

    /// `literal` is lower-case, and at least `MIN_LITERAL` long.
    pub(super) fn add(&mut self, literal: &[u8], key: usize) {
        // Whether the literal starts at an odd or an even position, the scan meets one of these grams.
        for phase in 0..STRIDE {
            let grams = literal.array_windows::<GRAM>().enumerate().skip(phase).step_by(STRIDE);
            let Some((offset, &bytes)) = grams.min_by_key(|(_, bytes)| commonness(bytes)) else { continue };
            let gram = fold(bytes);
            if self.table[hash(gram)] == 0 {
                self.buckets.push(Vec::new());
                self.table[hash(gram)] = self.buckets.len() as u32;
            }
            self.buckets[self.table[hash(gram)] as usize - 1].push(Entry {
                gram,
                offset,
                literal: literal.into(),
                key,
            });
        }
    }

    /// Calls `found` with the key and position of each literal in `text`.
    pub(super) fn scan(&self, text: &[u8], mut found: impl FnMut(usize, usize)) {
        for (at, &bytes) in text.array_windows::<GRAM>().enumerate().step_by(STRIDE) {
            let gram = fold(bytes);
            let bucket = self.table[hash(gram)];
            if bucket == 0 {
                continue;
            }
            for entry in &self.buckets[bucket as usize - 1] {
                if entry.gram == gram
                    && let Some(start) = at.checked_sub(entry.offset)
                    && let Some(there) = text.get(start..start + entry.literal.len())
                    && there.eq_ignore_ascii_case(&entry.literal)
                {
                    found(entry.key, start);
                }
            }
        }
    }
}

fn fold(bytes: [u8; GRAM]) -> u32 {
    u32::from_le_bytes(bytes) | 0x2020_2020
}

fn hash(gram: u32) -> usize {
    (gram.wrapping_mul(0x9E37_79B1) >> (32 - BITS)) as usize
}

/// A guess at how often a gram occurs in logs, from its letters alone.
fn commonness(bytes: &[u8; GRAM]) -> usize {
    const RARE_TO_COMMON: &[u8] = b":qzjxkwyvhbfgump dcl-./nroaiste";
    bytes.iter().map(|byte| RARE_TO_COMMON.iter().position(|letter| letter == byte).unwrap_or(0)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_is_found_once_at_any_position_and_in_any_case() {
        let mut prefilter = Prefilter::new();
        prefilter.add(b"fatal", 0);
        prefilter.add(b"not found", 1);
        for pad in 0..20 {
            let mut found = Vec::new();
            let text = format!("{}FATAL: not there, Not Found", "x".repeat(pad));
            prefilter.scan(text.as_bytes(), |key, at| found.push((key, at)));
            assert_eq!(found, [(0, pad), (1, pad + 18)]);
        }
    }
}

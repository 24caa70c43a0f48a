//! Keeps both ends of an output of any size.

use std::collections::VecDeque;

pub(crate) struct BoundedLog {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
}

impl BoundedLog {
    pub(crate) fn new(size: usize) -> Self {
        Self {
            half: size / 2,
            head: Vec::new(),
            tail: VecDeque::new(),
            total: 0,
        }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (for_head, for_tail) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(for_head);
        self.tail.extend(for_tail);
        self.tail.drain(..self.tail.len().saturating_sub(self.half));
    }

    /// Bytes seen, kept or not.
    pub(crate) fn total(&self) -> u64 {
        self.total
    }

    pub(crate) fn finish(self) -> Vec<u8> {
        let dropped = self.total - (self.head.len() + self.tail.len()) as u64;
        let mut log = self.head;
        if dropped > 0 {
            log.extend(
                format!("\n[buildmend: {dropped} bytes of output left out here]\n").as_bytes(),
            );
        }
        log.extend(self.tail);
        log
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn both_ends_survive_however_the_output_is_chunked(chunks in vec(vec(any::<u8>(), 0..50), 0..8)) {
            let mut log = BoundedLog::new(100);
            chunks.iter().for_each(|chunk| log.push(chunk));
            let (whole, kept) = (chunks.concat(), log.finish());
            if whole.len() <= 100 {
                prop_assert_eq!(kept, whole);
            } else {
                prop_assert!(kept.starts_with(&whole[..50]) && kept.ends_with(&whole[whole.len() - 50..]));
                prop_assert!(kept.len() < 160);
            }
        }
    }
}

//! Takes known secrets out of a stream, however it is cut into chunks.

use std::cmp::Reverse;

const MASK: &[u8] = b"***";
/// Shorter texts turn up everywhere, and masking them would only show what they are.
const SHORTEST: usize = 4;

pub(crate) struct Masker<'s> {
    /// The longest first, since one may hold another.
    secrets: Vec<&'s [u8]>,
    /// The end of the stream so far, where that may be the start of a secret.
    held: Vec<u8>,
}

impl<'s> Masker<'s> {
    /// A secret of several lines is masked line by line, since programs print it so.
    pub(crate) fn new(secrets: &'s [String]) -> Self {
        let lines = secrets.iter().flat_map(|secret| secret.lines()).map(|line| line.trim().as_bytes());
        let mut secrets: Vec<&[u8]> = lines.filter(|line| line.len() >= SHORTEST).collect();
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self { secrets, held: Vec::new() }
    }

    /// What can be shown now. An empty chunk is the end of the stream.
    pub(crate) fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        if self.secrets.is_empty() {
            return chunk.into();
        }
        let text = [std::mem::take(&mut self.held).as_slice(), chunk].concat();
        let (mut shown, mut rest) = (Vec::new(), text.as_slice());
        while let Some((&byte, after)) = rest.split_first() {
            if !chunk.is_empty()
                && self.secrets.iter().any(|secret| secret.len() > rest.len() && secret.starts_with(rest))
            {
                self.held = rest.into();
                break;
            }
            match self.secrets.iter().find_map(|secret| rest.strip_prefix(*secret)) {
                Some(after) => {
                    shown.extend(MASK);
                    rest = after;
                }
                None => {
                    shown.push(byte);
                    rest = after;
                }
            }
        }
        shown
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
        fn a_secret_is_masked_wherever_the_stream_is_cut(chunks in vec("(s|se|cr|ret|secret|t|\n){1,3}", 0..12)) {
            let secrets = ["secret".to_owned()];
            let mut masker = Masker::new(&secrets);
            let shown: Vec<u8> = chunks.iter().map(String::as_str).chain([""]).flat_map(|chunk| masker.push(chunk.as_bytes())).collect();
            prop_assert_eq!(String::from_utf8(shown).unwrap(), chunks.concat().replace("secret", "***"));
        }
    }
}

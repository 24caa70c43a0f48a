//! Takes known secrets out of a stream, however it is cut into chunks.

use buildmend_model::secrets::Finder;

pub(crate) struct Masker<'s> {
    secrets: &'s [String],
    finder: Finder,
    /// The end of the stream so far, where that may be the start of a secret.
    held: Vec<u8>,
}

impl<'s> Masker<'s> {
    pub(crate) fn new(secrets: &'s [String]) -> Self {
        Self {
            secrets,
            finder: Finder::new(secrets.iter().map(String::as_str)),
            held: Vec::new(),
        }
    }

    /// What can be shown now. An empty chunk is the end of the stream.
    pub(crate) fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        if self.secrets.is_empty() {
            return chunk.into();
        }
        self.held.extend(chunk);
        let (shown, rest) = self.finder.mask_part(&self.held, !chunk.is_empty());
        self.held = rest.into();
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
        fn a_secret_is_masked_wherever_the_stream_is_cut(chunks in vec("(s|se|cr|ret|secret|t|%7|4|\n){1,3}", 0..12)) {
            let secrets = ["secret".to_owned()];
            let mut masker = Masker::new(&secrets);
            let shown: Vec<u8> = chunks.iter().map(String::as_str).chain([""]).flat_map(|chunk| masker.push(chunk.as_bytes())).collect();
            prop_assert_eq!(String::from_utf8(shown).unwrap(), chunks.concat().replace("secret", "***").replace("secre%74", "***"));
        }
    }
}

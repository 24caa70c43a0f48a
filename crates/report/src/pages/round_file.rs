//! The name of one of a round's files.

use std::fmt;
use std::str::FromStr;

use buildmend_model::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RoundFile {
    pub(crate) build: String,
    /// From 1.
    pub(crate) round: usize,
    pub(crate) part: RoundPart,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum RoundPart {
    Page,
    Raw,
    Piece(u64),
}

impl fmt::Display for RoundFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { build, round, part } = self;
        match part {
            RoundPart::Page => write!(f, "{build}-{round}.html"),
            RoundPart::Raw => write!(f, "{build}-{round}.txt"),
            RoundPart::Piece(piece) => write!(f, "{build}-{round}-{piece}.js"),
        }
    }
}

impl FromStr for RoundFile {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let parsed = || {
            let (stem, extension) = name.split_once('.')?;
            let (build, round, part) = match (&stem.split('-').collect::<Vec<_>>()[..], extension) {
                (&[build, round], "html") => (build, round, RoundPart::Page),
                (&[build, round], "txt") => (build, round, RoundPart::Raw),
                (&[build, round, piece], "js") => {
                    (build, round, RoundPart::Piece(piece.parse().ok()?))
                }
                _ => return None,
            };
            Some(Self {
                build: build.into(),
                round: round.parse().ok()?,
                part,
            })
        };
        parsed()
            .ok_or_else(|| Error::input(format!("there is no page `{name}`"), "check the address"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_name_that_parses_reads_back(name in r"[a-f]{0,3}(-([1-9][0-9]{0,21}|é|)){0,3}\.(html|txt|js|x)") {
            if let Ok(file) = name.parse::<RoundFile>() {
                prop_assert_eq!(file.to_string(), name);
            }
        }
    }
}

//! Reads lines in bounded memory, as a terminal would have shown them.

use std::io::{self, BufRead, Read};

use buildmend_model::mask_secrets;
use buildmend_model::text::is_hidden;
use serde::Serialize;

use super::colours::Painter;

/// Bytes, in a page's own markup.
const LONGEST_LINE: usize = 4096;
/// Bytes, in what a page loads and searches. No upload and no log of the usual size has a longer one.
const LONGEST_UNCUT: usize = 32 << 20;
const CUT: &str = " …";

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum Text {
    Plain(String),
    /// Runs of text, each after its CSS classes.
    Coloured(Vec<(String, String)>),
}

impl Text {
    pub(crate) fn plain(&self) -> String {
        match self {
            Self::Plain(text) => text.clone(),
            Self::Coloured(runs) => runs.iter().map(|(_, text)| text.as_str()).collect(),
        }
    }
}

pub(crate) struct Lines<R> {
    log: R,
    painter: Painter,
    longest: usize,
    /// That of the next line, from 1. Lines end at `\n` alone, as they do for `explain`.
    pub(crate) number: u64,
    /// Whether the last line was cut.
    pub(crate) was_cut: bool,
}

impl<R: BufRead> Lines<R> {
    pub(crate) fn new(log: R) -> Self {
        Self {
            log,
            painter: Painter::default(),
            longest: LONGEST_LINE,
            number: 1,
            was_cut: false,
        }
    }

    pub(crate) fn uncut(log: R) -> Self {
        Self {
            longest: LONGEST_UNCUT,
            ..Self::new(log)
        }
    }

    /// Makes `number` the next line, unless the log ends first.
    pub(crate) fn skip_to(&mut self, number: u64) -> io::Result<()> {
        while self.number < number && self.log.skip_until(b'\n')? > 0 {
            self.number += 1;
            self.painter = Painter::default();
        }
        Ok(())
    }

    fn read(&mut self) -> io::Result<Option<Text>> {
        if self.log.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut line = Vec::new();
        let is_cut = loop {
            let throttle = (self.longest - line.len()) as u64;
            (&mut self.log)
                .take(throttle)
                .read_until(b'\n', &mut line)?;
            let is_whole = line.ends_with(b"\n") || line.len() < self.longest;
            // Of a line that was drawn many times, as a progress bar is, the last drawing counts.
            let end = line
                .iter()
                .rposition(|byte| !matches!(byte, b'\r' | b'\n'))
                .map_or(0, |last| last + 1);
            let start = memchr::memrchr(b'\r', &line[..end]).map_or(0, |at| at + 1);
            if is_whole || start == 0 {
                line.truncate(end);
                line.drain(..start);
                break !is_whole && self.log.skip_until(b'\n')? > 1;
            }
            line.drain(..start);
        };
        self.number += 1;
        self.was_cut = is_cut;
        let line: String = String::from_utf8(line)
            .unwrap_or_else(|stray| String::from_utf8_lossy(stray.as_bytes()).into());
        let is_plain = self.painter.is_plain() && !line.contains(is_hidden);
        let plain = |masked: String| {
            Ok(Some(Text::Plain(if is_cut {
                masked + CUT
            } else {
                masked
            })))
        };
        if is_plain {
            return plain(mask_secrets(&line));
        }
        let mut runs = self.painter.paint(&line);
        // A secret may lie across two colours.
        let shown: String = runs.iter().map(|(_, text)| text.as_str()).collect();
        let masked = mask_secrets(&shown);
        if masked != shown {
            return plain(masked);
        }
        runs.extend(is_cut.then(|| (String::new(), CUT.into())));
        Ok(Some(Text::Coloured(runs)))
    }
}

impl<R: BufRead> Iterator for Lines<R> {
    type Item = io::Result<Text>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn shown(log: &[u8]) -> Vec<String> {
        Lines::new(log).map(|line| line.unwrap().plain()).collect()
    }

    #[test]
    fn a_redrawn_line_shows_its_last_drawing_however_long_it_was() {
        let log = format!("a\r\n{}error: disk full\r\n\nend", "50%\r".repeat(10_000));
        assert_eq!(shown(log.as_bytes()), ["a", "error: disk full", "", "end"]);
    }

    #[test]
    fn only_a_line_past_the_limit_is_cut() {
        let longest = "x".repeat(LONGEST_LINE);
        let log = format!("{longest}\n{longest}y\nnext\n");
        assert_eq!(
            shown(log.as_bytes()),
            [longest.clone(), longest + CUT, "next".into()]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_line_keeps_its_number_and_loses_its_control_codes(
            parts in vec(prop_oneof![
                vec(any::<u8>(), 0..6),
                "\n|\r|\x1b\\[[0-9;:]{0,9}m?|\x1b\\]|\u{202e}".prop_map(String::into_bytes),
                (4090..4100_usize).prop_map(|length| vec![b'x'; length]),
            ], 0..12)
        ) {
            let log = parts.concat();
            let lines = shown(&log);
            prop_assert_eq!(lines.len(), log.split_inclusive(|&byte| byte == b'\n').count());
            prop_assert!(!lines.concat().contains(is_hidden));
        }
    }
}

//! Follows the log of a running round.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use buildmend_model::transcript::round_heading;
use serde::Serialize;

use crate::log::{Lines, Text, without_half_a_secret};

/// Of more than this at once, only the end is sent.
const MOST_BYTES: u64 = 256 << 10;
const LONGEST_DRAWING: u64 = 4096;
/// Enough of the first line to hold the round's number.
const HEAD_BYTES: u64 = 32;

#[derive(Default)]
pub(super) struct Tail {
    head: Vec<u8>,
    /// Where the next line starts.
    offset: u64,
    lines_before: u64,
    drawing: Option<Text>,
}

#[derive(Debug, Serialize)]
pub(super) struct NewLines {
    round: usize,
    /// The number of the first. It is 1 again when a round starts.
    first: u64,
    lines: Vec<Text>,
    /// The line after them, which has not ended yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    drawing: Option<Text>,
}

impl Tail {
    /// What was added since the last call.
    pub(super) fn read(&mut self, log: &File, round: usize) -> io::Result<Option<NewLines>> {
        let length = log.metadata()?.len();
        let mut log = BufReader::with_capacity(1 << 16, log);
        let mut head = Vec::new();
        log.rewind()?;
        (&mut log).take(HEAD_BYTES).read_to_end(&mut head)?;
        // While repair prepares a round, the file still holds the one before.
        if head.starts_with(round_heading(round - 1).as_bytes()) {
            return Ok(None);
        }
        // Each round empties the file, which may have grown as long again by now.
        if length < self.offset || !head.starts_with(&self.head) {
            *self = Self::default();
        }
        self.head = head;

        let mut start = log.seek(SeekFrom::Start(self.offset))?;
        while length.saturating_sub(start) > MOST_BYTES {
            let skipped = log.skip_until(b'\n')? as u64;
            start += skipped;
            // A line that has no end yet is read again next time.
            if skipped == 0 || !ends_a_line(&mut log)? {
                let part = self.part_of_a_long_line(&mut log, length)?;
                return self.news(round, &[], &part);
            }
            (self.offset, self.lines_before) = (start, self.lines_before + 1);
        }
        let mut bytes = Vec::new();
        log.take(MOST_BYTES).read_to_end(&mut bytes)?;
        let (whole, rest) = bytes.split_at(memchr::memrchr(b'\n', &bytes).map_or(0, |end| end + 1));
        self.news(round, whole, rest)
    }

    /// Its last drawing if it is being redrawn, as a progress bar is, and else its start.
    fn part_of_a_long_line(&self, log: &mut BufReader<&File>, length: u64) -> io::Result<Vec<u8>> {
        let mut part = Vec::new();
        log.seek(SeekFrom::Start(length - LONGEST_DRAWING))?;
        log.take(LONGEST_DRAWING).read_to_end(&mut part)?;
        if !part.contains(&b'\r') {
            part.clear();
            log.seek(SeekFrom::Start(self.offset))?;
            log.take(LONGEST_DRAWING).read_to_end(&mut part)?;
        }
        Ok(part)
    }

    fn news(&mut self, round: usize, whole: &[u8], rest: &[u8]) -> io::Result<Option<NewLines>> {
        let lines = Lines::uncut(whole).collect::<io::Result<Vec<_>>>()?;
        let drawing = Lines::uncut(rest).next().transpose()?;
        let drawing = drawing.map(without_half_a_secret);
        let (first, is_new) = (
            self.lines_before + 1,
            !lines.is_empty() || drawing != self.drawing,
        );
        self.offset += whole.len() as u64;
        self.lines_before += lines.len() as u64;
        self.drawing.clone_from(&drawing);
        Ok(is_new.then_some(NewLines {
            round,
            first,
            lines,
            drawing,
        }))
    }
}

fn ends_a_line(log: &mut BufReader<&File>) -> io::Result<bool> {
    let mut last = [0];
    log.seek_relative(-1)?;
    Ok(log.read(&mut last)? == 1 && last == *b"\n")
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn it_sends_whole_lines_once_skips_a_flood_and_notices_a_new_round() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut tail = Tail::default();
        let mut after = |text: &str| {
            File::options()
                .append(true)
                .open(&file)
                .unwrap()
                .write_all(text.as_bytes())
                .unwrap();
            let new = tail.read(file.as_file(), 1).unwrap()?;
            Some((
                new.first,
                new.lines.len(),
                serde_json::to_value(new.lines.last()).unwrap(),
            ))
        };
        assert_eq!(after("round 1\nhal"), Some((1, 1, "round 1".into())));
        assert_eq!(after(""), None);
        assert_eq!(after("f\n"), Some((2, 1, "half".into())));
        assert_eq!(after(&"x".repeat(300_000)), Some((3, 0, ().into())));
        assert_eq!(
            after(&"\n123".repeat(100_000)),
            Some((34_468, 65_535, "123".into()))
        );
        file.as_file().set_len(0).unwrap();
        assert_eq!(after("[buildmend] round 0, stale\n"), None);
        file.as_file().set_len(0).unwrap();
        assert_eq!(
            after(&format!("round 2\n{}\nend\n", "y".repeat(800_000))),
            Some((3, 1, "end".into()))
        );
    }
}

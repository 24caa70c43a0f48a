//! Turns a stream of any size into a bounded list of clean lines.

mod escapes;
mod flattened;
mod numbering;
mod skim;
mod wrappers;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use self::flattened::Unflattener;
use self::skim::Skimmer;
pub(crate) use self::wrappers::Tag;
use self::wrappers::Unwrapped;
use crate::rules::RuleSet;

const BLOCK_BYTES: usize = 128 << 10;
/// A log up to this size is read line by line.
const WHOLE_BYTES: usize = 4 << 20;
const WHOLE_LINES: u64 = 100_000;
/// Of a larger log, only this much at its end. What comes before is skimmed.
const TAIL_BYTES: usize = 1 << 20;
/// A log with no more lines than this may have lost its line ends.
const FLAT_LINES: u64 = 2;
const LONGEST_LINE: usize = 8 << 10;

/// One message of a log. A line of the input can hold several.
#[derive(Debug, Clone)]
pub(crate) struct Line {
    /// 1-based in the input as given.
    pub(crate) number: u64,
    /// Without wrappers, control codes or indentation.
    pub(crate) text: String,
    pub(crate) indent: usize,
    pub(crate) tag: Tag,
}

/// A stretch of the log, without escape sequences.
struct Excerpt {
    offset: u64,
    /// The number of the line that it starts in.
    line: u64,
    bytes: Vec<u8>,
}

impl Excerpt {
    fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }
}

pub(crate) fn read(log: impl Read, rules: &RuleSet) -> io::Result<Vec<Line>> {
    let mut log = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(log);
    let mut tail: VecDeque<Excerpt> = VecDeque::new();
    let mut skimmer = Skimmer::default();
    let (mut offset, mut line, mut breaks) = (0, 1, VecDeque::new());
    let (mut unfinished, mut most_blocks) = (Vec::new(), usize::MAX);
    loop {
        let mut bytes = Vec::with_capacity(BLOCK_BYTES + unfinished.len());
        bytes.append(&mut unfinished);
        let is_last = log.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut bytes)? < BLOCK_BYTES;
        if !is_last {
            unfinished = bytes.split_off(block_end(&bytes));
        }
        escapes::strip(&mut bytes);
        let block = Excerpt { offset, line, bytes };
        offset = block.end();
        line += memchr::memchr_iter(b'\n', &block.bytes).count() as u64;
        breaks.push_back((line - block.line).max(memchr::memchr_iter(b'\r', &block.bytes).count() as u64));
        tail.push_back(block);
        if tail.len() > WHOLE_BYTES / BLOCK_BYTES {
            most_blocks = TAIL_BYTES / BLOCK_BYTES + 1;
        }
        while tail.len() > most_blocks || (tail.len() > 2 && breaks.iter().sum::<u64>() > WHOLE_LINES) {
            breaks.pop_front();
            tail.pop_front().inspect(|oldest| skimmer.skim(oldest, rules));
        }
        if is_last {
            let is_flat = line <= FLAT_LINES && offset < WHOLE_BYTES as u64;
            return Ok(lines_in(skimmer.finish().into_iter().chain(tail), is_flat));
        }
    }
}

/// A block ends with a line; in an endless line, before a likely start of a message.
fn block_end(bytes: &[u8]) -> usize {
    let floor = bytes.len() - LONGEST_LINE;
    let last = &bytes[floor..];
    let end = memchr::memrchr2(b'\n', b'\r', last)
        .map(|at| if at + 1 == last.len() && last[at] == b'\r' { at } else { at + 1 });
    floor + end.or_else(|| memchr::memmem::rfind(last, b" [")).unwrap_or(last.len())
}

/// The lines of a short text, such as a rule's example.
pub(crate) fn lines_of(text: &str) -> Vec<Line> {
    let mut bytes = text.as_bytes().to_vec();
    escapes::strip(&mut bytes);
    lines_in([Excerpt { offset: 0, line: 1, bytes }].into_iter(), false)
}

fn lines_in(excerpts: impl Iterator<Item = Excerpt>, is_flat: bool) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut unflattener = Unflattener::default();
    unflattener.is_flat = is_flat;
    for excerpt in excerpts {
        let bytes = excerpt.bytes.strip_suffix(b"\n").unwrap_or(&excerpt.bytes);
        for (physical, number) in bytes.split(|&byte| byte == b'\n').zip(excerpt.line..) {
            split_lines(physical, &mut unflattener, |Unwrapped { text, indent, tag }| {
                let mut text = text.to_owned();
                if !text.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte)) {
                    text.retain(|c| {
                        c == '\t' || !(c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'))
                    });
                }
                lines.push(Line { number, text, indent, tag });
            });
        }
    }
    lines
}

/// The messages in one line of the input: each redraw after a carriage return is one.
fn split_lines(physical: &[u8], unflattener: &mut Unflattener, mut emit: impl FnMut(Unwrapped)) {
    // Checking alone is many times faster than mending.
    let physical = str::from_utf8(physical).map_or_else(|_| String::from_utf8_lossy(physical), Cow::Borrowed);
    for (place, drawn) in physical.trim_matches('\r').split('\r').enumerate() {
        if place > 0 && drawn.is_empty() {
            continue;
        }
        unflattener.split(drawn, |mut rest| {
            while rest.len() > LONGEST_LINE {
                let limit = rest.floor_char_boundary(LONGEST_LINE);
                let (piece, after) =
                    rest.split_at(rest[..limit].rfind(' ').filter(|&at| at > limit / 2).unwrap_or(limit));
                emit(wrappers::unwrap(piece));
                rest = after;
            }
            emit(wrappers::unwrap(rest));
        });
    }
}

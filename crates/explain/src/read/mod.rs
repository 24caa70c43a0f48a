//! Turns a stream of any size into a bounded list of clean lines.

mod blocks;
mod escapes;
mod flattened;
mod numbering;
mod skim;
mod step_headers;
mod wrappers;

use std::borrow::Cow;
use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use encoding_rs_io::DecodeReaderBytesBuilder;

use self::blocks::{Blocks, Tail};
use self::flattened::Unflattener;
use self::skim::{Sightings, Skimmer};
use self::wrappers::Unwrapped;
use crate::line::Line;
use crate::rules::RuleSet;

/// A log up to this size is read line by line.
const WHOLE_BYTES: usize = 4 << 20;
/// Of a larger log, only this much at its end. What comes before is skimmed.
const TAIL_BYTES: usize = 512 << 10;
/// A log with no more lines than this may have lost its line ends.
const FLAT_LINES: u64 = 2;
/// Splitting flattened lines can give more than the bounds above allow for. Some of the middle is dropped then.
const MOST_LINES: usize = 160_000;
const LONGEST_LINE: usize = 8 << 10;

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
    let mut blocks = Blocks::new(
        DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(log),
    );
    let mut tail = Tail::default();
    while !tail.is_over(WHOLE_BYTES) {
        let Some(block) = blocks.next(Vec::new())? else {
            return Ok(lines_in(tail.into_blocks(), blocks.line <= FLAT_LINES));
        };
        tail.push(block);
    }
    let skimmed = skim_all_but_the_tail(&mut blocks, &mut tail, rules)?;
    Ok(lines_in(
        skimmed.into_iter().chain(tail.into_blocks()),
        false,
    ))
}

/// One thread reads while another skims, and hands the buffers back. While that one is behind, the reader helps.
fn skim_all_but_the_tail(
    blocks: &mut Blocks<impl Read>,
    tail: &mut Tail,
    rules: &RuleSet,
) -> io::Result<Vec<Excerpt>> {
    const QUEUED_BLOCKS: usize = 32;
    /// Well short of a full queue, so that a reader who has helped need not wait too.
    const BEHIND: usize = 4;
    let queued = &AtomicUsize::new(0);
    thread::scope(|scope| {
        let (to_skim, queue) = mpsc::sync_channel::<(Excerpt, Option<Sightings>)>(QUEUED_BLOCKS);
        let (hand_back, spare) = mpsc::channel();
        let skimming = thread::Builder::new().spawn_scoped(scope, move || {
            let mut skimmer = Skimmer::default();
            for (block, sightings) in queue {
                skimmer.skim(
                    &block,
                    &sightings.unwrap_or_else(|| skim::sight(&block, rules)),
                    rules,
                );
                queued.fetch_sub(1, Ordering::Relaxed);
                // The reader may be done already.
                let _ = hand_back.send(block.bytes);
            }
            skimmer.finish()
        })?;
        loop {
            while let Some(oldest) = tail.pop_if_over(TAIL_BYTES) {
                let is_behind = queued.fetch_add(1, Ordering::Relaxed) >= BEHIND;
                let sightings = is_behind.then(|| skim::sight(&oldest, rules));
                to_skim
                    .send((oldest, sightings))
                    .map_err(|_| io::Error::other("skimming stopped"))?;
            }
            let Some(block) = blocks.next(spare.try_recv().unwrap_or_default())? else {
                break;
            };
            tail.push(block);
        }
        drop(to_skim);
        Ok(skimming
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// The lines of a short text, such as a rule's example.
pub(crate) fn lines_of(text: &str) -> Vec<Line> {
    let mut bytes = text.as_bytes().to_vec();
    escapes::strip(&mut bytes);
    lines_in(
        [Excerpt {
            offset: 0,
            line: 1,
            bytes,
        }]
        .into_iter(),
        false,
    )
}

fn lines_in(excerpts: impl Iterator<Item = Excerpt>, is_flat: bool) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut unflattener = Unflattener::new(is_flat);
    for excerpt in excerpts {
        let bytes = excerpt.bytes.strip_suffix(b"\n").unwrap_or(&excerpt.bytes);
        for (physical, number) in bytes.split(|&byte| byte == b'\n').zip(excerpt.line..) {
            split_lines(
                physical,
                &mut unflattener,
                |Unwrapped { text, indent, tag }| {
                    if lines.len() == MOST_LINES {
                        lines.drain(MOST_LINES / 4..MOST_LINES / 2);
                    }
                    lines.push(Line {
                        number,
                        text: printable(text),
                        indent,
                        tag,
                    });
                },
            );
        }
    }
    step_headers::tag(&mut lines);
    lines
}

/// `text` without control codes, or the marks that turn its direction round.
fn printable(text: &str) -> String {
    let mut text = text.to_owned();
    // Unlike `all`, `fold` does not stop early, and so tests many bytes at once.
    if !text
        .bytes()
        .fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte))
    {
        text.retain(|c| {
            c == '\t'
                || !(c.is_control()
                    || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'))
        });
    }
    text
}

/// The messages in one line of the input: each redraw after a carriage return is one.
fn split_lines(physical: &[u8], unflattener: &mut Unflattener, mut emit: impl FnMut(Unwrapped)) {
    // Checking alone is many times faster than mending.
    let physical =
        str::from_utf8(physical).map_or_else(|_| String::from_utf8_lossy(physical), Cow::Borrowed);
    // Web pages keep a log's spaces from collapsing by making them non-breaking.
    let physical = if !physical.is_ascii() && physical.contains('\u{a0}') {
        physical.replace('\u{a0}', " ").into()
    } else {
        physical
    };
    for (place, drawn) in physical.trim_matches('\r').split('\r').enumerate() {
        if place > 0 && drawn.is_empty() {
            continue;
        }
        unflattener.split(drawn, |mut rest| {
            while rest.len() > LONGEST_LINE {
                let limit = rest.floor_char_boundary(LONGEST_LINE);
                let (piece, after) = rest.split_at(
                    rest[..limit]
                        .rfind(' ')
                        .filter(|&at| at > limit / 2)
                        .unwrap_or(limit),
                );
                emit(wrappers::unwrap(piece));
                rest = after;
            }
            emit(wrappers::unwrap(rest));
        });
    }
}

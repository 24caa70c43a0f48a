//! Cuts a stream into blocks of whole lines, and keeps the last of them.

use std::collections::VecDeque;
use std::io::{self, Read};

use super::{Excerpt, LONGEST_LINE, escapes};

const BLOCK_BYTES: usize = 128 << 10;
/// A line costs memory, however short it is, so it counts for at least this many bytes.
const LEAST_BYTES_A_LINE: usize = 40;

pub(super) struct Blocks<R> {
    log: Option<R>,
    /// The start of a line that the last block had no room for.
    unfinished: Vec<u8>,
    offset: u64,
    pub(super) line: u64,
}

impl<R: Read> Blocks<R> {
    pub(super) fn new(log: R) -> Self {
        Self {
            log: Some(log),
            unfinished: Vec::new(),
            offset: 0,
            line: 1,
        }
    }

    /// The next block, in `bytes`, with what keeping it costs.
    pub(super) fn next(&mut self, mut bytes: Vec<u8>) -> io::Result<Option<(Excerpt, usize)>> {
        let Some(log) = &mut self.log else {
            return Ok(None);
        };
        let carried = self.unfinished.len();
        bytes.resize(BLOCK_BYTES, 0);
        bytes[..carried].copy_from_slice(&self.unfinished);
        let length = carried + fill(log, &mut bytes[carried..])?;
        bytes.truncate(length);
        if length < BLOCK_BYTES {
            self.log = None;
        } else {
            self.unfinished = bytes.split_off(block_end(&bytes));
        }
        escapes::strip(&mut bytes);
        let [line_ends, redraws] =
            [b'\n', b'\r'].map(|end| memchr::memchr_iter(end, &bytes).count());
        let block = Excerpt {
            offset: self.offset,
            line: self.line,
            bytes,
        };
        (self.offset, self.line) = (block.end(), self.line + line_ends as u64);
        Ok(Some((
            block,
            length.max(line_ends.max(redraws) * LEAST_BYTES_A_LINE),
        )))
    }
}

/// Reads until `buffer` is full or the log ends. Unlike `read_to_end`, it does not clear a used buffer first.
fn fill(log: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut length = 0;
    while length < buffer.len() {
        match log.read(&mut buffer[length..]) {
            Ok(0) => break,
            Ok(more) => length += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(length)
}

/// A block ends with a line; in an endless line, before a likely start of a message.
fn block_end(bytes: &[u8]) -> usize {
    let floor = bytes.len() - LONGEST_LINE;
    let last = &bytes[floor..];
    let end = memchr::memrchr2(b'\n', b'\r', last).map(|at| {
        if at + 1 == last.len() && last[at] == b'\r' {
            at
        } else {
            at + 1
        }
    });
    floor
        + end
            .or_else(|| memchr::memmem::rfind(last, b" ["))
            .unwrap_or(last.len())
}

#[derive(Default)]
pub(super) struct Tail {
    blocks: VecDeque<(Excerpt, usize)>,
    cost: usize,
}

impl Tail {
    pub(super) fn push(&mut self, (block, cost): (Excerpt, usize)) {
        self.cost += cost;
        self.blocks.push_back((block, cost));
    }

    /// The last block may be all but empty, so two are always kept.
    pub(super) fn is_over(&self, bytes: usize) -> bool {
        self.blocks.len() > 2 && self.cost > bytes
    }

    pub(super) fn pop_if_over(&mut self, bytes: usize) -> Option<Excerpt> {
        let (oldest, cost) = self.is_over(bytes).then(|| self.blocks.pop_front())??;
        self.cost -= cost;
        Some(oldest)
    }

    pub(super) fn into_blocks(self) -> impl Iterator<Item = Excerpt> {
        self.blocks
            .into_iter()
            .map(|(block, _)| block)
            .filter(|block| !block.bytes.is_empty())
    }
}

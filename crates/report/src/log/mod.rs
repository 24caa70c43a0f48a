//! A log of any size as lines that a page can show.
//!
//! A page holds an excerpt. The rest comes in pieces, as scripts, since a page in a folder may load nothing else.

mod colours;
mod excerpt;
mod lines;

use std::io::{self, BufRead, Write};

pub(crate) use excerpt::{Excerpt, Landmarks};
pub(crate) use lines::{Lines, Text};

pub(crate) const LINES_IN_A_PIECE: u64 = 50_000;

impl<R: BufRead> Lines<R> {
    /// Writes the piece with that number, from 0, which must lie ahead. The script hands its lines to whoever added it
    /// to the page.
    pub(crate) fn write_piece(&mut self, piece: u64, out: &mut dyn Write) -> io::Result<()> {
        self.skip_to(piece.saturating_mul(LINES_IN_A_PIECE).saturating_add(1))?;
        crate::html::write_data(out, self.take(LINES_IN_A_PIECE as usize))
    }
}

/// Writes the log as `buildmend log` does: without escape codes, and else as it is.
pub(crate) fn write_raw(mut log: impl BufRead, out: &mut dyn Write) -> io::Result<()> {
    let mut stripper = anstream::adapter::StripBytes::new();
    while let bytes @ [_, ..] = log.fill_buf()? {
        stripper.strip_next(bytes).try_for_each(|text| out.write_all(text))?;
        let length = bytes.len();
        log.consume(length);
    }
    Ok(())
}

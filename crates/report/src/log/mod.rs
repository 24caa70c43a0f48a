//! A log of any size as lines that a page can show.
//!
//! A page holds an excerpt. The rest comes in pieces, as scripts, since a page in a folder may load nothing else.

mod colours;
mod excerpt;
mod lines;
mod unfinished;

use std::io::{self, BufRead, Read, Write};

use buildmend_model::mask_secrets;
pub(crate) use excerpt::{Excerpt, Landmarks};
pub(crate) use lines::{Lines, Text};
pub(crate) use unfinished::without_half_a_secret;

pub(crate) const LINES_IN_A_PIECE: u64 = 50_000;

impl<R: BufRead> Lines<R> {
    /// Writes the piece with that number, from 0, which must lie ahead. The script hands its lines to whoever added it
    /// to the page.
    pub(crate) fn write_piece(&mut self, piece: u64, out: &mut dyn Write) -> io::Result<()> {
        self.skip_to(piece.saturating_mul(LINES_IN_A_PIECE).saturating_add(1))?;
        crate::data_script::write_data(out, self.take(LINES_IN_A_PIECE as usize))
    }
}

/// Writes the log without escape codes and secrets, and else as it is.
pub(crate) fn write_raw(mut log: impl BufRead, out: &mut dyn Write) -> io::Result<()> {
    const LONGEST_LINE: u64 = 1 << 20;
    let (mut stripper, mut line) = (anstream::adapter::StripBytes::new(), Vec::new());
    while log
        .by_ref()
        .take(LONGEST_LINE)
        .read_until(b'\n', &mut line)?
        > 0
    {
        let stripped = stripper.strip_next(&line).collect::<Vec<_>>().concat();
        let (body, ending) = stripped.split_at(stripped.trim_ascii_end().len());
        let text = String::from_utf8_lossy(body);
        let masked = mask_secrets(&text);
        out.write_all(if masked == text {
            body
        } else {
            masked.as_bytes()
        })?;
        out.write_all(ending)?;
        line.clear();
    }
    Ok(())
}

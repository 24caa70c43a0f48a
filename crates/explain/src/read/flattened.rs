//! Finds the lines again in a log that lost its line ends when it was copied.

use super::wrappers::strip_shape;

/// A shorter line is taken as it is.
const LONG_LINE: usize = 160;
/// Prefixes that start every line of a log, and hardly occur inside one.
const LINE_STARTS: &[&str] = &["[INFO] ", "[ERROR] ", "[WARN] ", "0000-00-00T00:00:00.9Z ", "[0000-00-00T00:", "#9 "];

/// Remembers the line numbers that a web page glued to the text, which run on from line to line.
#[derive(Default)]
pub(super) struct Unflattener {
    next_number: Option<u64>,
}

impl Unflattener {
    pub(super) fn split<'a>(&mut self, line: &'a str, mut emit: impl FnMut(&'a str)) {
        let pieces = self.at_numbers(line).or_else(|| at_prefixes(line));
        match pieces {
            Some(pieces) => pieces.into_iter().for_each(emit),
            None => emit(line),
        }
    }

    fn at_numbers<'a>(&mut self, line: &'a str) -> Option<Vec<&'a str>> {
        let digits = line.bytes().take_while(u8::is_ascii_digit).count();
        let continued = self.next_number.filter(|next| digits > 0 && line.starts_with(&next.to_string()));
        let first =
            continued.or_else(|| line[..digits].parse().ok().filter(|_| digits < 7 && line.len() > LONG_LINE))?;
        let mut rest = line.get(first.to_string().len()..)?;
        let (mut pieces, mut glued) = (Vec::new(), 0);
        let mut number = first + 1;
        while let Some(at) = find_number(rest, number) {
            glued += usize::from(!rest[..at].ends_with([' ', ',', '\t']));
            pieces.push(&rest[..at]);
            rest = &rest[at + number.to_string().len()..];
            number += 1;
        }
        pieces.push(rest);
        // Any long text holds a 2 and then a 3; only a run of numbers stuck to words is a page's numbering.
        let is_numbering =
            continued.is_some() || (glued >= 6 && glued * 2 > pieces.len() && rest.len() * 2 < line.len());
        is_numbering.then(|| {
            self.next_number = Some(number);
            pieces
        })
    }
}

/// Where `number` most likely stands as a line's number, and not as a part of a version or a hash.
fn find_number(text: &str, number: u64) -> Option<usize> {
    const LONGEST_LINE: usize = 4096;
    let text = &text[..text.floor_char_boundary(LONGEST_LINE)];
    let (this, next) = (number.to_string(), (number + 1).to_string());
    let doubt = |at: usize, digits: &str| {
        let (before, after) = (&text.as_bytes()[..at], &text.as_bytes()[at + digits.len()..]);
        let word = after.iter().take_while(|byte| byte.is_ascii_alphanumeric());
        let is_blank_line = digits == this && after.starts_with(next.as_bytes());
        let in_hash = !is_blank_line && word.take(6).any(u8::is_ascii_digit);
        let in_number =
            matches!(after.first(), Some(b'.' | b':' | b')' | b',' | b']' | b'%')) && !after.starts_with(b"./");
        let stands_alone = matches!(before.last(), Some(b' ' | b'#' | b'-' | b'=' | b'(' | b'[' | b'/'));
        let ends_number = matches!(before.last(), Some(b'0'..=b'9' | b'.' | b':'));
        2 * u8::from(in_hash) + 2 * u8::from(in_number) + 2 * u8::from(stands_alone) + u8::from(ends_number)
    };
    let places = |digits: &str, from: usize| -> Vec<usize> {
        (from..text.len()).filter(|&at| text.as_bytes()[at..].starts_with(digits.as_bytes())).take(16).collect()
    };
    let candidates = places(&this, 0);
    let sure_next = places(&next, candidates.first()? + this.len()).into_iter().find(|&at| doubt(at, &next) == 0);
    candidates.into_iter().filter(|&at| sure_next.is_none_or(|end| at < end)).min_by_key(|&at| doubt(at, &this))
}

fn at_prefixes(line: &str) -> Option<Vec<&str>> {
    if line.len() < LONG_LINE {
        return None;
    }
    let starts_line = |at: &usize| LINE_STARTS.iter().any(|shape| strip_shape(&line[*at..], shape).is_some());
    let cuts: Vec<usize> = memchr::memchr_iter(b' ', line.as_bytes())
        .map(|space| space + 1)
        .filter(|&at| matches!(line.as_bytes().get(at), Some(b'[' | b'#' | b'2')))
        .filter(starts_line)
        .collect();
    (cuts.len() >= 3).then(|| pieces(line, &cuts))
}

fn pieces<'a>(line: &'a str, cuts: &[usize]) -> Vec<&'a str> {
    let starts = std::iter::once(0).chain(cuts.iter().copied());
    let ends = cuts.iter().copied().chain([line.len()]);
    starts.zip(ends).map(|(start, end)| &line[start..end]).collect()
}

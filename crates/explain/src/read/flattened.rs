//! Finds the lines again in a log that lost its line ends when it was copied.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::numbering;
use super::wrappers::strip_shape;
use crate::regexes;

/// A shorter line is taken as it is.
const LONG_LINE: usize = 160;
/// Prefixes that start every line of a log, and hardly occur inside one.
const LINE_STARTS: &[&str] = &[
    "[INFO] ",
    "[ERROR] ",
    "[WARN] ",
    "0000-00-00T00:00:00.9Z ",
    "[0000-00-00T00:",
    "#9 ",
];

const MESSAGE_START: &str = concat!(
    r" (?:  +[^ |]|(?:error|warning|note|fatal error|ERROR|WARNING|FAILED|E|help|hint)(?:\[E\d+\])?: |\$ [a-z.]|-- [A-Z]|--> |--- |---- \S+ std|##\[",
    r"|\[ *\d+(?:%|/\d+)\] |[\w./\\+-]+(?::\d+(?::\d+)?|\(\d+(?:,\d+)?\)): |(?:/\S+/)?(?:ld|sh|bash|ld\.\w+|rust-lld|collect2|ninja",
    r"|g?make(?:\[\d+\])?|gcc|g\+\+|cc|c\+\+|cc1\w*|clang\S*|configure|cargo): |cargo:|nvcc fatal|ptxas |(?:Compiling|Downloaded|Finished",
    r"|Collecting|Successfully|checking for|running|compilation terminated|In file included|CMake (?:Error|Warning)|Call Stack) ?",
    r"|Traceback \(|File \x22|[\w.]*[a-z](?:Error|Exception): |Caused by:|thread '|stack backtrace:|test \S+ \.\.\. |test result: )",
);

/// Remembers the line numbers that a web page glued to the text, which run on from line to line.
pub(super) struct Unflattener {
    next_number: Option<u64>,
    /// Whether the log has so few line ends that a long line must be many.
    is_flat: bool,
}

impl Unflattener {
    pub(super) fn new(is_flat: bool) -> Self {
        Self {
            next_number: None,
            is_flat,
        }
    }

    pub(super) fn split<'a>(&mut self, line: &'a str, mut emit: impl FnMut(&'a str)) {
        let by_text = || at_escaped_line_ends(line).or_else(|| at_messages(line));
        let pieces = self
            .at_numbers(line)
            .or_else(|| at_prefixes(line))
            .or_else(|| self.is_flat.then(by_text).flatten());
        match pieces {
            Some(pieces) => pieces.into_iter().for_each(emit),
            None => emit(line),
        }
    }

    fn at_numbers<'a>(&mut self, line: &'a str) -> Option<Vec<&'a str>> {
        let digits = line.bytes().take_while(u8::is_ascii_digit).count();
        let continued = self
            .next_number
            .filter(|next| digits > 0 && line.starts_with(&next.to_string()));
        let starts_page = digits < 7
            && line.len() > LONG_LINE
            && !line.starts_with('0')
            && strip_shape(line, "0000-00-").is_none();
        let first = continued.or_else(|| line[..digits].parse().ok().filter(|_| starts_page))?;
        let pieces = numbering::split(line, first);
        // Any long text holds a 2 and then a 3; only a run of numbers stuck to words is a page's numbering.
        let glued = pieces
            .iter()
            .filter(|piece| piece.ends_with(|c: char| !matches!(c, ' ' | ',' | '\t')))
            .count();
        let runs_through = pieces
            .last()
            .is_some_and(|last| last.len() * 2 < line.len());
        (continued.is_some() || (glued > 6 && glued * 2 > pieces.len() && runs_through)).then(
            || {
                self.next_number = Some(first + pieces.len() as u64);
                pieces
            },
        )
    }
}

fn at_prefixes(line: &str) -> Option<Vec<&str>> {
    if line.len() < LONG_LINE {
        return None;
    }
    let starts_line = |at: &usize| {
        LINE_STARTS
            .iter()
            .any(|shape| strip_shape(&line[*at..], shape).is_some())
    };
    let cuts: Vec<usize> = memchr::memchr_iter(b' ', line.as_bytes())
        .map(|space| space + 1)
        .filter(|&at| matches!(line.as_bytes().get(at), Some(b'[' | b'#' | b'2')))
        .filter(starts_line)
        .collect();
    (cuts.len() >= 3).then(|| pieces(line, &cuts))
}

/// A log inside a JSON string.
fn at_escaped_line_ends(line: &str) -> Option<Vec<&str>> {
    let count = line.matches("\\n").count();
    let is_escaped = count >= 3
        && count * 400 > line.len()
        && !["C:\\", "D:\\"].iter().any(|drive| line.contains(drive));
    is_escaped.then(|| {
        line.split("\\n")
            .map(|piece| piece.trim_end_matches("\\r"))
            .collect()
    })
}

/// With no prefix to go by, cuts before the words that tools start their lines with.
fn at_messages(line: &str) -> Option<Vec<&str>> {
    static START: LazyLock<Regex> = LazyLock::new(|| regexes::ascii(MESSAGE_START));
    if line.len() < LONG_LINE / 2 {
        return None;
    }
    let mut cuts = Vec::new();
    let mut from = 0;
    while let Some(found) = START.find_at(line.as_bytes(), from) {
        let (before, after) = (
            &line[cuts.last().copied().unwrap_or(0)..found.start()],
            &line[found.start() + 1..],
        );
        let after = &after[..after.floor_char_boundary(2 * LONG_LINE)];
        // "main.c:3:1: error: …" is one message, but "Caused by: error: …" and "panicked at a.rs:1:2: …" are two.
        let goes_on = before.ends_with(':') && !before.trim_start().contains(' ')
            || before.ends_with(" fatal")
            || before.ends_with([',', '|']);
        let is_place = after
            .split(' ')
            .next()
            .is_some_and(|word| word.matches(':').count() > 1);
        if !(goes_on
            || (is_place
                && [" at", " from", "-->", "ld:"]
                    .iter()
                    .any(|end| before.ends_with(end))))
        {
            cuts.push(found.start() + 1);
        }
        let ends_heading = before.ends_with("panicked at") || after.starts_with("CMake Error");
        if let Some(end) = after
            .find(if is_place { ": " } else { "): " })
            .filter(|_| ends_heading)
        {
            cuts.push(found.start() + 1 + end + if is_place { 1 } else { 2 });
        }
        from = found
            .end()
            .saturating_sub(1)
            .max(cuts.last().copied().unwrap_or(0))
            .max(found.start() + 1);
    }
    (cuts.len() >= 2).then(|| pieces(line, &cuts))
}

fn pieces<'a>(line: &'a str, cuts: &[usize]) -> Vec<&'a str> {
    let starts = std::iter::once(0).chain(cuts.iter().copied());
    let ends = cuts.iter().copied().chain([line.len()]);
    starts
        .zip(ends)
        .map(|(start, end)| &line[start..end])
        .collect()
}

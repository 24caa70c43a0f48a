//! Finds the lines that only illustrate a message: the code that it quotes, its notes, and a tool's list of options.

use std::ops::Range;

use crate::line::Line;

/// For each line, whether it is one of those. Their own words cannot tell: code may well speak of errors.
pub(crate) fn find(lines: &[Line]) -> Vec<bool> {
    let mut is_quoted = vec![false; lines.len()];
    // The headings of the diagnostic and of the list that the line may be a part of.
    let (mut heading, mut options): (Option<&Line>, Option<&Line>) = (None, None);
    for (index, [before, line]) in lines.array_windows().enumerate() {
        heading = heading.filter(|heading| is_in_diagnostic(line, heading));
        if heading.is_none() && line.text.starts_with("--> ") && is_heading(before) {
            heading = Some(before);
        }
        options = options.or(before
            .text
            .eq_ignore_ascii_case("options:")
            .then_some(before));
        options = options.filter(|options| is_in_options(line, options));
        let is_code_of_a_frame = before.text.starts_with("File \"") && line.indent > before.indent;
        is_quoted[index + 1] = heading.is_some() || options.is_some() || is_code_of_a_frame;
        is_quoted[index] |= is_underline(&line.text);
    }
    is_quoted
}

/// The hunks of unified diffs, each with its `@@` line.
pub(crate) fn hunks(lines: &[Line]) -> Vec<Range<usize>> {
    let mut hunks: Vec<Range<usize>> = Vec::new();
    for (start, head) in lines.iter().enumerate() {
        let Some([mut old, mut new]) =
            lengths(&head.text).filter(|_| hunks.last().is_none_or(|last| last.end <= start))
        else {
            continue;
        };
        let mut number = head.number;
        let is_of_it = |line: &&Line| {
            // A very long line comes in pieces.
            if std::mem::replace(&mut number, line.number) == line.number {
                return true;
            }
            let (of_old, of_new) = match line
                .text
                .bytes()
                .next()
                .filter(|_| line.indent <= head.indent)
            {
                Some(b'-') => (1, 0),
                Some(b'+') => (0, 1),
                Some(b'\\') => (0, 0),
                Some(_) => return false,
                None => (1, 1),
            };
            old.checked_sub(of_old)
                .zip(new.checked_sub(of_new))
                .map(|left| (old, new) = left)
                .is_some()
        };
        hunks.push(start..start + 1 + lines[start + 1..].iter().take_while(is_of_it).count());
    }
    hunks
}

/// How many lines a hunk has of the old file and of the new.
fn lengths(text: &str) -> Option<[u32; 2]> {
    let (old, new) = text
        .strip_prefix("@@ -")?
        .split_once(" @@")?
        .0
        .split_once(" +")?;
    let length = |range: &str| {
        range
            .split_once(',')
            .map_or(Some(1), |(_, length)| length.parse().ok())
    };
    Some([length(old)?, length(new)?])
}

fn is_heading(line: &Line) -> bool {
    ["error", "warning"]
        .iter()
        .any(|level| line.text.starts_with(level))
}

/// rustc indents all that is under a heading, but for line numbers, elisions and the headings of its notes.
fn is_in_diagnostic(line: &Line, heading: &Line) -> bool {
    let is_flush_part = || {
        line.text.starts_with(|c: char| c.is_ascii_digit())
            || ["note: ", "help: ", "..."]
                .iter()
                .any(|start| line.text.starts_with(start))
    };
    !line.text.is_empty() && (line.indent > heading.indent || is_flush_part())
}

fn is_in_options(line: &Line, heading: &Line) -> bool {
    line.text.is_empty() || line.indent > heading.indent || line.text.starts_with("[-")
}

pub(crate) fn is_underline(text: &str) -> bool {
    text.starts_with(['^', '~'])
        && text.contains('^')
        && text.bytes().all(|byte| matches!(byte, b'^' | b'~' | b' '))
}

#[cfg(test)]
mod tests {
    use crate::read::lines_of;

    #[test]
    fn what_is_quoted_ends_with_its_message() {
        for (log, quoted) in [
            (
                "error: flat\n --> a.rs:1:1\n1 | fail\n  = help: tune\nnote: here\n\n  it failed",
                ".qqqq..",
            ),
            (
                "warning: flat\n --> a.rs:1:1\nerror: linking failed\n  = note: ld: no room",
                ".q..",
            ),
            (
                "  File \"a.py\", line 1\n    raise Failure\nFailure: flat",
                ".q.",
            ),
            ("A.java:1: warning: raw\nList errors;\n^", ".q."),
            (
                "Options:\n  --strict\n    Fail on a missing file\nerror: no input",
                ".qq.",
            ),
            ("Step 2\n ---> Running\n  it failed", "..."),
        ] {
            let found = super::find(&lines_of(log));
            assert_eq!(
                found
                    .iter()
                    .map(|&is| if is { 'q' } else { '.' })
                    .collect::<String>(),
                quoted,
                "{log}"
            );
        }
    }
}

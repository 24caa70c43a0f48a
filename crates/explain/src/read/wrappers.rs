//! Takes off what CI systems and outer tools put before each line, in any nesting.

use crate::line::Tag;

pub(super) struct Unwrapped<'a> {
    pub(super) text: &'a str,
    pub(super) indent: usize,
    pub(super) tag: Tag,
}

/// `0` is a digit, `9` one or more digits, and `@` a name; the rest stands for itself.
const PREFIXES: &[&str] = &[
    "[INFO] [stderr] ",
    "[INFO] [stdout] ",
    "[0000-00-00T00:00:00.9Z] ",
    "[0000-00-00T00:00:00Z] ",
    "[0000-00-00 00:00:00] ",
    "[00:00:00] ",
    "[build] ",
    "[cmake] ",
    "0000-00-00T00:00:00.9Z 00O ",
    "0000-00-00T00:00:00.9Z 00E ",
    "0000-00-00T00:00:00.9Z ",
    "0000-00-00T00:00:00Z ",
    "00:00:00.000 ",
    "00:00:00 ",
    "#9 9.9 ",
    "#=@=# ",
    "=> => # ",
    "= note: ",
    "cargo:warning=",
    "cargo::warning=",
    "npm ERR! ",
    "npm error ",
    "remote: ",
    "DEBUG util.py:9: ",
    "\u{feff}",
    "│ ",
    "× ",
    "├─▶ ",
    "╰─▶ ",
    "╰─> ",
    "┃ ",
    "> ",
];

pub(super) fn unwrap(line: &str) -> Unwrapped<'_> {
    let mut rest = line.trim_end();
    let (mut tag, mut indent) = (Tag::None, 0);
    loop {
        let text = rest.trim_start();
        indent += rest.len() - text.len();
        if let Some((inner, found)) = tagged(text) {
            (rest, tag) = (inner, found);
        } else if let Some(inner) = fixed_prefix(text).or_else(|| named_prefix(text)) {
            rest = inner;
        } else {
            return Unwrapped { text, indent, tag };
        }
    }
}

fn fixed_prefix(text: &str) -> Option<&str> {
    let first = *text.as_bytes().first()?;
    let first = if first.is_ascii_digit() { b'0' } else { first };
    let mut shapes = PREFIXES.iter().filter(|shape| shape.as_bytes()[0] == first);
    // A numbered stack frame looks like a BuildKit step, but goes on with an address.
    let build_step =
        || strip_shape(text, "#9 ").filter(|rest| !rest.trim_start().starts_with("0x"));
    shapes
        .find_map(|shape| strip_shape(text, shape))
        .or_else(build_step)
}

fn tagged(text: &str) -> Option<(&str, Tag)> {
    match text.as_bytes().first()? {
        b'#' => Some((text.strip_prefix("##[error]")?, Tag::Annotation)),
        b'w' => {
            let (package, rest) = text.strip_prefix("warning: ")?.split_once(':')?;
            let (name, version) = package.split_once('@')?;
            let is_package =
                name_length(name) == name.len() && strip_shape(version, "9.9.9").is_some();
            is_package.then(|| {
                (
                    rest.strip_prefix(' ').unwrap_or(rest),
                    Tag::BuildScript(format!("{name} {version}")),
                )
            })
        }
        _ => None,
    }
}

/// Prefixes that start with a name or a number of their own.
fn named_prefix(text: &str) -> Option<&str> {
    let (name, rest) = text.split_at(name_length(text));
    let first = *name.as_bytes().first()?;
    if first.is_ascii_digit() {
        // MSBuild's project number, and the seconds in BuildKit's summary of a failed step.
        return ["9>", "0.000 ", "00.00 ", "000.0 ", "0000.0 "]
            .iter()
            .find_map(|shape| strip_shape(text, shape));
    }
    if let Some(inner) = strip_shape(rest, "> ").filter(|_| first.is_ascii_alphabetic()) {
        return Some(inner);
    }
    let service = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_service =
        (service.len() < name.len() && service.ends_with(['-', '_'])) || rest.starts_with("  | ");
    if let Some(inner) = strip_shape(rest.trim_start_matches(' '), "| ").filter(|_| is_service) {
        return Some(inner);
    }
    job_and_step(text)
}

/// `gh run view --log` starts each line with the job's and the step's name, and tabs.
fn job_and_step(text: &str) -> Option<&str> {
    let mut tabs = memchr::memchr_iter(b'\t', text.as_bytes());
    let rest = text[tabs.nth(1)? + 1..].trim_start_matches('\u{feff}');
    strip_shape(rest, "0000-00-00T").map(|_| rest)
}

fn name_length(text: &str) -> usize {
    text.bytes()
        .take_while(|byte| {
            byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'+')
        })
        .count()
}

/// What follows a prefix of the given shape. A last space also matches the end of the line.
pub(super) fn strip_shape<'a>(text: &'a str, shape: &str) -> Option<&'a str> {
    let bytes = text.as_bytes();
    let mut at = 0;
    for (place, wanted) in shape.bytes().enumerate() {
        let length = match wanted {
            b'0' => usize::from(bytes.get(at).is_some_and(u8::is_ascii_digit)),
            b'9' => bytes[at..]
                .iter()
                .take_while(|byte| byte.is_ascii_digit())
                .count(),
            b'@' => name_length(text.get(at..)?),
            b' ' if at == bytes.len() && place + 1 == shape.len() => break,
            _ => usize::from(bytes.get(at) == Some(&wanted)),
        };
        if length == 0 {
            return None;
        }
        at += length;
    }
    text.get(at..)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_wrappers_come_off() {
        for line in [
            "> 2026-01-02T03:04:05.1234567Z #12 3.456 zlib-ng>   message",
            "linux (gcc)\tBuild it\t2026-01-02T03:04:05.1234567Z   message",
            "web-1  | [INFO] [stderr]   message",
            "│ │   message",
        ] {
            let unwrapped = unwrap(line);
            assert_eq!((unwrapped.text, unwrapped.indent), ("message", 2), "{line}");
        }
    }

    #[test]
    fn source_excerpts_and_templates_are_no_wrappers() {
        for line in [
            "58 | write(2);",
            "vector<int> x;",
            "#include <a.h>",
            "#0 0x55d in main",
            "3.14 is not 3",
        ] {
            assert_eq!(unwrap(line).text, line);
        }
    }
}

//! Works out the fixed text that a pattern needs. The build script does this ahead for the built-in rules.

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

const SHORTHANDS: [(&str, &str); 3] = [
    ("{q}", "(?:['\"`]|‘|’|“|”)"),
    ("{version}", r"[0-9]+(?:\.[0-9]+)*"),
    (
        "{aside}",
        r"(?i:warning\b|\bwarn\b|^W[: ]|retrying|falling back|\bignor(?:ed|ing)\b|^checking |^\d+ \| )",
    ),
];

/// Lower-case strings, one of which every match holds.
pub(super) type AnyOf = Vec<Vec<u8>>;

pub(super) fn expand(written: &str) -> String {
    SHORTHANDS
        .iter()
        .fold(written.to_owned(), |source, (name, long)| {
            source.replace(name, long)
        })
}

/// What a line must have, if a pattern is to match it.
#[derive(Debug)]
pub(super) struct Needs {
    /// Most telling first.
    pub(super) texts: Vec<AnyOf>,
    /// The bytes that the line may start with, as `start_bit` gives them.
    pub(super) starts: u128,
}

pub(super) fn of(written: &str) -> Result<Needs, String> {
    let mut parser = ParserBuilder::new().unicode(false).utf8(false).build();
    let hir = parser
        .parse(&expand(written))
        .map_err(|error| error.to_string())?;
    let is_anchored =
        hir.properties().look_set_prefix().contains(Look::Start) && !can_be_empty(&hir);
    Ok(Needs {
        texts: needs(&hir),
        starts: if is_anchored { starts(&hir) } else { u128::MAX },
    })
}

/// All bytes beyond ASCII share one bit.
pub(super) fn start_bit(byte: u8) -> u128 {
    1 << byte.min(127)
}

fn can_be_empty(hir: &Hir) -> bool {
    hir.properties().minimum_len().unwrap_or(0) == 0
}

fn starts(hir: &Hir) -> u128 {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => 0,
        HirKind::Literal(literal) => start_bit(literal.0[0]),
        HirKind::Class(Class::Bytes(class)) => class
            .iter()
            .flat_map(|range| range.start()..=range.end())
            .fold(0, |bits, byte| bits | start_bit(byte)),
        HirKind::Class(Class::Unicode(_)) => u128::MAX,
        HirKind::Capture(capture) => starts(&capture.sub),
        HirKind::Repetition(repetition) => starts(&repetition.sub),
        HirKind::Alternation(branches) => branches
            .iter()
            .fold(0, |bits, branch| bits | starts(branch)),
        HirKind::Concat(parts) => {
            let optional = parts.iter().take_while(|part| can_be_empty(part)).count();
            parts
                .iter()
                .take(optional + 1)
                .fold(0, |bits, part| bits | starts(part))
        }
    }
}

pub(super) fn shortest(any_of: &AnyOf) -> usize {
    any_of.iter().map(Vec::len).min().unwrap_or(0)
}

fn needs(hir: &Hir) -> Vec<AnyOf> {
    let mut all = match hir.kind() {
        HirKind::Capture(capture) => needs(&capture.sub),
        HirKind::Repetition(repetition) if repetition.min > 0 => needs(&repetition.sub),
        HirKind::Alternation(branches) => {
            let best: Option<Vec<AnyOf>> = branches
                .iter()
                .map(|branch| needs(branch).into_iter().next())
                .collect();
            best.map(|sets| sets.concat()).into_iter().collect()
        }
        HirKind::Concat(parts) => {
            let (mut all, mut run) = (Vec::new(), Vec::new());
            for part in parts {
                if let Some(text) = fixed_text(part) {
                    run.extend(text);
                } else {
                    all.push(vec![std::mem::take(&mut run)]);
                    all.extend(needs(part));
                }
            }
            all.push(vec![run]);
            all
        }
        _ => fixed_text(hir).map(|text| vec![text]).into_iter().collect(),
    };
    all.retain(|any_of| shortest(any_of) > 0);
    all.sort_by_key(|any_of| std::cmp::Reverse(shortest(any_of)));
    all
}

fn fixed_text(hir: &Hir) -> Option<Vec<u8>> {
    match hir.kind() {
        HirKind::Literal(literal) => Some(literal.0.to_ascii_lowercase()),
        HirKind::Class(Class::Bytes(class)) => match class.ranges() {
            [upper, lower] if upper.len() == 1 && lower.len() == 1 => {
                (upper.start().to_ascii_lowercase() == lower.start()).then(|| vec![lower.start()])
            }
            _ => None,
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best(pattern: &str) -> Vec<String> {
        let sets = of(pattern).unwrap().texts;
        sets.first()
            .into_iter()
            .flatten()
            .map(|text| String::from_utf8_lossy(text).into_owned())
            .collect()
    }

    #[test]
    fn only_an_anchored_pattern_limits_the_first_byte() {
        let allowed = |pattern| {
            (b'a'..=b'f')
                .filter(|&byte| of(pattern).unwrap().starts & start_bit(byte) != 0)
                .collect::<Vec<_>>()
        };
        assert_eq!(allowed("^(?:ax|b*)[cd]e"), b"abcd");
        assert_eq!(allowed("^a|b"), b"abcdef");
    }

    #[test]
    fn the_longest_required_text_comes_first() {
        assert_eq!(
            best(r"ld: \S+ (?i:Not Found)(?: anywhere at all)?"),
            [" not found"]
        );
        assert_eq!(best(r"^(?:FAILED|broken \d+)$"), ["failed", "broken "]);
        assert_eq!(best(r"\w+|error"), [""; 0]);
    }
}

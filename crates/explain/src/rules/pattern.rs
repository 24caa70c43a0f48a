//! A regular expression that is compiled only when a log first needs it.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::hit::Fields;

const SHORTHANDS: [(&str, &str); 2] = [("{q}", "(?:['\"`]|‘|’|“|”)"), ("{version}", r"[0-9]+(?:\.[0-9]+)*")];

#[derive(Debug)]
pub(super) struct Pattern {
    source: String,
    regex: OnceLock<Result<Regex, regex::Error>>,
}

/// Lower-case strings, one of which every match holds.
pub(super) type AnyOf = Vec<Vec<u8>>;

impl Pattern {
    pub(super) fn new(written: &str) -> Self {
        let source = SHORTHANDS.iter().fold(written.to_owned(), |source, (name, long)| source.replace(name, long));
        Self { source, regex: OnceLock::new() }
    }

    /// ASCII classes compile many times faster than Unicode ones, and tools write their messages in ASCII.
    pub(super) fn compiled(&self) -> Result<&Regex, &regex::Error> {
        self.regex.get_or_init(|| RegexBuilder::new(&self.source).unicode(false).build()).as_ref()
    }

    pub(super) fn is_compiled(&self) -> bool {
        self.regex.get().is_some()
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.compiled().is_ok_and(|regex| regex.is_match(text.as_bytes()))
    }

    /// Adds the named groups of the first match to `fields`, and says where the match starts.
    pub(super) fn capture(&self, text: &str, fields: &mut Fields) -> Option<usize> {
        let regex = self.compiled().ok()?;
        let start = regex.find(text.as_bytes())?.start();
        if regex.captures_len() > 1 {
            let captures = regex.captures(text.as_bytes())?;
            for name in regex.capture_names().flatten() {
                if let (Some(value), Some(slot)) = (captures.name(name), fields.slot(name)) {
                    let value = String::from_utf8_lossy(value.as_bytes()).trim().to_owned();
                    *slot = slot.take().or((!value.is_empty()).then_some(value));
                }
            }
        }
        Some(start)
    }

    /// The fixed text that a match needs, most telling first.
    pub(super) fn literals(&self) -> Result<Vec<AnyOf>, String> {
        let mut parser = ParserBuilder::new().unicode(false).utf8(false).build();
        let hir = parser.parse(&self.source).map_err(|error| error.to_string())?;
        Ok(needs(&hir))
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
            let best: Option<Vec<AnyOf>> = branches.iter().map(|branch| needs(branch).into_iter().next()).collect();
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
        let sets = Pattern::new(pattern).literals().unwrap();
        sets.first().into_iter().flatten().map(|text| String::from_utf8_lossy(text).into_owned()).collect()
    }

    #[test]
    fn the_longest_required_text_comes_first() {
        assert_eq!(best(r"ld: \S+ (?i:Not Found)(?: anywhere at all)?"), [" not found"]);
        assert_eq!(best(r"^(?:FAILED|broken \d+)$"), ["failed", "broken "]);
        assert_eq!(best(r"\w+|error"), [""; 0]);
    }
}

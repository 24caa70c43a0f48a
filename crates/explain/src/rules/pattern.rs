//! A regular expression that is compiled only when a log first needs it.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::hit::Fields;
use super::literals;

#[derive(Debug)]
pub(super) struct Pattern {
    source: String,
    regex: OnceLock<Result<Regex, regex::Error>>,
}

impl Pattern {
    pub(super) fn new(written: &str) -> Self {
        Self { source: literals::expand(written), regex: OnceLock::new() }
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
}

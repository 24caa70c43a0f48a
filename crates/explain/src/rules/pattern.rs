//! A regular expression that is compiled only when a log first needs it.

use std::sync::OnceLock;

use regex_automata::PatternID;
use regex_automata::meta::{Config, Regex};
use regex_automata::util::syntax;

use super::fields::Fields;
use super::literals;

#[derive(Debug)]
pub(super) struct Pattern {
    source: String,
    regex: OnceLock<Result<Regex, String>>,
}

impl Pattern {
    pub(super) fn new(written: &str) -> Self {
        Self {
            source: literals::expand(written),
            regex: OnceLock::new(),
        }
    }

    /// A pattern meets few lines, so compiling it costs more than running it. Hence ASCII classes, and none of the
    /// engines that are slow to build.
    fn compiled(&self) -> Result<&Regex, &String> {
        let compile = || {
            let engines = Config::new()
                .auto_prefilter(false)
                .onepass(false)
                .dfa(false)
                .utf8_empty(false);
            let built = Regex::builder()
                .configure(engines)
                .syntax(syntax::Config::new().unicode(false).utf8(false))
                .build(&self.source);
            built.map_err(|error| {
                error
                    .syntax_error()
                    .map_or_else(|| "a pattern is too large".into(), ToString::to_string)
            })
        };
        self.regex.get_or_init(compile).as_ref()
    }

    pub(super) fn is_compiled(&self) -> bool {
        self.regex.get().is_some()
    }

    /// The names of its groups, or why it does not compile.
    pub(super) fn group_names(&self) -> Result<impl Iterator<Item = &str>, &String> {
        Ok(self
            .compiled()?
            .group_info()
            .pattern_names(PatternID::ZERO)
            .flatten())
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.compiled().is_ok_and(|regex| regex.is_match(text))
    }

    /// Adds the named groups of the first match to `fields`, and says where the match starts.
    pub(super) fn capture(&self, text: &str, fields: &mut Fields) -> Option<usize> {
        let regex = self.compiled().ok().filter(|regex| regex.is_match(text))?;
        let mut captures = regex.create_captures();
        regex.captures(text, &mut captures);
        for name in self.group_names().ok()? {
            if let (Some(span), Some(slot)) = (captures.get_group_by_name(name), fields.slot(name))
            {
                let value = String::from_utf8_lossy(&text.as_bytes()[span])
                    .trim()
                    .to_owned();
                *slot = slot.take().or((!value.is_empty()).then_some(value));
            }
        }
        Some(captures.get_match()?.start())
    }
}

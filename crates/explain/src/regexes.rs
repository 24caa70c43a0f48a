//! The regular expressions that stand in the code. Those of rules are in `rules::pattern`.

use regex::bytes::{Regex, RegexBuilder};

/// Classes and cases are ASCII, which compiles many times faster than Unicode.
pub(crate) fn ascii(source: &str) -> Regex {
    RegexBuilder::new(source)
        .unicode(false)
        .build()
        .expect("an expression in the code is valid")
}

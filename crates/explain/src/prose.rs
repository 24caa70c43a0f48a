//! What a message that no rule knows may say is missing. Repair reads it too.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::regexes;

/// Ways to say that something was looked for in vain. The group is its name.
const NOT_FOUND: [&str; 4] = [
    r#"(?i)(?:not|n't|unable to|failed to|cannot) (?:find|locate|detect|invoke|run|execute) (?:(?:the|an?|any|usable|suitable|supported|working|system|local|installed|required|development|package|(?:files|headers|librar(?:y|ies)|version) (?:for|of)) )*[`'"]?([\w+.-]*[\w+])"#,
    r#"(?i)([\w+.-]*[\w+])[`'"]? (?:development |dev |C )?(?:librar(?:y|ies) |headers? |package |files |binary |executable |program |command |tool )*(?:is |are |was |were |could )?(?:not (?:be )?(?:found|installed|available)|required|needed|missing|must be installed)"#,
    r#"(?i)\bno (?:(?:usable|suitable|supported|working) )?[`'"]?([\w+.-]*[\w+])[`'"]? (?:(?:development|librar(?:y|ies)|headers?|files|binary|executable|program|command|was|were|is) )*(?:found|available|installed|detected|in (?:your )?\$?PATH)"#,
    r#"(?i)\b(?:install(?:ed)?|requires?|needs?(?: to have)?|must have|missing) (?:the |an? )?[`'"]?([\w+.-]*[\w+])"#,
];

/// The starts of the words with which a message speaks of a need.
const SIGNS_OF_A_NEED: [&str; 12] = [
    "requir",
    "need",
    "install",
    "missing",
    "found",
    "find",
    "locate",
    "must",
    "available",
    "unavailable",
    "uninstalled",
    "reinstall",
];

/// Words that stand where a name might, and that Debian happens to have a file or a package for.
const NO_NAMES: &str = "file files library libraries header headers package module path directory command it is was \
    include lib dependency dependencies config version python root tool program executable binary pip make go as node dot patch \
    some at in on to by for from with using via and or this that them which";

/// Whether any word of `text` that is quoted, or that a table of packages knows, may be what it wants.
pub fn speaks_of_a_need(text: &str) -> bool {
    let text = text.to_lowercase();
    let mut words = text.split(|c: char| !c.is_alphabetic());
    words.any(|word| SIGNS_OF_A_NEED.iter().any(|sign| word.starts_with(sign)))
}

/// The words that `text` puts where the name of a missing thing would be.
pub fn not_found(text: &str) -> Vec<String> {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| NOT_FOUND.map(regexes::ascii));
    let mut names = Vec::new();
    for pattern in PATTERNS.iter() {
        for found in pattern.captures_iter(text.as_bytes()) {
            names.push(String::from_utf8_lossy(&found[1]).into_owned());
        }
    }
    names
}

/// The modules that qmake says it does not know, with spaces between.
pub fn unknown_qt_modules(text: &str) -> Option<&str> {
    let (_, modules) = text.split_once("Unknown module(s) in QT: ")?;
    Some(modules)
}

/// `word` is in lower case.
pub fn may_be_a_name(word: &str) -> bool {
    word.len() > 1 && !NO_NAMES.split_whitespace().any(|common| common == word)
}

//! What a build may be missing when it fails in words of its own.

use std::collections::HashSet;
use std::sync::LazyLock;

use buildmend_facts::{checks, declared, install_lists, well_known};
use buildmend_model::{Category, Shortfall, names};
use buildmend_provision::SystemFile;
use regex::Regex;

use crate::context::Context;
use crate::need::{Evidence, Need, Thing};
use crate::variables;

const MOST_GUESSES: usize = 3;
const MOST_LAST_LINES: usize = 6;

/// Ways to say that something was looked for in vain. The group is its name.
const NOT_FOUND: [&str; 4] = [
    r#"(?i)(?:not|n't|unable to|failed to|cannot) (?:find|locate|detect|invoke|run|execute) (?:(?:the|an?|any|usable|suitable|supported|working|system|local|installed|required|development|(?:files|headers|librar(?:y|ies)|version) (?:for|of)) )*[`'"]?([\w+.-]*[\w+])"#,
    r#"(?i)([\w+.-]*[\w+])[`'"]? (?:development |dev |C )?(?:librar(?:y|ies) |headers? |package |files |binary |executable |program |command |tool )*(?:is |are |was |were |could )?(?:not (?:be )?(?:found|installed|available)|required|needed|missing|must be installed)"#,
    r#"(?i)\bno (?:(?:usable|suitable|supported|working) )?[`'"]?([\w+.-]*[\w+])[`'"]? (?:(?:development|librar(?:y|ies)|headers?|files|binary|executable|program|command|was|were|is) )*(?:found|available|installed|detected|in (?:your )?\$?PATH)"#,
    r#"(?i)\b(?:install(?:ed)?|requires?|needs?|missing) (?:the |an? )?[`'"]?([\w+.-]*[\w+])"#,
];

/// In a message with one of these, any word that is quoted, or that the table of packages knows, may be what it wants.
const SPEAKS_OF_A_NEED: &str =
    r"(?i)requir|\bneed|install|missing|\bfound\b|\bfind\b|locate|\bmust\b|available";

/// Words that stand where a name might, and that Debian happens to have a file or a package for.
const NO_NAMES: &str = "file files library libraries header headers package module path directory command it is was \
    include lib dependency dependencies config version python root tool program executable binary pip make go as node dot patch \
    some at in on to by for from with using via and or this that them which";

pub(super) fn needs(context: &Context<'_>) -> Vec<Need> {
    let cause = context.cause();
    if cause.category != Category::Other {
        return Vec::new();
    }
    let mut signs = Vec::from_iter(variables::library_named_by(cause));
    let of_pkg_config = cause
        .variables
        .iter()
        .filter_map(|name| name.strip_suffix("_NO_PKG_CONFIG"));
    signs.extend(of_pkg_config.map(|name| name.replace('_', "-")));
    signs.extend(not_found(&cause.text));
    if cause.in_build_script {
        signs.extend(variables::library_of_the_crate(cause));
    }
    signs.extend(telling_words(&cause.text));
    for file in checks::failed_before(context.log(), cause.line)
        .iter()
        .rev()
    {
        if !matches!(file, SystemFile::Header(_) | SystemFile::Package(_)) {
            signs.push(file.name().into());
        }
    }
    // A message may take several lines.
    signs.extend(context.lines().flat_map(not_found));
    guesses(&signs, context)
}

/// A Makefile may say what it lacks, and then pass with nothing made.
pub(super) fn of_an_idle_build(context: &Context<'_>) -> Vec<Need> {
    if context.observation.failed.shortfall != Some(Shortfall::NothingBuilt) {
        return Vec::new();
    }
    let last_lines = context.log().lines().rev().take(MOST_LAST_LINES);
    guesses(&Vec::from_iter(last_lines.flat_map(not_found)), context)
}

fn guesses(signs: &[String], context: &Context<'_>) -> Vec<Need> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for name in signs.iter().map(|name| name.to_lowercase()) {
        let is_a_name = name.len() > 1
            && names::is_package(&name)
            && !NO_NAMES.split_whitespace().any(|word| word == name);
        if is_a_name && seen.len() < MOST_GUESSES && seen.insert(name.clone()) {
            let of_another_kind =
                well_known(&name).filter(|known| !matches!(known, SystemFile::Package(_)));
            files.push(SystemFile::Package(name));
            files.extend(of_another_kind);
        }
    }
    context.needs(files, Evidence::Guessed)
}

/// Those that the message names outright: Qt's modules, or Debian's packages.
pub(super) fn packages(context: &Context<'_>) -> Vec<Need> {
    if let Some((_, modules)) = context.cause().text.split_once("Unknown module(s) in QT: ") {
        return context.needs(
            modules
                .split_whitespace()
                .filter_map(declared::module_of_qt),
            Evidence::Guessed,
        );
    }
    let mut names: Vec<String> = context
        .lines()
        .flat_map(install_lists::packages_in)
        .collect();
    names.dedup();
    if names.is_empty() {
        return Vec::new();
    }
    vec![context.need(Thing::Packages(names), Evidence::Guessed)]
}

fn not_found(text: &str) -> Vec<String> {
    static PATTERNS: LazyLock<[Regex; 4]> =
        LazyLock::new(|| NOT_FOUND.map(|pattern| Regex::new(pattern).expect("a valid pattern")));
    let found = PATTERNS
        .iter()
        .flat_map(|pattern| pattern.captures_iter(text));
    found.map(|found| found[1].to_owned()).collect()
}

fn telling_words(text: &str) -> Vec<String> {
    static NEED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(SPEAKS_OF_A_NEED).expect("a valid pattern"));
    if !NEED.is_match(text) {
        return Vec::new();
    }
    let mut words = Vec::new();
    for written in text.split_whitespace() {
        let word = written.trim_matches(|c: char| !c.is_alphanumeric() && c != '+');
        if written.starts_with(['\'', '"', '`']) || well_known(word).is_some() {
            words.push(word.to_owned());
        }
    }
    words
}

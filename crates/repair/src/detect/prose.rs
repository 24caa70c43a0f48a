//! What a build may be missing when it fails in words of its own.

use std::collections::HashSet;

use buildmend_explain::prose::{may_be_a_name, not_found, speaks_of_a_need, unknown_qt_modules};
use buildmend_facts::{checks, declared, install_lists, well_known};
use buildmend_model::{Category, names};
use buildmend_provision::SystemFile;

use crate::context::Context;
use crate::need::{Evidence, Need, Thing};
use crate::variables;

const MOST_GUESSES: usize = 3;
const MOST_LAST_LINES: usize = 6;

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
    if !context.observation.has_built_nothing() {
        return Vec::new();
    }
    let last_lines = context.log().lines().rev().take(MOST_LAST_LINES);
    guesses(&Vec::from_iter(last_lines.flat_map(not_found)), context)
}

fn guesses(signs: &[String], context: &Context<'_>) -> Vec<Need> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for name in signs.iter().map(|name| name.to_lowercase()) {
        let is_a_name = may_be_a_name(&name) && names::is_package(&name);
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
    if let Some(modules) = unknown_qt_modules(&context.cause().text) {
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

fn telling_words(text: &str) -> Vec<String> {
    if !speaks_of_a_need(text) {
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

//! The flags with which repair gets old code through a new compiler, as advice.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::{Category, Cause};

/// The table, which repair reads too.
pub const DIALECTS: &str = include_str!("../../data/dialects.toml");

#[derive(Default, Deserialize)]
struct Table {
    fix: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    message: String,
    context: Option<String>,
    log: Option<String>,
    #[serde(default)]
    flags: BTreeMap<String, String>,
}

pub(super) fn advice(cause: &Cause) -> Option<String> {
    static TABLE: LazyLock<Table> = LazyLock::new(|| toml::from_str(DIALECTS).unwrap_or_default());
    let is_native = cause
        .rule
        .as_deref()
        .is_some_and(|rule| rule.starts_with("cc-") || rule.starts_with("ld-"));
    if !is_native
        || !matches!(
            cause.category,
            Category::CompileError | Category::LinkError | Category::Lint
        )
    {
        return None;
    }
    let context: Vec<&str> = cause
        .context
        .iter()
        .skip_while(|line| !line.is_cause)
        .map(|line| line.text.as_str())
        .collect();
    let (context, is_linking) = (context.join("\n"), cause.category == Category::LinkError);
    let is_in =
        |pattern: &str, text: &str| Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text));
    let is_of_linking = |entry: &Entry| {
        ["undefined", "multiple definition", "recompile"]
            .iter()
            .any(|word| entry.message.contains(word))
    };
    let mut entries = TABLE.fix.iter().filter(|entry| {
        entry.log.is_none() && !entry.flags.is_empty() && is_of_linking(entry) == is_linking
    });
    let entry = entries.find(|entry| {
        is_in(&entry.message, &cause.text)
            && entry
                .context
                .as_ref()
                .is_none_or(|pattern| is_in(pattern, &context))
    })?;
    let (variable, flags) = entry.flags.first_key_value()?;
    let found = entry
        .context
        .as_ref()
        .and_then(|pattern| Regex::new(pattern).ok()?.captures(&context)?.name("choice"));
    let flags = flags.replace("{choice}", found.map_or("", |choice| choice.as_str()));
    Some(format!(
        "If this code built with another toolchain, adding `{flags}` to {variable} likely gets it through unchanged."
    ))
}

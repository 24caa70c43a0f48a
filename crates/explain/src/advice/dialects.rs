//! The flags that get old code through a new compiler, as advice.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::{Category, Cause};

/// The table, which repair reads too.
pub const DIALECTS: &str = include_str!("../../data/dialects.toml");

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let text = [DIALECTS, include_str!("../../data/names.toml")].concat();
    toml::from_str(&text).expect("a valid table")
});

#[derive(Deserialize)]
struct Table {
    fix: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Entry {
    message: String,
    context: Option<String>,
    log: Option<String>,
    #[serde(default)]
    needs_a_probe: bool,
    #[serde(default)]
    flags: BTreeMap<String, String>,
}

pub(super) fn advice(cause: &Cause) -> Option<String> {
    let is_native = cause
        .rule
        .as_deref()
        .is_some_and(|rule| rule.starts_with("cc-") || rule.starts_with("ld-"));
    let is_of_code = matches!(
        cause.category,
        Category::CompileError | Category::LinkError | Category::Lint
    );
    if !is_native || !is_of_code {
        return None;
    }
    let from_the_cause = cause.context.iter().skip_while(|line| !line.is_cause);
    let context = from_the_cause
        .map(|line| line.text.as_str())
        .collect::<Vec<_>>()
        .join("\n");
    TABLE
        .fix
        .iter()
        .find_map(|entry| entry.advice(cause, &context))
}

impl Entry {
    fn advice(&self, cause: &Cause, context: &str) -> Option<String> {
        let (variable, flags) = self.flags.first_key_value()?;
        let is_of_linking = ["undefined", "multiple definition", "recompile"]
            .iter()
            .any(|word| self.message.contains(word))
            && !self.message.contains("undefined type");
        if self.log.is_some()
            || self.needs_a_probe
            || is_of_linking != (cause.category == Category::LinkError)
        {
            return None;
        }
        let pattern = |text: &str| Regex::new(text).expect("a valid pattern");
        if !pattern(&self.message).is_match(&cause.text) {
            return None;
        }
        let choice = match &self.context {
            Some(text) => pattern(text).captures(context)?.name("choice"),
            None => None,
        };
        let flags = flags.replace("{choice}", choice.map_or("", |choice| choice.as_str()));
        Some(format!(
            "If this code built with another toolchain, adding `{flags}` to {variable} likely gets it through unchanged."
        ))
    }
}

#[cfg(test)]
mod tests {
    use crate::Explainer;

    #[test]
    fn each_well_known_name_gets_its_flag_as_advice() {
        let table: toml::Table = include_str!("../../data/names.toml").parse().unwrap();
        for entry in table["fix"].as_array().unwrap() {
            let log = entry["example"].as_str().unwrap();
            let flags = entry["flags"].as_table().unwrap().values().next().unwrap();
            let flags = flags.as_str().unwrap().replace("{choice}", "cstdint");
            let causes = Explainer::new()
                .explain_failure(log.as_bytes())
                .unwrap()
                .causes;
            let advice = causes[0].advice.as_deref().unwrap_or_default();
            assert!(advice.contains(&flags), "{log}: {advice}");
        }
    }
}

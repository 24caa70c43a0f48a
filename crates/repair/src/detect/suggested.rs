//! A remedy that the tool itself names: a switch by which it goes on with a release that it does not support, or a
//! macro that an installed header asks for.

use std::sync::LazyLock;

use buildmend_model::{Cause, Fix, FlagVariable};
use regex::Regex;

use crate::context::Context;
use crate::need::{Evidence, Need, Source};
use crate::variables;

const SETS_A_VARIABLE: &str = r"\b(?i:set|setting|export|with) (?:the )?(?:environment variable )?[`'\x22]?([A-Z][A-Z0-9_]+)=[`'\x22]?(1|[Tt]rue|TRUE|yes|ON)\b";
const DEFINES_A_MACRO: &str = r"#error.*\b(?i:define|defining) (?:the macro )?([A-Z][A-Z0-9_]+)\b|#error.*\bwith the macro ([A-Z][A-Z0-9_]+) defined";
const WANTS_A_MACRO: &str = r"#error.*(?:\s-D|#define )([A-Z_][A-Z0-9_]+)(=\d+)?\b";
/// Any other switch might leave a feature or a check of safety out.
const OF_AGE: [&str; 5] = [
    "FORWARD_COMPAT",
    "DEPRECATED",
    "LEGACY",
    "UNSUPPORTED",
    "OBSOLETE",
];
const TAKES_AWAY: [&str; 7] = ["NO", "SKIP", "DISABLE", "WITHOUT", "SSL", "TLS", "INSECURE"];

pub(super) fn needs(context: &Context<'_>) -> Vec<Need> {
    let mut fixes = for_an_old_release(&context.notes());
    fixes.extend(for_an_installed_header(context.cause()));
    fixes.dedup();
    let offers = fixes
        .into_iter()
        .map(|fix| vec![fix.hiding(&context.cause().text)])
        .collect();
    context.remedy(
        "what the tool itself suggests",
        Evidence::Guessed,
        Source::Remedies,
        offers,
    )
}

fn for_an_installed_header(cause: &Cause) -> Option<Fix> {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(WANTS_A_MACRO).expect("a valid pattern"));
    if !cause.file.as_ref()?.starts_with("/usr/include/") {
        return None;
    }
    let found = PATTERN.captures(&cause.text)?;
    if takes_away(&found[1]) {
        return None;
    }
    let value = found.get(2).map_or("", |value| value.as_str());
    let flag = format!("-D{}{value}", &found[1]);
    Some(Fix::flags(FlagVariable::CppFlags, &flag))
}

fn for_an_old_release(notes: &str) -> Vec<Fix> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [SETS_A_VARIABLE, DEFINES_A_MACRO]
            .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    if !OF_AGE.iter().any(|word| notes.contains(word)) {
        return Vec::new();
    }
    let [sets_a_variable, defines_a_macro] = &*PATTERNS;
    let mut offers = Vec::new();
    for found in sets_a_variable
        .captures_iter(notes)
        .filter(|found| is_of_age(&found[1]))
    {
        offers.push(Fix::env(&found[1], &found[2]));
    }
    for found in defines_a_macro.captures_iter(notes) {
        let name = found
            .get(1)
            .or(found.get(2))
            .map(|name| name.as_str())
            .filter(|name| is_of_age(name));
        offers.extend(name.map(|name| Fix::flags(FlagVariable::CppFlags, &format!("-D{name}"))));
    }
    offers
}

fn is_of_age(name: &str) -> bool {
    OF_AGE.iter().any(|word| name.contains(word))
        && !takes_away(name)
        && !variables::is_steering(name)
}

fn takes_away(name: &str) -> bool {
    name.split('_').any(|word| TAKES_AWAY.contains(&word))
}

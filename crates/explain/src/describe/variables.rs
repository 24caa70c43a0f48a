//! Finds the environment variables that a failed step names or watches.

use crate::log::Log;
use crate::mask_secrets;

/// How far below a message its hints about variables are looked for.
const HINT_LINES: usize = 25;
const MOST_VARIABLES: usize = 64;

pub(super) fn near(log: &Log, index: usize) -> Vec<String> {
    const HINT_WORDS: &[&str] = &[
        "env", "Env", "variable", "set ", "Set ", "setting", "export ", "define", "specify",
    ];
    let script = log
        .owners
        .script_at(index)
        .map(|script| script.lines.clone());
    let around = match &script {
        Some(script) => {
            script.start.max(index.saturating_sub(3))..script.end.min(index + HINT_LINES)
        }
        None => index..log.lines.len().min(index + HINT_LINES / 3),
    };
    let is_hint = |text: &&str| {
        !text.starts_with("cargo:") && HINT_WORDS.iter().any(|word| text.contains(word))
    };
    let hints = log.lines[around]
        .iter()
        .map(|line| line.text.as_str())
        .filter(|text| !text.starts_with("note: "));
    let named = std::iter::once(log.lines[index].text.as_str())
        .chain(hints.filter(is_hint))
        .flat_map(variable_names);
    let watched = log.lines[script.unwrap_or_default()]
        .iter()
        .filter_map(|line| {
            let name = line
                .text
                .strip_prefix("cargo:")?
                .trim_start_matches(':')
                .strip_prefix("rerun-if-env-changed=")?;
            name.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                .then_some(name)
        });
    let mut variables: Vec<String> = Vec::new();
    for name in named.chain(watched) {
        if variables.len() < MOST_VARIABLES
            && variables.iter().all(|known| known != name)
            && mask_secrets(name) == name
        {
            variables.push(name.to_owned());
        }
    }
    variables
}

/// Upper-case words with an underscore, and others where a `$` or the word "variable" gives them away.
fn variable_names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '-')));
    words.filter_map(move |word| {
        let name = word.trim_start_matches('$');
        let is_upper = name.starts_with(|c: char| c.is_ascii_uppercase())
            && name
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
        let is_marked = name.contains('_')
            || word.starts_with('$')
            || (text.contains("variable") && text.contains(&format!("`{name}`")));
        (is_upper && is_marked && name.len() > 1 && name != "RUST_BACKTRACE").then_some(name)
    })
}

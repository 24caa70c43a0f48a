//! Advice that depends on what else the log shows, from `data/situations.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::line::Line;
use crate::{Attribution, Category, Cause, regexes};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    situation: Vec<Situation>,
}

/// The file's own header says what each key means.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Situation {
    categories: Vec<Category>,
    message: Option<String>,
    context: Option<String>,
    log: Vec<String>,
    pub(super) advice: String,
    pub(super) fault: Option<Attribution>,
    pub(super) apt: Option<String>,
    pub(super) keeps_package: bool,
    pub(super) is_sure: bool,
    pub(super) is_final: bool,
    example: String,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../data/situations.toml")).expect("the tests read the table")
});

/// Only so many lines at each end of a log, and before the cause, are searched.
const REACH: usize = 1500;

pub(super) fn of(cause: &Cause, lines: &[Line]) -> Option<&'static Situation> {
    let at = lines.partition_point(|line| line.number <= cause.line);
    let near = [
        0..REACH.min(lines.len()),
        at.saturating_sub(REACH)..lines.len().min(at + REACH / 5),
    ];
    let is_in_the_log = |pattern: &String| {
        let pattern = regexes::ascii(pattern);
        near.iter()
            .flat_map(|range| &lines[range.clone()])
            .any(|line| pattern.is_match(line.text.as_bytes()))
    };
    let is_in = |pattern: &Option<String>, text: &str| {
        pattern
            .as_ref()
            .is_none_or(|pattern| regexes::ascii(pattern).is_match(text.as_bytes()))
    };
    let context = cause
        .context
        .iter()
        .map(|line| line.text.as_str())
        .collect::<Vec<_>>()
        .join("\n");
    let mut fitting = TABLE
        .situation
        .iter()
        .filter(|each| each.categories.contains(&cause.category));
    fitting.find(|each| {
        is_in(&each.message, &cause.text)
            && is_in(&each.context, &context)
            && each.log.iter().all(is_in_the_log)
    })
}

#[cfg(test)]
#[test]
fn each_situation_is_the_one_for_its_own_example() {
    let table: Table = toml::from_str(include_str!("../../data/situations.toml")).unwrap();
    for situation in table.situation {
        let causes = crate::Explainer::new()
            .explain_failure(situation.example.as_bytes())
            .unwrap()
            .causes;
        assert_eq!(
            causes[0].advice.as_ref(),
            Some(&situation.advice),
            "{}: {:?}",
            situation.example,
            causes[0].category
        );
    }
}

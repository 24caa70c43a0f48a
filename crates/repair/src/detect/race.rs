//! A Makefile that does not state all its prerequisites works with one job, and fails with several.

use buildmend_model::{Category, Cause};

use crate::need::{Evidence, Need, Thing};
use crate::observation::Observation;

/// The build then lacks a file of its own, which it goes on to make.
pub(super) fn needs(cause: &Cause, observation: &Observation) -> Vec<Need> {
    let named: Vec<String> = match (cause.category, &cause.subject) {
        (Category::MissingLibrary, Some(name)) => vec![
            name.clone(),
            format!("lib{name}.a"),
            format!("lib{name}.so"),
        ],
        _ if cause.text.contains("No such file")
            || cause.text.contains("No rule to make")
            || cause.text.contains("not found") =>
        {
            let words = cause
                .text
                .split(|c: char| c.is_whitespace() || "'`\"‘’,:".contains(c));
            words
                .filter(|word| word.contains('.') && Some(*word) != cause.file.as_deref())
                .map(Into::into)
                .collect()
        }
        _ => Vec::new(),
    };
    let is_made = |path: &String| {
        observation
            .made
            .iter()
            .any(|name| path.rsplit('/').next() == Some(name))
    };
    Vec::from_iter(
        named
            .iter()
            .any(is_made)
            .then(|| Need::new(Thing::OneJob, Evidence::Diagnosed, cause)),
    )
}

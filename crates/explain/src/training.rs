//! What the `train` example needs from the inside. It is no part of the stable interface.

use std::io::{self, Read};

use crate::baseline::Baseline;
use crate::log::Log;
use crate::rank::{Scene, Weights};
use crate::rules::{Role, Strength};
use crate::{Explainer, Explanation, judge, read};

/// Each line that the ranker would weigh: its number, and the names of its features.
///
/// `unknown_tools` hides all but the weak causes, as if the log came from tools that have no rules.
pub fn candidates(log: impl Read, unknown_tools: bool) -> io::Result<Vec<(u64, Vec<String>)>> {
    let explainer = Explainer::new();
    let lines = read::read(log, explainer.rules())?;
    let mut marks = explainer.rules().mark(&lines);
    marks
        .findings
        .retain(|hit| !unknown_tools || hit.role() != Role::Cause || hit.rule.spec.strength == Strength::Weak);
    let log = Log::new(&lines, marks);
    let scene = Scene::new(&log);
    let describe = |&index: &usize| {
        let mut names = Vec::new();
        scene.features(index, &mut |group, value| names.push(format!("{group}={value}")));
        (lines[index].number, names)
    };
    Ok(scene.candidates.iter().map(describe).collect())
}

/// Explains a log with other weights than the shipped ones, given in the same form.
pub fn explain_with(weights: &str, log: impl Read) -> io::Result<Explanation> {
    let explainer = Explainer::new();
    let lines = read::read(log, explainer.rules())?;
    Ok(judge::judge(
        &Log::new(&lines, explainer.rules().mark(&lines)),
        None,
        &Weights::parse(weights),
        &Baseline::default(),
    ))
}

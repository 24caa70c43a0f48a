//! Fits the weights: a softmax over each log's lines, which should put its mass on the labelled ones.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;

use crate::Case;

const PRIOR: &str = include_str!("../../data/prior.tsv");
/// A word has a weight only if labelled lines of so many projects hold it, so none is one project's own.
const PROJECTS_FOR_A_WORD: usize = 4;
const ROUNDS: usize = 80;
const STEP: f32 = 0.3;
/// How hard a weight is pulled back to its prior.
const PULL: f32 = 20.0;
/// A word has no prior that is worth holding to.
const PULL_ON_A_WORD: f32 = 3.0;

/// One log: for each line, whether it is labelled and its features' numbers.
struct Example {
    lines: Vec<(bool, Vec<usize>)>,
    importance: f32,
}

/// The weights, in the form that the library reads.
pub(crate) fn fit(cases: &[&Case]) -> String {
    let prior: BTreeMap<&str, f32> = PRIOR
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .filter_map(|(weight, name)| Some((name, weight.parse().ok()?)))
        .collect();
    let names = vocabulary(cases, &prior);
    let examples = examples(cases, &names);
    let start: Vec<f32> = names
        .iter()
        .map(|name| prior.get(name).copied().unwrap_or(0.0))
        .collect();
    let (mut weights, mut squares) = (start.clone(), vec![1.0_f32; names.len()]);
    let pull = |name: &str| {
        if name.starts_with("word=") {
            PULL_ON_A_WORD
        } else {
            PULL
        }
    };
    for _ in 0..ROUNDS {
        let mut gradient: Vec<f32> = (0..names.len())
            .map(|at| pull(names[at]) * (weights[at] - start[at]))
            .collect();
        examples
            .iter()
            .for_each(|example| add_gradient(example, &weights, &mut gradient));
        // AdaGrad.
        for ((weight, square), slope) in weights.iter_mut().zip(&mut squares).zip(gradient) {
            *square += slope * slope;
            *weight -= STEP * slope / square.sqrt();
        }
    }
    let kept = names
        .iter()
        .zip(weights)
        .filter(|(_, weight)| weight.abs() >= 0.02);
    kept.fold(String::new(), |mut text, (name, weight)| {
        let _ = writeln!(text, "{weight:.2}\t{name}");
        text
    })
}

fn vocabulary<'a>(cases: &[&'a Case], prior: &BTreeMap<&'a str, f32>) -> Vec<&'a str> {
    let mut projects: BTreeMap<&str, HashSet<&str>> =
        prior.keys().map(|name| (*name, HashSet::new())).collect();
    for case in cases {
        for (line, features) in case.views.iter().flatten() {
            for name in features {
                let seen_in = projects.entry(name).or_default();
                seen_in.extend(case.lines.contains(line).then_some(case.project.as_str()));
            }
        }
    }
    projects
        .retain(|name, seen_in| !name.starts_with("word=") || seen_in.len() >= PROJECTS_FOR_A_WORD);
    projects.into_keys().collect()
}

fn examples(cases: &[&Case], names: &[&str]) -> Vec<Example> {
    let numbers: HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
    let mut examples = Vec::new();
    for case in cases {
        let line = |(line, features): &(u64, Vec<String>)| {
            (
                case.lines.contains(line),
                features
                    .iter()
                    .filter_map(|name| numbers.get(name.as_str()).copied())
                    .collect(),
            )
        };
        // One project's logs are much alike, so together they count for less than their number.
        let siblings = cases
            .iter()
            .filter(|other| other.project == case.project)
            .count();
        let importance = 1.0 / (siblings as f32).sqrt();
        examples.extend(case.views.iter().map(|view| Example {
            lines: view.iter().map(line).collect(),
            importance,
        }));
    }
    examples.retain(|example| example.lines.iter().any(|(is_labelled, _)| *is_labelled));
    examples
}

fn add_gradient(example: &Example, weights: &[f32], gradient: &mut [f32]) {
    let scores: Vec<f64> = example
        .lines
        .iter()
        .map(|(_, features)| features.iter().map(|&at| f64::from(weights[at])).sum())
        .collect();
    let masses: Vec<f64> = scores.iter().map(|score| score.exp()).collect();
    let all: f64 = masses.iter().sum();
    let labelled: f64 = masses
        .iter()
        .zip(&example.lines)
        .filter(|(_, line)| line.0)
        .map(|(mass, _)| mass)
        .sum();
    for (mass, (is_labelled, features)) in masses.iter().zip(&example.lines) {
        let slope = (mass / all - if *is_labelled { mass / labelled } else { 0.0 }) as f32
            * example.importance;
        features.iter().for_each(|&at| gradient[at] += slope);
    }
}

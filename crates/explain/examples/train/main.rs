//! Trains the ranker, and measures it on projects that it was not trained on.
//!
//! `cargo run --release -p buildmend-explain --example train -- FOLDER… > weights.tsv`
//!
//! Each folder holds `cases.jsonl`: on each line, a `log` beside it and the `lines` that state its failure. The first
//! folder is measured; a log's project is the folder that it lies in. Further folders only add to the training.

mod model;

use std::collections::BTreeSet;
use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use buildmend_explain::training::Sample;
use buildmend_explain::{Cause, Confidence};
use serde::Deserialize;

const FOLDS: usize = 5;
const HEADING: &str = "\
# Written by the `train` example. Trained on LogChunks, by Carolin Brandt, Annibale Panichella, Andy Zaidman and
# Moritz Beller (MSR 2020), on the model-labelled logs in tests/, and on those of benches/self_labelled.py.";

#[derive(Deserialize)]
struct Case {
    log: PathBuf,
    lines: Vec<u64>,
    #[serde(skip)]
    project: String,
    /// The lines to weigh, as the rules see them, and again as if no rule knew its failure.
    #[serde(skip)]
    views: Vec<Vec<(u64, Vec<String>)>>,
}

fn load(folder: &Path) -> Result<Vec<Case>, Box<dyn Error>> {
    let list = folder.join("cases.jsonl");
    let list = fs::read_to_string(&list)
        .map_err(|error| format!("cannot read {}: {error}", list.display()))?;
    let mut cases = Vec::new();
    for row in list.lines() {
        let mut case: Case = serde_json::from_str(row)?;
        case.project = case
            .log
            .iter()
            .next()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        case.log = folder.join(&case.log);
        let sample = Sample::read(File::open(&case.log)?)?;
        case.views = vec![sample.candidates(&[]), sample.candidates(&case.lines)];
        cases.extend((!case.lines.is_empty()).then_some(case));
    }
    Ok(cases)
}

#[derive(Default)]
struct Score {
    logs: usize,
    first: usize,
    top_three: usize,
    /// Right and all, for low, medium and high confidence.
    by_confidence: [(usize, usize); 3],
}

impl Score {
    fn add(&mut self, case: &Case, causes: &[Cause]) {
        let right_in = |count: usize| {
            usize::from(
                causes
                    .iter()
                    .take(count)
                    .any(|cause| case.lines.contains(&cause.line)),
            )
        };
        self.logs += 1;
        self.first += right_in(1);
        self.top_three += right_in(3);
        let tally = &mut self.by_confidence[causes
            .first()
            .map_or(Confidence::Low, |cause| cause.confidence)
            as usize];
        *tally = (tally.0 + right_in(1), tally.1 + 1);
    }
}

/// For each fold of projects, trains on the others and tests on it.
fn measure(
    title: &str,
    folds: &[Vec<&str>],
    cases: &[Case],
    extra: &[Case],
) -> Result<(), Box<dyn Error>> {
    let (mut with_rules, mut without) = (Score::default(), Score::default());
    for fold in folds {
        let (tested, others): (Vec<&Case>, Vec<&Case>) = cases
            .iter()
            .partition(|case| fold.contains(&case.project.as_str()));
        let weights = model::fit(&others.into_iter().chain(extra).collect::<Vec<_>>());
        for case in tested {
            let sample = Sample::read(File::open(&case.log)?)?;
            with_rules.add(case, &sample.explain(&weights, &[]).causes);
            without.add(case, &sample.explain(&weights, &case.lines).causes);
        }
    }
    eprintln!("{title}:{with_rules}\n  with the rules for each log's failure hidden:{without}");
    Ok(())
}

impl fmt::Display for Score {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [low, medium, high] = self.by_confidence;
        let all = [
            ("first line", (self.first, self.logs)),
            ("first three", (self.top_three, self.logs)),
        ];
        for (name, (right, of)) in
            all.into_iter()
                .chain([("high", high), ("medium", medium), ("low", low)])
        {
            write!(
                out,
                "  {name} {right}/{of} = {:.1}%",
                100.0 * right as f64 / of.max(1) as f64
            )?;
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut folders = env::args_os().skip(1).map(PathBuf::from);
    let cases = load(
        &folders
            .next()
            .ok_or("name a folder that holds cases.jsonl")?,
    )?;
    let extra: Vec<Case> = folders
        .map(|folder| load(&folder))
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .flatten()
        .collect();
    let projects: BTreeSet<&str> = cases.iter().map(|case| case.project.as_str()).collect();
    let every = |step: usize, first: usize| -> Vec<&str> {
        projects.iter().copied().skip(first).step_by(step).collect()
    };

    let folds: Vec<_> = (0..FOLDS).map(|fold| every(FOLDS, fold)).collect();
    measure("across projects", &folds, &cases, &extra)?;
    // No rule was written from the logs of every fourth project, in order of name.
    measure("projects set aside", &[every(4, 3)], &cases, &extra)?;

    print!(
        "{HEADING}\n{}",
        model::fit(&cases.iter().chain(&extra).collect::<Vec<_>>())
    );
    Ok(())
}

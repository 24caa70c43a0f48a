//! An experiment's page, and its table of trials.

use std::io::Write;

use crate::data_script::write_data;
use buildmend_format::write_json;
use buildmend_model::text::listed;
use buildmend_model::{Experiment, Result, State, Trial, Verdict};
use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;

use super::Site;
use crate::findings::{MOST_REPAIRS, findings};
use crate::html::printable;

const MOST_FINDINGS: usize = 100;
const SET_APART: usize = 5;
const FIRST_ROWS: usize = 100;
const TESTS_IN_A_ROW: usize = 5;

/// A trial in the table: its position if it has a page, then its verdict, source, root, message, signature, what
/// else it can be found by, and a remark below its message.
/// It is a list with no names, since there may be a million.
#[derive(Serialize)]
struct Row(
    Option<u64>,
    Verdict,
    String,
    String,
    String,
    String,
    String,
    String,
);

impl Site<'_> {
    pub(crate) fn experiment_page(self, experiment: &Experiment) -> Result<String> {
        let store = self.store;
        let (state, counts) = (store.state(experiment)?, store.counts(experiment)?);
        let findings = findings(store, experiment)?;
        let first_rows = |verdicts, count| {
            self.rows(experiment, verdicts)
                .take(count)
                .collect::<Result<Vec<_>>>()
        };
        let running = if self.live && state == State::Running {
            self.running()
        } else {
            Vec::new()
        };
        let page = context! {
            experiment => Serde(experiment),
            state => state.name(),
            notes => store.notes(experiment)?,
            every_verdict => Serde(Verdict::ALL),
            counts => Serde(&counts),
            has_comparisons => counts.keys().any(|verdict| verdict.is_a_comparison()),
            findings => Serde(&findings[..findings.len().min(MOST_FINDINGS)]),
            finding_count => findings.len(),
            flaky => Serde(first_rows(&[Verdict::Flaky], SET_APART)?),
            inconclusive => Serde(first_rows(&[Verdict::Inconclusive], SET_APART)?),
            rows => Serde(first_rows(&Verdict::ALL, FIRST_ROWS)?),
            rows_at_a_time => FIRST_ROWS,
            repairs => Serde(store.common_repairs(experiment, MOST_REPAIRS)?),
            running => Serde(running),
            with_passes => self.with_passes,
        };
        self.render("experiment.html", page)
    }

    pub(crate) fn write_results(self, experiment: &Experiment, out: &mut dyn Write) -> Result<()> {
        Ok(write_json(
            out,
            "experiment",
            &self.store.results(experiment)?,
        )?)
    }

    pub(crate) fn write_rows(self, experiment: &Experiment, out: &mut dyn Write) -> Result<()> {
        write_data(out, self.rows(experiment, &Verdict::ALL))
    }

    fn rows(
        self,
        experiment: &Experiment,
        verdicts: &[Verdict],
    ) -> impl Iterator<Item = Result<Row>> {
        let trials = verdicts
            .iter()
            .flat_map(move |&verdict| self.store.each_trial(experiment, verdict));
        trials.map(move |found| found.map(|(position, trial)| self.row(position, &trial)))
    }

    fn row(self, position: u64, trial: &Trial) -> Row {
        let text = |text: Option<&String>| {
            text.map(|text| printable(text).into_owned())
                .unwrap_or_default()
        };
        let cause = trial.cause.as_ref();
        let message = cause.map(|cause| &cause.text).or(trial.reason.as_ref());
        let mut remarks = Vec::new();
        if !trial.failed_tests.is_empty() {
            let names = listed(&trial.failed_tests, TESTS_IN_A_ROW);
            remarks.push(format!("fails {names}"));
        }
        remarks.extend(trial.repairs_in_words());
        let mut keywords = trial.failed_tests.clone();
        if let Some(cause) = cause {
            keywords.extend(cause.subject.clone());
            keywords.extend(trial.reason.clone());
        }
        Row(
            self.has_page(trial).then_some(position),
            trial.verdict,
            text(Some(&trial.source)),
            text(trial.root.as_ref()),
            text(message),
            text(cause.map(|cause| &cause.signature)),
            text(Some(&keywords.join(" "))),
            text(Some(&remarks.join(" · "))),
        )
    }
}

//! An experiment as `experiment show --json` and `results.json` give it.

use buildmend_model::text::{counted, one_line};
use buildmend_model::{Base, Counts, Experiment, Finding, Mode, Result, State, Verdict};
use serde::ser::{Error as _, SerializeSeq};
use serde::{Serialize, Serializer};

use crate::Store;
use crate::database::unsigned;
use crate::experiments::NUMBER;

#[derive(Serialize)]
pub struct Results<'s> {
    #[serde(flatten)]
    pub experiment: &'s Experiment,
    pub state: State,
    pub counts: Counts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The regressions, grouped.
    pub findings: Vec<Finding>,
    trials: Trials<'s>,
}

impl Store {
    /// What a reader must know to take an experiment's counts aright.
    pub fn notes(&self, experiment: &Experiment) -> Result<Vec<String>> {
        let (config, mut notes) = (&experiment.config, Vec::new());
        if config.method.regressions_only {
            notes.push(
                "Where the new side passes as it is, the old side was not built, so a project that it fixes may go uncounted."
                    .into(),
            );
        }
        // `instr` passes over other trials much faster than parsing them would.
        let having = |text: &str| {
            format!(
                "FROM trials WHERE experiment = {NUMBER} AND verdict IS NOT NULL AND instr(trial, '{text}')"
            )
        };
        if config.options.mode == Some(Mode::Test) {
            let query = format!(
                "SELECT count(*) {} AND verdict = 'same-pass'",
                having("no test ran")
            );
            let count = self
                .rows(&query, [&experiment.id], |row| unsigned(row, 0))?
                .pop()
                .filter(|&count| count > 0);
            notes.extend(
                count.map(|count| {
                    format!("No test ran in {} that passed.", counted(count, "project"))
                }),
            );
        }
        let query = format!(
            "SELECT count(*) {} AND verdict = 'same-pass'",
            having("only with a workaround")
        );
        if let Some(count @ 1..) = self
            .rows(&query, [&experiment.id], |row| unsigned(row, 0))?
            .pop()
        {
            notes.push(format!(
                "{} passed only with a workaround, which hides errors.",
                counted(count, "project")
            ));
        }
        if let Some(Base::Debian(suite)) = &config.options.base {
            let query = format!(
                "SELECT DISTINCT json_extract(trial, '$.base_revision') {}",
                having("\"base_revision\":")
            );
            let revisions: Vec<String> = self.rows(&query, [&experiment.id], |row| row.get(0))?;
            if revisions.len() > 1 {
                let revisions = one_line(&revisions.join(", "), 300);
                notes.push(format!(
                    "Its trials stood on different revisions of debian:{suite}: {revisions}."
                ));
            }
        }
        Ok(notes)
    }

    pub fn results<'s>(&'s self, experiment: &'s Experiment) -> Result<Results<'s>> {
        Ok(Results {
            experiment,
            state: self.state(experiment)?,
            counts: self.counts(experiment)?,
            notes: self.notes(experiment)?,
            findings: self.findings(experiment, Verdict::Regressed)?,
            trials: Trials(self, experiment),
        })
    }
}

/// Read a page at a time as they are written out, so that memory does not grow with the experiment.
struct Trials<'s>(&'s Store, &'s Experiment);

impl Serialize for Trials<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let (mut list, mut start) = (serializer.serialize_seq(None)?, 0);
        loop {
            let page = self
                .0
                .trials(self.1, start, 1000)
                .map_err(S::Error::custom)?;
            let Some((last, _)) = page.last() else {
                return list.end();
            };
            start = last + 1;
            page.iter()
                .try_for_each(|(_, trial)| list.serialize_element(trial))?;
        }
    }
}

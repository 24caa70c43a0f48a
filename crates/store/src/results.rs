//! An experiment as `experiment show --json` and `results.json` give it.

use buildmend_model::{Counts, Experiment, Finding, Result, State, Verdict};
use serde::ser::{Error as _, SerializeSeq};
use serde::{Serialize, Serializer};

use crate::Store;

#[derive(Serialize)]
pub struct Results<'s> {
    #[serde(flatten)]
    pub experiment: &'s Experiment,
    pub state: State,
    pub counts: Counts,
    /// The regressions, grouped.
    pub findings: Vec<Finding>,
    trials: Trials<'s>,
}

impl Store {
    pub fn results<'s>(&'s self, experiment: &'s Experiment) -> Result<Results<'s>> {
        Ok(Results {
            experiment,
            state: self.state(experiment)?,
            counts: self.counts(experiment)?,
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
            let page = self.0.trials(self.1, start, 1000).map_err(S::Error::custom)?;
            let Some((last, _)) = page.last() else { return list.end() };
            start = last + 1;
            page.iter().try_for_each(|(_, trial)| list.serialize_element(trial))?;
        }
    }
}

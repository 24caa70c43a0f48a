//! A search as it went on a real project: its raw evidence, to be searched again with no build and no registry.

use std::rc::Rc;

use buildmend_facts::{Observation, ProjectFacts};
use buildmend_model::{Attribution, Stop};
use serde::{Deserialize, Serialize};

use crate::chances::Kind;
use crate::configuration::Configuration;
use crate::lookups::Answers;

#[derive(Debug, Serialize, Deserialize)]
pub struct Recording {
    /// Those of its first plan.
    pub facts: Rc<ProjectFacts>,
    pub rounds: Vec<RecordedRound>,
    /// Why it stopped, and whose fault that was. None if it passed.
    pub ending: Option<(Stop, Attribution)>,
    pub(crate) answers: Answers,
    /// The chances are counted from these.
    pub(crate) tries: Vec<Try>,
    /// What each probe took, as a share of the round before it.
    pub(crate) probes: Vec<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RecordedRound {
    pub configuration: Configuration,
    /// Where its plan or its toolchains are not the first.
    pub facts: Option<Rc<ProjectFacts>>,
    /// None if it passed.
    pub observation: Option<Rc<Observation>>,
    /// Whether its paths are from a second run, for which the search asked.
    pub was_traced_again: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Try {
    #[serde(flatten)]
    pub(crate) kind: Kind,
    pub(crate) helped: bool,
    pub(crate) bytes: u64,
}

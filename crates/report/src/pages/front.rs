//! The server's front page: what the store holds.

use buildmend_model::{BuildRecord, Cause, Counts, Experiment, Outcome, Result, State};
use jiff::Timestamp;
use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

use super::Site;

const LATEST_BUILDS: u32 = 20;

/// A build, as a list shows it.
#[derive(Serialize)]
pub(crate) struct BuildSummary {
    id: String,
    source: String,
    outcome: Outcome,
    started: Timestamp,
    rounds: usize,
    /// Why it failed.
    headline: Option<String>,
}

impl BuildSummary {
    fn of(build: &BuildRecord) -> Self {
        Self {
            id: build.id.clone(),
            source: build.source.clone(),
            outcome: build.outcome,
            started: build.started,
            rounds: build.rounds.len(),
            headline: build.causes().first().map(Cause::headline),
        }
    }
}

/// How far an experiment has come.
#[derive(Serialize)]
pub(crate) struct Progress {
    #[serde(flatten)]
    experiment: Experiment,
    state: State,
    counts: Counts,
}

#[derive(Serialize)]
pub(crate) struct Overview {
    experiments: Vec<Progress>,
    running: Vec<BuildSummary>,
    /// The latest that are not running.
    builds: Vec<BuildSummary>,
}

impl Site<'_> {
    pub(crate) fn progress(self, experiment: Experiment) -> Result<Progress> {
        Ok(Progress { state: self.store.state(&experiment)?, counts: self.store.counts(&experiment)?, experiment })
    }

    pub(crate) fn running(self) -> Vec<BuildSummary> {
        self.store.running_builds().iter().map(BuildSummary::of).collect()
    }

    pub(crate) fn overview(self) -> Result<Overview> {
        let experiments = self.store.experiments()?.into_iter().map(|experiment| self.progress(experiment));
        let running = self.running();
        let mut builds = self.store.latest_builds(LATEST_BUILDS)?;
        builds.retain(|build| running.iter().all(|other| other.id != build.id));
        Ok(Overview {
            experiments: experiments.collect::<Result<_>>()?,
            running,
            builds: builds.iter().map(BuildSummary::of).collect(),
        })
    }

    pub(crate) fn front_page(self) -> Result<String> {
        self.render("front.html", Value::from(Serde(self.overview()?)))
    }
}

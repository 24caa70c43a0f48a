//! The server's front page: what the store holds.

use buildmend_model::text::listed;
use buildmend_model::{BuildRecord, Cause, Counts, Experiment, Outcome, Result, State};
use jiff::Timestamp;
use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

use super::{Site, bisection};

const LATEST_BUILDS: u32 = 20;
const MOST_BUILDS: u32 = 2500;
const MOST_FIXES: usize = 4;

/// A build, as a list shows it.
#[derive(Serialize)]
pub(crate) struct BuildSummary {
    id: String,
    source: String,
    project: String,
    outcome: Outcome,
    started: Timestamp,
    rounds: usize,
    /// Why it failed, what repaired it, or what its bisection found.
    headline: Option<String>,
}

impl BuildSummary {
    fn of(build: &BuildRecord) -> Self {
        Self {
            id: build.id.clone(),
            source: build.source.clone(),
            project: build.project.to_string(),
            outcome: build.outcome,
            started: build.started,
            rounds: build.rounds.len(),
            headline: headline(build),
        }
    }
}

fn headline(build: &BuildRecord) -> Option<String> {
    if let Some(found) = &build.bisection {
        return Some(bisection::headline(found));
    }
    if build.outcome == Outcome::Passed && !build.fixes.is_empty() {
        let fixes = Vec::from_iter(build.fixes.iter().map(ToString::to_string));
        return Some(format!("repaired with {}", listed(&fixes, MOST_FIXES)));
    }
    build.causes().first().map(Cause::summary)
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
    /// How many to ask for next, if there are more.
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<u32>,
}

impl Site<'_> {
    pub(crate) fn progress(self, experiment: Experiment) -> Result<Progress> {
        Ok(Progress {
            state: self.store.state(&experiment)?,
            counts: self.store.counts(&experiment)?,
            experiment,
        })
    }

    pub(crate) fn running(self) -> Vec<BuildSummary> {
        self.store
            .running_builds()
            .iter()
            .map(BuildSummary::of)
            .collect()
    }

    pub(crate) fn overview(self, count: Option<u32>) -> Result<Overview> {
        let experiments = self
            .store
            .experiments()?
            .into_iter()
            .map(|experiment| self.progress(experiment));
        let running = self.running();
        let count = count.unwrap_or(LATEST_BUILDS).clamp(1, MOST_BUILDS);
        let mut builds = self.store.latest_builds(count + 1)?;
        let more = (builds.len() > count as usize && count < MOST_BUILDS).then_some(count * 5);
        builds.truncate(count as usize);
        builds.retain(|build| running.iter().all(|other| other.id != build.id));
        Ok(Overview {
            experiments: experiments.collect::<Result<_>>()?,
            running,
            more,
            builds: builds.iter().map(BuildSummary::of).collect(),
        })
    }

    pub(crate) fn front_page(self, count: Option<u32>) -> Result<String> {
        self.render("front.html", Value::from(Serde(self.overview(count)?)))
    }
}

//! What an experiment is to do.

use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{BuildOptions, Fix, Repair, Request, Side};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    /// Random, so that it differs from a deleted one of the same name.
    pub id: String,
    pub name: String,
    pub created: Timestamp,
    #[serde(rename = "design")]
    pub config: ExperimentConfig,
    /// How many trials it has, finished or not.
    pub total: u64,
}

/// Every option that can change a verdict. Each field is named after its flag.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ExperimentConfig {
    pub from: Side,
    pub to: Side,
    pub cap_lints: Option<String>,
    #[serde(flatten)]
    pub options: BuildOptions,
    #[serde(flatten)]
    pub method: Method,
    /// The folder that relative paths among its projects start from, where there are any.
    pub projects_folder: Option<Utf8PathBuf>,
}

/// How a trial goes about its two sides.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Method {
    pub repair: Option<Repair>,
    pub regressions_only: bool,
    /// Whether to build with no compile cache, and reuse no earlier build.
    pub no_cache: bool,
    /// The crates whose build scripts and macros may have run beside a shared dependency.
    pub trust: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Running,
    /// Its submitter has left, and a farm has the trials that are not collected yet.
    OnFarm,
    /// Trials are left, and nothing is at work on them.
    Stopped,
    Cancelled,
    Finished,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::OnFarm => "on-farm",
            Self::Stopped => "stopped",
            Self::Cancelled => "cancelled",
            Self::Finished => "finished",
        }
    }
}

/// One project of an experiment.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// As its list wrote it.
    pub source: String,
    pub overrides: Overrides,
}

/// What one project gets in place of the experiment's options.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Overrides {
    pub skip: bool,
    pub skip_tests: bool,
    pub memory: Option<u64>,
    pub disk: Option<u64>,
    pub timeout: Option<f64>,
    pub silence: Option<f64>,
    pub processes: Option<usize>,
    pub jobs: Option<usize>,
    pub command: Option<String>,
    pub subdirectory: Option<Utf8PathBuf>,
    pub add_package: Vec<Fix>,
}

/// A trial that has no verdict yet.
#[derive(Debug, Clone, PartialEq)]
pub struct Pending {
    /// Its place in the experiment, from 0.
    pub position: u64,
    pub entry: Entry,
    /// How many verdicts `experiment retry` has taken back.
    pub retries: u32,
}

/// All that it takes to run one trial, here or on another machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Its experiment's id.
    #[serde(default)]
    pub experiment: String,
    pub position: u64,
    pub retries: u32,
    /// As its list wrote it.
    pub source: String,
    pub from: Request,
    pub to: Request,
    pub method: Method,
}

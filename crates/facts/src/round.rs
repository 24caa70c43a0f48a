//! The evidence that a failed round leaves.

use std::collections::BTreeMap;

use buildmend_model::{Cause, Cuda, Limit, PhaseKind, PhaseName, Shortfall, Stage};
use buildmend_provision::SystemFile;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Observation {
    pub passed: Vec<PhaseName>,
    pub failed: FailedPhase,
    #[serde(flatten)]
    pub output: Output,
    /// `config.log` or its kin, if the configure step failed.
    pub side_log: String,
    /// How many objects, libraries, programs and crates its compilers made.
    pub built: u64,
    /// How many sources it began to compile.
    pub started: u64,
    /// The names of the files that a parallel `make` has left in the source.
    pub made: Vec<String>,
    /// The names of the packages that it had beside the base's.
    pub packages: Vec<String>,
    /// That of each toolchain and build requirement, and of the C library, by the component's id.
    #[serde(default)]
    pub versions: BTreeMap<String, String>,
    pub cuda: Option<Cuda>,
    pub has_nvcc: bool,
    /// Whether a part of its CUDA is from conda-forge.
    pub has_cuda_packages: bool,
    pub jobs: usize,
    pub seconds: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FailedPhase {
    pub name: PhaseName,
    /// A fetch has the network, and none of repair's packages.
    pub is_a_fetch: bool,
    pub limit: Option<Limit>,
    pub shortfall: Option<Shortfall>,
    /// Whether a system call that the sandbox refused may be why it failed.
    pub was_hindered: bool,
}

/// What a round, or a part of one that was run by itself, printed and looked for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Output {
    pub log: String,
    /// The likeliest cause first.
    pub symptoms: Vec<Symptom>,
    /// The paths of the system that it asked for, the last first, each with whether it was there. None if not traced.
    pub paths: Option<Vec<(Utf8PathBuf, bool)>>,
}

/// A cause in the log, with what the build's files and its trace say of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Symptom {
    pub cause: Cause,
    /// The compile or link that failed with it, if that can be run again by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Command>,
    /// Why the file that it calls missing is the project's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_file: Option<String>,
    /// What the base lacks to run a script that it calls missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interpreter: Option<SystemFile>,
    /// The dependency in whose code it is, if the build fetched that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dependency: Option<String>,
    /// What wrote the file that it is in, as `Cython 0.29.21`, if the source came with that file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generator: Option<String>,
}

/// A failed compile or link of the latest round.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// The file that it failed to make. No other command of the round has it.
    pub output: Utf8PathBuf,
    pub compiles: bool,
    pub is_cxx: bool,
    /// Whether it has `-m32`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_for_32_bits: bool,
    /// Its `-I` directories outside the project.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include_folders: Vec<Utf8PathBuf>,
}

/// Files of the project that a failed command has read.
#[derive(Debug, Clone, Serialize)]
pub enum Reading {
    /// This source or header, as the compiler printed it, and what is compiled along with it.
    Compile(String),
    AllCode,
    /// Its build files, and any script that this message names.
    BuildFiles(String),
}

impl From<Cause> for Symptom {
    fn from(cause: Cause) -> Self {
        Self {
            cause,
            command: None,
            own_file: None,
            interpreter: None,
            dependency: None,
            generator: None,
        }
    }
}

impl Symptom {
    pub fn is_in_shipped_cython(&self) -> bool {
        self.generator
            .as_ref()
            .is_some_and(|name| name.starts_with("Cython"))
    }
}

impl Observation {
    /// Whether it failed in that stage of the project itself.
    pub fn failed_in(&self, stage: Stage) -> bool {
        self.failed.name.is(stage)
    }

    /// A fetch gets none of repair's packages, and a test can say anything.
    pub fn failed_in_building(&self) -> bool {
        !self.failed.is_a_fetch && self.failed.name.kind() != PhaseKind::Test
    }

    pub fn has_built_nothing(&self) -> bool {
        self.failed.shortfall == Some(Shortfall::NothingBuilt)
    }

    pub fn has_package(&self, name: &str) -> bool {
        self.packages.iter().any(|package| package == name)
    }
}

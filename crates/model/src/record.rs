//! What happened in a build. The names of these fields are a promise: add to them, and rename nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Attribution, Bisection, Category, Cause, Cuda, Download, FeatureOff, Fix, Limit, Package,
    PhaseKind, PhaseName, Plan, Request, ResolvedEnv, Shortfall, Used, Work, text,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BuildRecord {
    pub id: String,
    /// The source as the user wrote it.
    pub source: String,
    pub outcome: Outcome,
    pub rounds: Vec<Round>,
    /// The packages that repair added, with their dependencies.
    pub packages: Vec<Package>,
    /// The variables that repair set.
    pub env: BTreeMap<String, String>,
    /// The versions that repair held.
    pub pins: Vec<Fix>,
    /// The fixes in force in the round that decided the outcome.
    pub fixes: Vec<Fix>,
    /// The rounds after a pass that each leave something out: a guess, or with `--minimize` any fix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub minimize_rounds: Vec<Round>,
    /// That of the round that decided the outcome.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
    /// What the round that decided the outcome switched off for want of something.
    #[serde(default)]
    pub features_off: Vec<FeatureOff>,
    /// What that round downloaded.
    #[serde(default)]
    pub downloads: Vec<Download>,
    /// Why it failed for good.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stop>,
    /// Whose fault that is, where repair was on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Attribution>,
    /// What repair wanted to try and could not, and what the user might do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Of a failed build: the fixes that each got it further.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub helped: Vec<Fix>,
    /// Of a failed build: what it says that it lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needed: Vec<String>,
    /// Of a failed build: a command that there is reason to think gets it further.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// Fixes that were in force when it passed, and that it can do without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<Fix>,
    pub project: Project,
    pub request: Request,
    /// With the targets that the last round came to make.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plan: Plan,
    /// The environment of the round that decided the outcome.
    #[serde(rename = "setup")]
    pub resolved_env: ResolvedEnv,
    /// None in a record from before there were two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxKind>,
    pub lockfiles: Vec<Lockfile>,
    pub started: Timestamp,
    pub seconds: f64,
    /// The build that this one replays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<String>,
    /// The bisection whose first bad release this build confirmed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bisection: Option<Bisection>,
}

impl BuildRecord {
    /// The one that decided its outcome, with its number.
    pub fn last_round(&self) -> Option<(usize, &Round)> {
        Some((self.rounds.len(), self.rounds.last()?))
    }

    /// Why it failed; none if it passed.
    pub fn causes(&self) -> &[Cause] {
        self.last_round().map_or(&[], |(_, round)| &round.causes)
    }

    /// Those of repair and then those of `--minimize`, as they are numbered.
    pub fn all_rounds(&self) -> impl Iterator<Item = &Round> {
        self.rounds.iter().chain(&self.minimize_rounds)
    }

    /// Why a failed build was not repaired, as a sentence.
    pub fn why_stopped(&self) -> String {
        let dependency = self.fault.as_ref().and_then(|fault| fault.package.as_ref());
        if let (Some(Stop::NoFixKnown | Stop::NoProgress), Some(name)) = (self.stopped, dependency)
        {
            return format!(
                "The fault is in its dependency {name}, and buildmend knows no fix for it."
            );
        }
        let why = match self.stopped {
            Some(Stop::RepairOff) if self.request.is_of_an_experiment() => "Repair was off.",
            Some(Stop::RepairOff) if self.replay_of.is_some() => {
                "A replay repairs nothing; `buildmend build` does."
            }
            Some(Stop::RepairOff) => "Repair was off.",
            Some(Stop::OwnCode) => "The fault is in its own code, which no package can mend.",
            Some(Stop::TooNew) => {
                let what = self
                    .fault
                    .as_ref()
                    .map_or("something has changed", |fault| &fault.evidence);
                return format!("A tool or library is too new for this code: {what}.");
            }
            Some(Stop::NoGpu) => {
                "It compiled and linked, but running it needs a GPU, which the sandbox does not have."
            }
            Some(Stop::NoProgress) => "No fix that buildmend knows of got it any further.",
            Some(Stop::MaxRounds) => "Repair had more to try: raise --max-rounds.",
            Some(Stop::NoTests) => {
                "It builds, but no test ran. To build it without tests, use --mode build."
            }
            Some(Stop::NothingBuilt) => "It has code to compile, and its build made nothing of it.",
            Some(Stop::FeatureOff) => "It builds only without a feature that was asked for.",
            Some(Stop::Download) => {
                "It tried to download something. Builds have no network, and buildmend did not fetch that for it."
            }
            Some(Stop::Limit) => {
                "A limit ended it, which says nothing of its code. Raise that limit, or free what it lacked."
            }
            Some(Stop::LeftOut) => {
                "It needs a file of its own that git ignores, and that the build therefore did not get."
            }
            Some(Stop::Sandbox) => {
                "The sandbox refused a system call that it made, so its code may not be at fault."
            }
            Some(Stop::NoFixKnown) | None => "buildmend knows no fix for this.",
        };
        why.into()
    }

    /// Its build system, and how much was compiled and tested. None for a record that does not say.
    pub fn work_in_words(&self) -> Option<String> {
        Some(self.work.as_ref()?.in_words(self.project.system))
    }

    /// None for a toolkit that the base merely happens to have.
    pub fn cuda(&self) -> Option<&Cuda> {
        let has_compiled = self
            .work
            .as_ref()
            .is_some_and(|work| work.used.contains(&Used::Cuda));
        self.resolved_env
            .cuda
            .as_ref()
            .filter(|cuda| cuda.own_root.is_none() || has_compiled)
    }

    pub fn short_id(&self) -> &str {
        text::short_id(&self.id)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxKind {
    Bubblewrap,
    Landlock,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passed,
    Failed,
    /// Still running, or cut off before its last round.
    Unfinished,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unfinished => "unfinished",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    RepairOff,
    /// The project's own code does not compile, or fails its tests.
    OwnCode,
    /// Something that repair may not or cannot change is too new for the code.
    TooNew,
    /// It builds, and running it needs a GPU.
    NoGpu,
    NoFixKnown,
    /// Every fix for what is left has been tried.
    NoProgress,
    MaxRounds,
    NoTests,
    NothingBuilt,
    /// A feature that was asked for stayed off.
    FeatureOff,
    /// A download was not allowed, failed, or has changed.
    Download,
    Limit,
    /// It lacks a file of its own, which git ignores.
    LeftOut,
    /// The sandbox refused a system call of the phase that failed.
    Sandbox,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub outcome: Outcome,
    /// Their lines count from the start of this round's log.
    pub causes: Vec<Cause>,
    /// What repair chose in answer to these causes.
    pub fixes: Vec<Fix>,
    pub phases: Vec<Phase>,
    /// Earlier fixes that repair took out again after this round.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<Fix>,
    /// Whether it got less far than an earlier round, so that repair went back to that one's fixes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undone: bool,
    /// In a round of `--minimize`, the fix that was left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub without: Option<Fix>,
    /// The packages that a pin, a recipe or repair had added by this round.
    pub packages: Vec<Package>,
    /// With that of the earlier rounds whose files it kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
    /// Every variable that its sealed phases had in common.
    pub env: BTreeMap<String, String>,
    /// The SHA-256 of its log.
    pub log: String,
}

impl Round {
    pub fn seconds(&self) -> f64 {
        self.phases.iter().map(|phase| phase.seconds).sum()
    }

    pub fn failed_phase(&self) -> Option<&Phase> {
        self.phases
            .iter()
            .find(|phase| phase.outcome == PhaseOutcome::Failed)
    }

    /// Whether a call that the sandbox refused may be why it failed. None explains a compiler's error, or a missing file.
    pub fn is_hindered_by_the_sandbox(&self) -> bool {
        use Category::{CompileError, MissingHeader, MissingLibrary, MissingPackage, MissingTool};
        let is_explained = |cause: &Cause| {
            matches!(
                cause.category,
                CompileError | MissingHeader | MissingLibrary | MissingPackage | MissingTool
            )
        };
        let has_refusals = self
            .failed_phase()
            .is_some_and(|phase| !phase.refused_calls.is_empty());
        has_refusals && !self.causes.first().is_some_and(is_explained)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Phase {
    pub name: PhaseName,
    pub outcome: PhaseOutcome,
    pub seconds: f64,
    pub command: Vec<String>,
    pub cpu_seconds: f64,
    /// Bytes: the most that its processes held at once, sampled up to ten times a second.
    pub peak_memory: u64,
    /// Whether the network was on, as it is only while dependencies are fetched.
    pub network: bool,
    /// The line of the round's log at which its output starts.
    pub first_line: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The limit that stopped it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<Shortfall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache: Option<CacheUse>,
    /// The system calls that Landlock's sandbox refused it, and that bubblewrap would have allowed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub refused_calls: BTreeSet<String>,
}

impl Phase {
    pub fn kind(&self) -> PhaseKind {
        self.name.kind()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PhaseOutcome {
    Passed,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CacheUse {
    pub hits: u64,
    pub misses: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub system: BuildSystem,
    /// The hash of its archive, or of its folder's files.
    pub sha256: String,
    /// The value of `SOURCE_DATE_EPOCH`: the time of its commit, or of its newest file.
    pub epoch: i64,
}

impl Project {
    /// Its name, without what a file's or an environment's name may not hold.
    pub fn label(&self) -> String {
        self.name
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c))
            .take(40)
            .collect()
    }
}

impl fmt::Display for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.version
            .iter()
            .try_for_each(|version| write!(f, " {version}"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum BuildSystem {
    Cargo,
    Python,
    Cmake,
    Meson,
    Autotools,
    Make,
    Qmake,
    Scons,
    Waf,
    Imake,
    Makemaker,
    Extension,
    Script,
    Sources,
    DebianRules,
    #[value(skip)]
    Command,
}

impl BuildSystem {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cargo => "cargo",
            Self::Python => "python",
            Self::Cmake => "cmake",
            Self::Meson => "meson",
            Self::Autotools => "autotools",
            Self::Make => "make",
            Self::Qmake => "qmake",
            Self::Scons => "scons",
            Self::Waf => "waf",
            Self::Imake => "imake",
            Self::Makemaker => "makemaker",
            Self::Extension => "extension",
            Self::Script => "script",
            Self::Sources => "sources",
            Self::DebianRules => "debian-rules",
            Self::Command => "command",
        }
    }

    /// Whether it fetches the dependencies of its language before it builds.
    pub fn has_a_registry(self) -> bool {
        matches!(self, Self::Cargo | Self::Python)
    }
}

/// The exact dependencies that a fetch settled on. The text is kept beside the record, under its hash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lockfile {
    pub name: String,
    /// Whether the project brought it.
    pub own: bool,
    pub sha256: String,
}

//! All that repair knows of a project before any round. It is plain data, read once for each plan.

use std::collections::BTreeMap;

use buildmend_model::{BuildSystem, Fix, Origin, PlanChange, Platform, Target};
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::declared::Requirements;
use crate::instructions::Instructions;
use crate::script::Script;
use crate::strictness::Strictness;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProjectFacts {
    pub name: String,
    pub system: BuildSystem,
    pub platform: Platform,
    /// The other machine that the user's options have it built for.
    #[serde(default)]
    pub target: Option<Target>,
    pub source: SourceKind,
    /// That of its commit, or of its newest file.
    pub year: i16,
    /// The day of its last change, as `2021-07-30`. None for code that is recent, or still being worked on.
    #[serde(default)]
    pub written: Option<String>,
    pub requirements: Requirements,
    /// The packages that its README and its CI install.
    pub listed: Vec<String>,
    pub script: Script,
    /// The names of the scripts in its directory that could get a build ready.
    #[serde(default)]
    pub own_scripts: Vec<String>,
    /// What turns on the features that were asked for.
    pub switches: Vec<Fix>,
    /// Those that would change one of its steps.
    pub plan_changes: Vec<PlanChange>,
    /// None where the user has said how it is built.
    pub other_plans: Vec<OtherPlan>,
    /// The base, the build system and the toolchains. A remembered fix holds only where these are the same.
    pub memory_scope: String,
    pub user: UserChoices,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SourceKind {
    Folder,
    Git,
    Archive,
    /// A crate or an sdist, which has compiled for somebody. Its dependencies were all out by this day.
    Release {
        day: String,
    },
}

impl SourceKind {
    /// Whether somebody has packed it, so that it is no tree that is being worked on.
    pub fn is_packed(&self) -> bool {
        matches!(self, Self::Archive | Self::Release { .. })
    }

    pub fn is_a_release(&self) -> bool {
        matches!(self, Self::Release { .. })
    }
}

/// Another way to build the project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OtherPlan {
    pub system: BuildSystem,
    /// Its directory, if that is below the project's.
    pub below: Option<Utf8PathBuf>,
    /// How many sources it has to compile to count as a build of the project.
    pub fewest_sources: u64,
    /// Whether the first plan has no rule to compile anything, and so leaves the code to this one.
    pub is_the_only_one: bool,
    /// Its directory and its commands, where those do not follow from the first plan's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Instructions>,
    /// Whether it is the first plan with other options.
    #[serde(default)]
    pub has_the_same_files: bool,
}

/// What the user has settled. Repair overrides none of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UserChoices {
    /// Their packages, variables and pins.
    pub given: Vec<Fix>,
    /// The names of their variables that no record keeps.
    pub secrets: Vec<String>,
    pub strictness: Strictness,
    /// The registries whose versions repair may choose, since no lockfile does.
    pub can_pin: Vec<Origin>,
    pub chose_rust: bool,
    pub chose_a_compiler: bool,
    pub has_a_python: bool,
    /// Whether the whole build may move to another compiler.
    pub allows_another_compiler: bool,
    pub allows_another_python: bool,
    pub allows_another_base: bool,
    pub allows_any_workaround: bool,
    pub allows_patches: bool,
    /// For each package of their Python that the wheel has to work with, the lowest version that it may have.
    pub lowest_versions: BTreeMap<String, String>,
    /// Whether they have said where things are, so that only a round can show what is missing.
    pub gave_places: bool,
    /// Whether each round is their own command in their own folder, which is run again only with something supplied.
    pub runs_in_place: bool,
    pub wants_cuda: bool,
    pub cuda_archs: Vec<String>,
}

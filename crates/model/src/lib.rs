//! Requests, records, fixes and events, as plain types with no I/O. Internal to buildmend.

pub mod amounts;
mod bisection;
mod build_lock;
mod build_options;
mod build_store;
mod download;
mod error;
mod event;
mod experiment;
mod farm;
mod fix;
mod image;
mod limits;
pub mod names;
mod next_commands;
mod package;
mod phase_name;
pub mod plan;
mod record;
mod request;
pub mod secrets;
pub mod shell;
mod side;
mod source;
mod target;
pub mod text;
mod toolchain;
pub mod transcript;
mod trial;
mod warnings;
mod work;

pub use bisection::{Bisection, BisectionStep, Range, StepResult, Varying};
pub use build_lock::BuildLock;
pub use build_options::{BuildOptions, Repair};
pub use build_store::BuildStore;
pub use buildmend_explain::{
    Attribution, Category, Cause, Confidence, Ecosystem, Whose, mask_secrets,
};
pub use download::{AllowedHost, Download};
pub use error::{Condition, Error, Problem, Result};
pub use event::{Event, Reporter};
pub use experiment::{
    Entry, Experiment, ExperimentConfig, Method, Overrides, Pending, State, Task,
};
pub use farm::{FarmStatus, Machine, QueueStatus, RunningTrial, WorkerState, WorkerStatus};
pub use fix::{Action, Fix, FlagVariable, PackageSpec, Patch, PlanChange, Variable};
pub use image::ImageReference;
pub use limits::{Limit, Limits, Overrun};
pub use package::{Cuda, Layer, Origin, Package, Platform, ResolvedEnv};
pub use phase_name::{PhaseKind, PhaseName, Stage};
pub use plan::{Plan, Step};
pub use record::{
    BuildRecord, BuildSystem, CacheUse, Lockfile, Outcome, Phase, PhaseOutcome, Project, Round,
    SandboxKind, Stop,
};
pub use request::{CargoOptions, Expectations, Hook, Mode, Request};
pub use secrets::Secrets;
pub use side::{FlaggedToolchain, Replacement, Side, SidePatch};
pub use source::{Source, is_archive_name};
pub use target::Target;
pub use toolchain::{Base, Tool, Toolchain};
pub use trial::{Blame, Counts, Finding, Trial, Verdict};
pub use work::{FeatureOff, Shortfall, Used, Work};

/// Implements `Serialize` and `Deserialize` through `Display` and `FromStr`, so that stored text is checked like typed text.
macro_rules! stored_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(
                &self,
                serializer: S,
            ) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(
                deserializer: D,
            ) -> std::result::Result<Self, D::Error> {
                String::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use stored_as_text;

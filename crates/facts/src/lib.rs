//! What a project's files, and its configure step, say that it needs. Internal to buildmend.
//!
//! `build` collects these facts and `repair` reasons from them, so that neither depends on the other.

pub mod checks;
pub mod declared;
mod edit;
mod feature;
pub mod install_lists;
pub mod instructions;
pub mod optional;
mod project;
mod round;
mod script;
mod strictness;

pub use edit::{Edit, Place};
pub use feature::{Feature, well_known};
pub use project::{OtherPlan, ProjectFacts, SourceKind, UserChoices};
pub use round::{Command, FailedPhase, Observation, Output, Reading, Symptom};
pub use script::{Script, is_an_offline_switch};
pub use strictness::Strictness;

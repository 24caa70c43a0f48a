//! Chooses fixes: from what a round showed to what the next one changes. Internal to buildmend.
//!
//! Detectors read needs from an [`Observation`], providers make offers for them, and the search picks among those.

mod advice;
mod catalog;
mod constraint;
mod declared;
mod detect;
mod install_lists;
mod interpreters;
mod memory;
mod need;
mod observation;
mod provide;
mod recording;
mod repairer;
mod search;
mod strictness;
mod unused;
mod up_front;
mod variables;
pub mod workarounds;

pub use advice::Advice;
pub use detect::DOWNLOAD_RULE;
pub use memory::ProjectMemory;
pub use observation::Observation;
pub use repairer::{Next, Repairer};
pub use strictness::wants_warnings_as_errors;
pub use up_front::{declared_fixes, fixes_for_features};

//! Chooses what each round changes. Internal to buildmend.
//!
//! Each fault of a round is attributed, detectors read its needs, providers make offers for those, and the [`Search`]
//! picks among the offers. Nothing here does I/O: what it cannot know, it asks a [`World`].

mod attribution;
mod catalog;
mod chances;
mod configuration;
mod constraint;
mod context;
mod detect;
mod fault;
mod lookups;
pub mod memory;
mod need;
mod progress;
mod provide;
mod recording;
mod search;
mod time;
mod up_front;
mod variables;
pub mod workarounds;

pub use attribution::{DOWNLOAD_RULE, SUBMODULE_RULE};
pub use configuration::{Configuration, Setup};
pub use lookups::{Probed, Quote, World};
pub use need::is_pkg_config;
pub use recording::{RecordedRound, Recording};
pub use search::{Doubts, Ending, Search, Step, WayOut};

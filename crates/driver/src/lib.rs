//! Runs a build round after round, and keeps its record. Internal to buildmend.

mod alternatives;
mod commands;
mod diagnosis;
mod libraries;
mod next_step;
mod notes;
mod options;
mod refusals;
mod repairing;
mod rounds;

pub use commands::{build, replay};
pub use libraries::of_the_side as libraries_of;
pub use options::{Built, Keep, Options};
pub use rounds::{Inherited, Run};

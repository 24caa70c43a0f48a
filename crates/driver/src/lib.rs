//! Runs a build round after round, and keeps its record. Internal to buildmend.

mod alternatives;
mod commands;
mod diagnosis;
mod next_step;
mod repairing;
mod rounds;

pub use commands::{Built, Keep, Options, build, replay};
pub use rounds::{Inherited, Run};

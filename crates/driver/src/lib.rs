//! Runs a build round after round, and keeps its record. Internal to buildmend.

mod diagnosis;
mod next_step;
mod repairing;
mod rounds;
mod verbs;

pub use rounds::{Beginning, Run};
pub use verbs::{Built, Keep, Options, build, replay};

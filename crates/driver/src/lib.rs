//! Runs a build round after round, and keeps its record. Internal to buildmend.

mod advice;
mod command_line;
mod commands;
mod diagnosis;
mod first_round;
mod in_place;
mod libraries;
mod next_step;
mod notes;
mod options;
mod refusals;
mod repairing;
mod rounds;
mod run;
mod start;
mod too_new;
mod trimming;
mod unrecorded;
mod unused;
mod world;

pub use commands::{build, plan, replay};
pub use in_place::{InPlace, Verdict, may_be_mended};
pub use libraries::of_the_side as libraries_of;
pub use options::{Built, Keep, Options};
pub use run::Run;
pub use start::Inherited;

//! Turns causes into fixes, round after round, and hands the result over. Internal to buildmend.

mod activation;
mod diagnosis;
mod export;
mod lock;
mod portable;
mod remedy;
mod rounds;
pub mod shell;
mod verbs;

pub use activation::{Activation, Shell};
pub use export::{Format, export};
pub use lock::read_lock;
pub use rounds::{Beginning, Run};
pub use verbs::{Built, Keep, Options, build, replay};

//! Hands a build's fixes over: to a shell, as a script, or as a lock. Internal to buildmend.

mod activation;
mod compiler_names;
mod export;
mod lock;
mod portable;
mod supplied;

pub use activation::{Activation, Shell};
pub use export::{Format, export};
pub use lock::read_lock;

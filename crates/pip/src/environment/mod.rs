//! The user's environment, which changes wholly or not at all.
//!
//! uv never writes to it. It installs into a [`Stage`], whose files [`swap`] then moves into place under a journal.

mod change;
mod conflicts;
mod distribution;
mod layout;
mod record;
mod stage;
mod swap;

pub(crate) use change::Change;
pub use conflicts::Conflict;
pub(crate) use conflicts::conflicts;
pub(crate) use distribution::{Distribution, installed};
pub(crate) use layout::Layout;
pub(crate) use stage::Stage;
pub(crate) use swap::LockedEnvironment;

//! The user's own command, in their own folder, with that project's fixes. Internal to buildmend.
//!
//! The engine prepares the sandbox, and answers a failure. What it prepared is kept, so that most commands start without it.

mod build_caches;
mod git;
mod launch;
mod memory;
mod prepared;
mod project;
mod rounds;
mod sharing;
mod stamp;

pub use memory::remember_a_build;
pub use rounds::{Ended, Invocation, run};
pub use sharing::{Saved, save};

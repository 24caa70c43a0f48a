//! Runs one command sealed and within limits, and says how it ended. Internal to buildmend.

mod bubblewrap;
mod job;
mod log;
mod refusal;
mod run;
mod usage;

pub use bubblewrap::Sandbox;
pub use job::{Ending, Finished, Job, Mount, USER_ID};

//! Runs one command sealed and within limits, and says how it ended and what it ran. Internal to buildmend.

mod bubblewrap;
mod childless;
mod job;
mod log;
mod loopback;
pub mod machine;
mod masking;
mod meter;
mod mount;
mod reaper;
mod refusal;
mod run;
mod trace;
mod usage;

pub use bubblewrap::Sandbox;
pub use childless::forbid_children;
pub use job::{Ending, Finished, Job, USER_ID};
pub use loopback::{Loopback, Neighbour};
pub use mount::{Mount, Resolved};
pub use trace::{Depth, Exec, Observer, TraceEvent};

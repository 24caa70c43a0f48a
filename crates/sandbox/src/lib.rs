//! Runs one command sealed and within limits, and says how it ended and what it ran. Internal to buildmend.

mod attached;
mod bubblewrap;
mod child;
mod gate;
mod job;
mod landlock;
mod log;
mod loopback;
pub mod machine;
mod masking;
mod meter;
mod mount;
mod process;
mod ptrace;
mod run;
mod sandbox;
mod trace;
mod usage;

pub use attached::Attendance;
pub use bubblewrap::Network;
pub use gate::gated;
pub use job::{Ending, Finished, Job, USER_ID};
pub use landlock::Ports;
pub use loopback::{Loopback, Neighbour};
pub use mount::{Mount, Resolved};
pub use sandbox::{KnownSandbox, Sandbox};
pub use trace::{Depth, Exec, Observer, TraceEvent};

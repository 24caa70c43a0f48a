//! Picks the configuration of the next round, from all that have been built so far.

mod ahead;
mod candidates;
mod ending;
mod frontier;
mod node;
mod probes;
mod setups;
mod state;
mod stepping;
mod too_new;

pub use ending::{Doubts, Ending};
pub use state::Search;
pub use stepping::Step;
pub use too_new::WayOut;

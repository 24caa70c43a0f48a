//! Builds many projects under two toolchains, and judges the differences. Internal to buildmend.

mod bisect;
mod capacity;
mod opening;
mod patches;
mod pool;
mod projects;
mod scheduler;
mod tasks;
mod trial;
mod trial_runner;

pub use bisect::{Bisected, bisect};
pub use capacity::Capacity;
pub use opening::open;
pub use pool::conduct;
pub use projects::{Pick, Projects, Selection};
pub use tasks::tasks;
pub use trial_runner::TrialRunner;

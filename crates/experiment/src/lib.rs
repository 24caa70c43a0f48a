//! Builds many projects under two toolchains, and judges the differences. Internal to buildmend.

mod bench;
mod capacity;
mod opening;
pub mod patches;
mod pool;
mod projects;
mod tasks;
mod trial;

pub use bench::Bench;
pub use capacity::Capacity;
pub use opening::open;
pub use pool::conduct;
pub use projects::{Pick, Projects, Selection};
pub use tasks::tasks;

//! pip's `install` and `wheel`, with every build sealed and repaired. Internal to buildmend.
//!
//! uv resolves and unpacks, and can start no program, so it cannot build. Where it would have to, buildmend does.

mod builds;
mod commands;
mod environment;
mod options;
mod outcome;
mod requirement;
mod requirements_file;
mod resolution;
mod target;
mod uv;

pub use builds::BuildSettings;
pub use commands::{Pip, Upgrade};
pub use environment::Conflict;
pub use options::Selection;
pub use outcome::{BuiltWheel, Failed, Outcome};
pub use target::Target;

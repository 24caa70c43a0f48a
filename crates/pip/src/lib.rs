//! pip's and uv's commands, with every build sealed and repaired. Internal to buildmend.
//!
//! uv resolves and unpacks, and can start no program, so it cannot build. Where it would have to, buildmend does.

mod builds;
mod commands;
mod editable;
mod environment;
mod inspection;
mod options;
mod outcome;
mod project_file;
mod provenance;
mod pylock;
mod requirement;
mod requirements_file;
mod resolution;
mod stand_in;
mod sync;
mod target;
mod uv;

pub use builds::BuildSettings;
pub use commands::{Pip, Upgrade};
pub use environment::Conflict;
pub use inspection::{Broken, Inspection, Misfit, Skipped, check};
pub use options::{Indexes, Selection};
pub use outcome::{BuiltWheel, Failed, Mend, Outcome, Way};
pub use sync::{SyncOptions, sync};
pub use target::Target;

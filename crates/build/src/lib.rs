//! Plans a build and runs its phases. Internal to buildmend.

mod activity;
mod age;
mod builder;
mod compile_cache;
mod compilers;
pub mod features;
mod file_trace;
mod live_log;
mod lockfiles;
mod patches;
mod paths;
mod products;
mod project_files;
mod remote_cache;
mod runner;
mod scheduling;
mod side_libraries;
mod snapshot;
mod systems;
mod test_counts;
mod workspace;
mod wrappers;

pub use age::NewFiles;
pub use builder::{Builder, OwnFile, Preparation, Reproduction, Start};
pub use buildmend_downloads::Reason;
pub use live_log::LiveLog;
pub use products::Product;
pub use remote_cache::{RemoteCache, RemoteCacheOptions};
pub use runner::{Attempt, Failure, Refused};
pub use scheduling::{ChooseKeys, Permit, Scheduler, Scheduling};
pub use side_libraries::BuiltLibrary;
pub use snapshot::Snapshot;
pub use systems::{check_imports, wheel};
pub use workspace::{Workspace, new_id};

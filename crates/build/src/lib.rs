//! Fetches a source, plans it and runs its phases. Internal to buildmend.

mod activity;
mod builder;
mod compile_cache;
mod compilers;
mod delivery;
pub mod features;
mod file_trace;
mod libraries;
mod live_log;
mod lockfiles;
mod patches;
mod products;
mod recipe;
mod remote_cache;
mod requests;
mod runner;
mod scheduling;
mod source;
mod systems;
mod test_counts;
mod text;
mod workspace;
mod wrappers;

pub use builder::{Builder, Preparation, Start};
pub use buildmend_downloads::Reason;
pub use delivery::Delivery;
pub use libraries::MissingLibrary;
pub use live_log::LiveLog;
pub use recipe::Recipe;
pub use remote_cache::{RemoteCache, RemoteCacheOptions};
pub use requests::{absolute, make_absolute, request_for};
pub use runner::{Attempt, Failure, Refused};
pub use scheduling::{ChooseKeys, Permit, Scheduler, Scheduling};
pub use source::{Snapshot, packages_in};
pub use text::{parse_toml, read_users_file};
pub use workspace::{Workspace, new_id};

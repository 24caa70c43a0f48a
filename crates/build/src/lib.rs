//! Fetches a source, plans it and runs its phases. Internal to buildmend.

mod builder;
mod compile_cache;
mod libraries;
mod lockfiles;
mod patches;
mod products;
mod recipe;
mod runner;
mod source;
mod systems;
mod text;
mod workspace;

pub use builder::{Builder, Preparation, Start};
pub use libraries::MissingLibrary;
pub use products::Delivery;
pub use recipe::Recipe;
pub use runner::{Attempt, Failure};
pub use text::read_users_file;
pub use workspace::{Workspace, new_id};

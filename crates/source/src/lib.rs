//! From a source as the user wrote it to a request, and to a private copy of the project. Internal to buildmend.

mod archives;
mod cargo_folders;
mod cargo_registry;
mod checkout;
mod debian;
pub mod empty_submodules;
mod folder;
mod git;
mod git_directory;
mod obtain;
mod obtained;
pub mod project_file;
mod pypi;
mod recipe;
mod requests;
mod submodules;
mod tree;
mod unpacking;

pub use cargo_folders::{members, needed_by, packages_in, workspace_root};
pub use cargo_registry::index_path;
pub use folder::is_tracked;
pub use git::Git;
pub use git_directory::GitDirectory;
pub use obtain::obtain;
pub use obtained::{EmptySubmodule, Obtained};
pub use pypi::python_releases;
pub use recipe::Recipe;
pub use requests::{absolute, make_absolute, request_for};
pub use tree::copy_tree;

//! Debian's packages: a minimal base made of them, more of them laid over any base, and the index of their files.

mod alternatives;
mod apt;
mod bootstrap;
mod contents;
mod fakeroot;
mod indexing;
mod installed;
mod overlay;
mod relations;
mod sought;
mod sources;
mod system_file;
mod version;

pub(crate) use apt::Apt;
pub(crate) use bootstrap::bootstrap;
pub use contents::Contents;
pub use installed::Installed;
pub(crate) use overlay::DPKGS_JOURNAL;
pub use sources::{SourceIndex, SourcePackage};
pub use system_file::{Owner, SystemFile};

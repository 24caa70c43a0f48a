//! Rewrites that keep the meaning of old code, as one patch. Internal to buildmend.
//!
//! Each kind of rewrite adds its changes to a [`Draft`], which never writes to the source.

pub mod build_files;
mod code;
mod diff;
mod draft;
pub mod fix_its;
pub mod renames;

pub use diff::apply;
pub use draft::Draft;

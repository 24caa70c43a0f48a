//! This machine's files, archives and programs. Internal to buildmend.

pub mod archive;
pub mod cache;
pub mod files;
pub mod programs;
mod removal;
pub mod text;

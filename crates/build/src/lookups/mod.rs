//! Asks a build's own environment where a name comes from.

pub(crate) mod families;
pub(crate) mod headers;
mod shell;
pub(crate) mod symbols;

pub(crate) use shell::Shell;

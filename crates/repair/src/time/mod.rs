//! Code that time has overtaken: what has moved on, the older releases of that, and patches for the newer one.

pub(crate) mod libraries;
mod overtaken;
pub(crate) mod patches;
pub(crate) mod releases;

pub(crate) use overtaken::Overtaken;

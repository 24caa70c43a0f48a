//! Downloads for a sealed build, and serves it the same bytes again. Internal to buildmend.
//!
//! A build asks a proxy on its own loopback. Of its request only the address is kept: buildmend decides on that, makes a
//! request of its own, and answers from its store.

mod authority;
mod clones;
mod consent;
mod downloads;
mod files;
mod git;
mod http;
mod proxy;
mod refusal;
mod secrets;
mod sending;
mod transfer;
mod upstream;

pub use downloads::{Downloads, Terms};
pub use git::gitlinks;
pub use refusal::{Reason, Refusal};

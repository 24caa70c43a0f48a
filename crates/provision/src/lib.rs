//! Turns bases, toolchains and packages into an environment: mounts and variables. Internal to buildmend.

pub mod archive;
mod base;
pub mod cache;
pub mod cleaning;
mod conda;
mod debian;
mod environment;
pub mod files;
mod foundation;
pub mod gpu;
pub mod health;
mod home;
pub mod host;
mod http;
pub mod identity;
mod image;
pub mod lasting;
pub mod layout;
pub mod owned;
mod provisioner;
pub mod registries;
mod removal;
mod repository;
mod toolchain;
mod vetting;

pub use conda::Spec;
pub use debian::{Contents, Owner, SystemFile};
pub use environment::Environment;
pub use foundation::{Foundation, Needs};
pub use home::{Home, SCRATCH_PREFIX};
pub use http::Http;
pub use provisioner::{Provisioner, Resolution};
pub use toolchain::compilers::{ADAPT as ADAPT_COMPILERS, programs as compiler_programs};
pub use toolchain::cuda::toolkit as cuda_toolkit;
pub use toolchain::{Python, Torch, library_variables};

//! Turns bases, toolchains and packages into an environment: mounts and variables. Internal to buildmend.

mod base;
mod bases;
mod build_env;
pub mod cleaning;
mod conda;
pub mod cuda;
mod debian;
mod environment;
pub mod gpu;
mod home;
pub mod identity;
mod image;
pub mod layout;
pub mod llvm;
mod oci;
pub mod owned;
mod preflight;
mod provisioner;
mod repository;
mod supplies;
mod toolchain;
pub mod user_env;

pub use build_env::{BuildEnv, InstalledPackage, Prerequisites};
pub use conda::Spec;
pub use debian::{Contents, Installed, Owner, SourceIndex, SourcePackage, SystemFile};
pub use environment::Environment;
pub use home::{Home, SCRATCH_PREFIX};
pub use provisioner::{Provisioner, Resolution};
pub use supplies::{Supplies, in_the_table};
pub use toolchain::compilers::{ADAPT as ADAPT_COMPILERS, programs as compiler_programs};
pub use toolchain::rust::version_on_path as rust_on_path;
pub use toolchain::{Python, Torch, holds_the_home, library_variables, may_be_mounted};

//! Finds a Rust toolchain on this machine, or adapts one from conda-forge.

use buildmend_host::{files, programs};
use buildmend_model::{Error, Platform, Result, Toolchain, names};
use camino::{Utf8Path, Utf8PathBuf};

use super::{expose, holds_the_home};

/// conda-forge's Rust asks for a C toolchain of its own, which cannot see the base's libraries. The base's links instead.
pub(crate) const LEAVE_OUT: [&str; 2] = ["gcc_impl_", "sysroot_"];

#[derive(Debug, Clone)]
pub(crate) struct Rust {
    pub(crate) version: String,
}

impl Rust {
    pub(crate) fn is_at_least(&self, minor: u64) -> bool {
        names::version_numbers(&self.version) >= vec![1, minor]
    }
}

pub(crate) fn adapt(prefix: &Utf8Path) -> Result<()> {
    let programs = [
        "cargo",
        "rustc",
        "rustdoc",
        "cargo-clippy",
        "clippy-driver",
        "rustfmt",
    ];
    programs
        .into_iter()
        .try_for_each(|name| expose(prefix, name, name))
}

/// The sysroot of the Rust on `PATH`. A rustup proxy is asked, and never mounted: it would obey a project's toolchain file.
pub(crate) fn on_path() -> Option<Utf8PathBuf> {
    let sysroot = Utf8PathBuf::from(programs::ask(
        programs::find("rustc")?,
        &["--print", "sysroot"],
    )?);
    (sysroot.join("bin/cargo").is_file() && !holds_the_home(&sysroot)).then_some(sysroot)
}

/// The sysroot that a `rustup:` or `path:` toolchain names, if it is a Rust.
pub(crate) fn named(toolchain: &Toolchain, platform: Platform) -> Result<Option<Utf8PathBuf>> {
    match toolchain {
        Toolchain::Path(folder) => {
            Ok(Some(folder.clone()).filter(|folder| folder.join("bin/rustc").is_file()))
        }
        Toolchain::Rustup(name) => {
            let home = std::env::var("RUSTUP_HOME").ok().map(Utf8PathBuf::from);
            let home = home.or_else(|| dirs::home_dir()?.join(".rustup").try_into().ok());
            let toolchains = home.unwrap_or_default().join("toolchains");
            let spellings = [
                name.clone(),
                format!("{name}-{}-unknown-linux-gnu", platform.arch()),
            ];
            let found = spellings
                .iter()
                .find_map(|name| toolchains.join(name).canonicalize_utf8().ok());
            found.map(Some).ok_or_else(|| {
                let installed = files::names_in(&toolchains).join(", ");
                Error::input(
                    format!("rustup has no toolchain `{name}` (installed: {installed})"),
                    format!("run `rustup toolchain install {name}`, or pin one from conda-forge with rust=VERSION"),
                )
            })
        }
        Toolchain::Host | Toolchain::Pin(..) => Ok(None),
    }
}

pub(crate) fn describe(sysroot: &Utf8Path) -> Result<Rust> {
    let answer = programs::ask(sysroot.join("bin/rustc"), &["--version"]);
    let version = answer
        .and_then(|text| Some(text.split(' ').nth(1)?.to_owned()))
        .ok_or_else(|| {
            Error::input(
                format!("{sysroot}/bin/rustc does not run"),
                "fix that toolchain, or pin one with rust=VERSION",
            )
        })?;
    Ok(Rust { version })
}

pub fn version_on_path() -> Option<String> {
    Some(describe(&on_path()?).ok()?.version)
}

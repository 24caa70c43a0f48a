//! Compilers and interpreters: this machine's, the user's own, or pinned from conda-forge.

pub(crate) mod compilers;
pub(crate) mod python;
pub(crate) mod rust;

use buildmend_model::{Fix, Result};
use buildmend_sandbox::Mount;
use camino::Utf8Path;
pub use python::{Python, Torch};
pub(crate) use rust::Rust;

use crate::layout;

/// The variables with which compilers, build tools and the loader find libraries from conda-forge.
pub fn library_variables() -> Vec<Fix> {
    let under = |folder: &str| format!("{}/{folder}", layout::PREFIX);
    vec![
        Fix::env("CPATH", &under("include")),
        Fix::env("LIBRARY_PATH", &under("lib")),
        Fix::env("LD_LIBRARY_PATH", &under("lib")),
        Fix::env(
            "PKG_CONFIG_PATH",
            &[under("lib/pkgconfig"), under("share/pkgconfig")].join(":"),
        ),
        Fix::env("CMAKE_PREFIX_PATH", layout::PREFIX),
    ]
}

/// Whether showing `prefix` to a build would show it the user's home, or their private `~/.local`.
pub fn holds_the_home(prefix: &Utf8Path) -> bool {
    dirs::home_dir().is_some_and(|home| home.starts_with(prefix) || home.join(".local") == prefix)
        || prefix == "/"
}

/// Whether a sandbox may be shown this folder at its own path.
pub fn may_be_mounted(folder: &Utf8Path) -> bool {
    let is_reserved = ["/build", "/buildmend", "/proc", "/dev", "/sys", "/run"]
        .iter()
        .any(|own| folder.starts_with(own));
    folder.is_dir() && !is_reserved && folder != "/tmp" && !holds_the_home(folder)
}

/// A toolchain of this machine at its own path, which its files often name. None where `/usr` already shows it.
pub(crate) fn in_place(prefix: &Utf8Path) -> Option<Mount> {
    (!prefix.starts_with("/usr") && !holds_the_home(prefix))
        .then(|| Mount::read_only(prefix, prefix))
}

/// Offers the program `target` of the prefix's `bin` under `name`, if it is there.
pub(crate) fn expose(prefix: &Utf8Path, name: &str, target: &str) -> Result<()> {
    let link = prefix.join(layout::EXPOSED).join(name);
    fs_err::create_dir_all(prefix.join(layout::EXPOSED))?;
    if prefix.join("bin").join(target).symlink_metadata().is_ok()
        && link.symlink_metadata().is_err()
    {
        fs_err::os::unix::fs::symlink(format!("../bin/{target}"), link)?;
    }
    Ok(())
}

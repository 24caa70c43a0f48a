//! Where packages come from: every default address, and the mirrors, proxies and logins that the user has set instead.
//!
//! Each registry is read from the settings of its own tool. A login reaches buildmend's own requests and the fetch
//! phases, in which no code of a project runs. It is never part of an address that is shown or kept.

mod cargo;
mod conda;
mod debian;
mod git;
mod login;
mod oci;
mod python;
mod registry;
mod uv;

use std::collections::BTreeMap;
use std::env;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use buildmend_host::files;
use buildmend_model::{Error, Result};
use camino::{Utf8Path, Utf8PathBuf};
pub use cargo::cargo_home;
pub use cargo::{CargoConfig, where_crates_come_from};
pub use conda::conda_forge;
pub use debian::{DebianMirror, apt_proxies};
pub use git::GitMirrors;
pub use oci::ImageRegistry;
pub use python::{IndexOptions, PipConfig, index_options_id, use_index_options};
pub use registry::Registry;
pub use registry::Trust;
pub use uv::FIRST_INDEXES;

pub const CONDA_FORGE: &str = "https://conda.anaconda.org/conda-forge";
/// How Cargo names the default registry, behind any mirror.
pub const CARGO_SOURCE: &str = "registry+https://github.com/rust-lang/crates.io-index";
const CARGO_INDEX: &str = "https://index.crates.io/";
const PYTHON_INDEX: &str = "https://pypi.org/simple";
const DEBIAN: &str = "http://deb.debian.org/debian";

/// Like the proxy variables, this holds for the whole process.
static OFFLINE: AtomicBool = AtomicBool::new(false);

/// From here on no registry is asked, and what the caches hold is used however old it is.
pub fn go_offline() {
    OFFLINE.store(true, Ordering::Relaxed);
}

pub fn is_offline() -> bool {
    OFFLINE.load(Ordering::Relaxed)
}

/// Whether the cache entry at `path` may be used without asking its registry again.
pub fn is_fresh(path: &Utf8Path, lifetime: Duration) -> bool {
    files::is_younger_than(path, lifetime) || (is_offline() && path.exists())
}

/// Fails under `--offline`. `what` is the thing that would have to be downloaded.
pub fn need_network(what: &str) -> Result<()> {
    if !is_offline() {
        return Ok(());
    }
    Err(Error::network(
        format!("--offline is on, and this home has not downloaded {what}"),
        "run the same command once without --offline",
    ))
}

/// The caller's proxy settings, for a fetch. They may hold a login, so no record keeps them.
pub fn proxy_variables() -> BTreeMap<String, String> {
    let lower_case = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];
    let names = lower_case
        .into_iter()
        .flat_map(|name| [name.to_owned(), name.to_uppercase()]);
    names
        .filter_map(|name| Some((name.clone(), env::var(name).ok()?)))
        .collect()
}

/// A value, and the variable or the file that gave it.
#[derive(Clone)]
struct Setting {
    text: String,
    origin: String,
}

impl Setting {
    fn new(text: impl Into<String>, origin: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            origin: origin.into(),
        }
    }

    fn by_default(text: &str) -> Self {
        Self::new(text, "the default")
    }

    fn of_variable(name: &str) -> Option<Self> {
        env::var(name)
            .ok()
            .filter(|text| !text.is_empty())
            .map(|text| Self::new(text, name))
    }
}

fn path_from(variable: &str) -> Option<Utf8PathBuf> {
    Setting::of_variable(variable).map(|setting| setting.text.into())
}

fn in_home(path: &str) -> Option<Utf8PathBuf> {
    dirs::home_dir()?.join(path).try_into().ok()
}

fn in_config_folder(path: &str) -> Option<Utf8PathBuf> {
    dirs::config_dir()?.join(path).try_into().ok()
}

/// The text of a tool's settings file; None where there is none that this user can read.
fn read_settings(path: &Utf8Path) -> Option<String> {
    Some(
        String::from_utf8_lossy(&fs_err::read(path).ok()?)
            .trim_start_matches('\u{feff}')
            .into(),
    )
}

fn read_toml(path: &Utf8Path) -> Result<Option<toml::Table>> {
    let Some(text) = read_settings(path) else {
        return Ok(None);
    };
    text.parse().map(Some).map_err(|error: toml::de::Error| {
        let before = text
            .get(..error.span().unwrap_or_default().start)
            .unwrap_or_default();
        unreadable(
            path,
            &format!(
                "line {}: {}",
                before.matches('\n').count() + 1,
                error.message()
            ),
        )
    })
}

/// `why` must not quote the file, which may hold a login.
fn unreadable(path: &Utf8Path, why: &str) -> Error {
    Error::input(
        format!("{path} is not valid: {why}"),
        "correct it; buildmend reads it for your mirrors and proxies",
    )
}

//! Every default address, and the variables that name another.

use std::collections::BTreeMap;
use std::env;

use buildmend_model::{Error, Result};
use url::Url;

pub const CONDA_FORGE: &str = "https://conda.anaconda.org/conda-forge";
pub const CARGO_INDEX: &str = "https://index.crates.io/";

fn address(variables: &[&str], default: &str) -> Result<Url> {
    let set = variables.iter().find_map(|name| Some((*name, env::var(name).ok().filter(|text| !text.is_empty())?)));
    let (name, text) = set.unwrap_or_else(|| ("the default", default.into()));
    Url::parse(&format!("{}/", text.trim_end_matches('/')))
        .map_err(|error| Error::input(format!("{name} is not a URL: {error}"), format!("correct or unset {name}")))
}

pub fn conda_forge() -> Result<Url> {
    address(&["BUILDMEND_CONDA_FORGE"], CONDA_FORGE)
}

pub fn python_index() -> Result<Url> {
    address(&["UV_DEFAULT_INDEX", "PIP_INDEX_URL"], "https://pypi.org/simple")
}

/// The lines of `sources.list` for a Debian base.
pub(crate) fn debian_sources(suite: &str) -> Result<[String; 3]> {
    let mirror = address(&["BUILDMEND_DEBIAN_MIRROR"], "http://deb.debian.org/debian")?;
    let mirror = mirror.as_str().trim_end_matches('/');
    Ok([
        format!("deb {mirror} {suite} main"),
        format!("deb {mirror} {suite}-updates main"),
        format!("deb {mirror}-security {suite}-security main"),
    ])
}

/// The caller's proxy settings, for a fetch. They may hold a login, so no record keeps them.
pub(crate) fn proxy_variables() -> BTreeMap<String, String> {
    let lower_case = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];
    let names = lower_case.into_iter().flat_map(|name| [name.to_owned(), name.to_uppercase()]);
    names.filter_map(|name| Some((name.clone(), env::var(name).ok()?))).collect()
}

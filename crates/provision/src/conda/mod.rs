//! conda-forge, through rattler.

mod install;
mod solve;

use std::fmt;
use std::sync::OnceLock;

use buildmend_model::{Platform, Reporter, Result};
use buildmend_network::{Http, registries};
use rattler_conda_types::{MatchSpec, ParseStrictness};
use rattler_repodata_gateway::Gateway;

use crate::Home;

const REGISTRY: &str = "conda-forge";

/// A package's name, and the versions that will do (empty for any).
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Spec {
    pub name: String,
    pub versions: String,
}

impl Spec {
    pub fn new(name: impl Into<String>, versions: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            versions: versions.into(),
        }
    }

    pub fn allows(&self, version: &str) -> bool {
        let spec = MatchSpec::from_str(&self.to_string(), ParseStrictness::Lenient);
        spec.ok()
            .zip(version.parse().ok())
            .is_some_and(|(spec, version)| spec.version.is_none_or(|all| all.matches(&version)))
    }
}

/// As conda writes it. A bare version stands for all that start with it, so `12.4` allows 12.4.127.
impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_bare = self
            .versions
            .starts_with(|c: char| c.is_ascii_digit() || c == '*');
        write!(
            f,
            "{}{}{}",
            self.name,
            if is_bare { "=" } else { "" },
            self.versions
        )
    }
}

pub(crate) struct Conda {
    home: Home,
    reporter: Reporter,
    platform: Platform,
    // Both are slow to start, and a warm build needs neither.
    gateway: OnceLock<Gateway>,
    http: OnceLock<Http>,
}

impl Conda {
    pub(crate) fn new(home: Home, reporter: Reporter, platform: Platform) -> Self {
        Self {
            home,
            reporter,
            platform,
            gateway: OnceLock::new(),
            http: OnceLock::new(),
        }
    }

    fn http(&self) -> Result<&Http> {
        match self.http.get() {
            Some(http) => Ok(http),
            None => Http::new(registries::conda_forge()?, &self.reporter)
                .map(|http| self.http.get_or_init(|| http)),
        }
    }
}

#[cfg(test)]
#[test]
fn a_spec_may_name_a_build_in_each_of_condas_ways() {
    use buildmend_model::{Fix, Origin};
    for text in [
        "a=*=*cpu*",
        "a * *cpu*",
        "a=1.2=*cpu*",
        "conda-forge::a >=1.2 *cpu*",
        "a 1.* *cpu*",
    ] {
        let fix = Fix::package_from_spec(Origin::CondaForge, text);
        let package = fix.as_package().unwrap();
        let spec = Spec::new(&package.name, &package.versions);
        let parsed = MatchSpec::from_str(&spec.to_string(), ParseStrictness::Lenient).unwrap();
        assert!(
            fix.is_well_formed() && spec.allows("1.2") && parsed.build.unwrap().matches("h1_cpu_0"),
            "{text}"
        );
    }
}

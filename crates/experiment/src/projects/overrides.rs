//! A file that says what single projects get in place of an experiment's options.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;

use buildmend_build::{parse_toml, read_users_file};
use buildmend_model::{Overrides, Result, amounts};
use camino::Utf8Path;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// By source, with or without its version.
#[derive(Debug, Default, Deserialize)]
pub(super) struct File(BTreeMap<String, Written>);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Written {
    skip: bool,
    skip_tests: bool,
    #[serde(deserialize_with = "size")]
    memory: Option<u64>,
    #[serde(deserialize_with = "seconds")]
    timeout: Option<f64>,
    #[serde(deserialize_with = "seconds")]
    silence: Option<f64>,
    processes: Option<NonZeroUsize>,
    jobs: Option<NonZeroUsize>,
}

fn size<'de, D: Deserializer<'de>>(text: D) -> std::result::Result<Option<u64>, D::Error> {
    amounts::size(&String::deserialize(text)?).map(Some).map_err(D::Error::custom)
}

fn seconds<'de, D: Deserializer<'de>>(text: D) -> std::result::Result<Option<f64>, D::Error> {
    amounts::seconds(&String::deserialize(text)?).map(Some).map_err(D::Error::custom)
}

impl File {
    pub(super) fn read(path: &Utf8Path) -> Result<Self> {
        let Self(written) = parse_toml(path.as_str(), &read_users_file(path)?)?;
        Ok(Self(written.into_iter().map(|(source, each)| (plain(&source).into(), each)).collect()))
    }

    pub(super) fn of(&self, source: &str) -> Overrides {
        let Some(written) = names_of(source).iter().find_map(|name| self.0.get(*name)) else {
            return Overrides::default();
        };
        let &Written { skip, skip_tests, memory, timeout, silence, processes, jobs } = written;
        let (processes, jobs) = (processes.map(Into::into), jobs.map(Into::into));
        Overrides { skip, skip_tests, memory, timeout, silence, processes, jobs }
    }

    /// One file may serve many lists, so these are told and not refused.
    pub(super) fn unused(&self, sources: &[String]) -> Vec<String> {
        let listed: HashSet<&str> = sources.iter().flat_map(|source| names_of(source)).collect();
        let unused = self.0.keys().filter(|name| !listed.contains(name.as_str()));
        unused.take(10).map(|name| format!("the overrides name `{name}`, which is not among the projects")).collect()
    }
}

fn plain(source: &str) -> &str {
    source.trim().trim_start_matches("./").trim_end_matches('/')
}

/// The source itself, and the source without its version or its revision.
fn names_of(source: &str) -> [&str; 2] {
    let separator = [("crate:", "@"), ("pypi:", "==")].into_iter().find(|(start, _)| source.starts_with(start));
    let unversioned = source.split(separator.map_or("#", |(_, separator)| separator)).next();
    [source, unversioned.unwrap_or(source)].map(plain)
}

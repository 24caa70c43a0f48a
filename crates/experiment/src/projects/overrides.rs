//! A file that says what single projects get in place of an experiment's options.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;

use buildmend_host::text::{parse_toml, read_users_file};
use buildmend_model::{Fix, Overrides, Result, amounts};
use camino::{Utf8Path, Utf8PathBuf};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::spelt_plainly;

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
    #[serde(deserialize_with = "size")]
    disk: Option<u64>,
    #[serde(deserialize_with = "seconds")]
    timeout: Option<f64>,
    #[serde(deserialize_with = "seconds")]
    silence: Option<f64>,
    processes: Option<NonZeroUsize>,
    jobs: Option<NonZeroUsize>,
    command: Option<String>,
    subdirectory: Option<Utf8PathBuf>,
    #[serde(deserialize_with = "packages")]
    add_package: Vec<Fix>,
}

fn packages<'de, D: Deserializer<'de>>(value: D) -> std::result::Result<Vec<Fix>, D::Error> {
    #[derive(Deserialize)]
    #[serde(
        untagged,
        expecting = "add-package is ORIGIN:SPEC in quotes, or a list of those"
    )]
    enum Specs {
        One(String),
        Several(Vec<String>),
    }
    let specs = match Specs::deserialize(value)? {
        Specs::One(spec) => vec![spec],
        Specs::Several(specs) => specs,
    };
    specs
        .iter()
        .map(|spec| Fix::parse_package(spec).map_err(D::Error::custom))
        .collect()
}

fn size<'de, D: Deserializer<'de>>(value: D) -> std::result::Result<Option<u64>, D::Error> {
    amounts::size(&as_typed(value)?)
        .map(Some)
        .map_err(D::Error::custom)
}

fn seconds<'de, D: Deserializer<'de>>(value: D) -> std::result::Result<Option<f64>, D::Error> {
    amounts::seconds(&as_typed(value)?)
        .map(Some)
        .map_err(D::Error::custom)
}

/// A string or a number, as it would stand on the command line.
fn as_typed<'de, D: Deserializer<'de>>(value: D) -> std::result::Result<String, D::Error> {
    Value::deserialize(value)
        .map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
}

impl File {
    pub(super) fn read(path: &Utf8Path) -> Result<Self> {
        let Self(written) = parse_toml(path.as_str(), &read_users_file(path)?)?;
        Ok(Self(
            written
                .into_iter()
                .map(|(source, each)| (spelt_plainly(&source), each))
                .collect(),
        ))
    }

    pub(super) fn of(&self, source: &str) -> Overrides {
        let Some(written) = names_of(source).iter().find_map(|name| self.0.get(name)) else {
            return Overrides::default();
        };
        let &Written {
            skip,
            skip_tests,
            memory,
            disk,
            timeout,
            silence,
            processes,
            jobs,
            ..
        } = written;
        let (command, subdirectory, add_package) = (
            written.command.clone(),
            written.subdirectory.clone(),
            written.add_package.clone(),
        );
        let (processes, jobs) = (processes.map(Into::into), jobs.map(Into::into));
        Overrides {
            skip,
            skip_tests,
            memory,
            disk,
            timeout,
            silence,
            processes,
            jobs,
            command,
            subdirectory,
            add_package,
        }
    }

    /// One file may serve many lists, so these are told and not refused.
    pub(super) fn unused(&self, sources: &[String]) -> Vec<String> {
        let listed: HashSet<String> = sources.iter().flat_map(|source| names_of(source)).collect();
        let unused = self.0.keys().filter(|name| !listed.contains(*name));
        unused
            .take(10)
            .map(|name| format!("the overrides name `{name}`, which is not among the projects"))
            .collect()
    }
}

/// The source itself, and the source without its version or its revision.
fn names_of(source: &str) -> [String; 2] {
    let separator = [("crate:", "@"), ("pypi:", "==")]
        .into_iter()
        .find(|(start, _)| source.starts_with(start));
    let unversioned = source
        .split(separator.map_or("#", |(_, separator)| separator))
        .next();
    [source, unversioned.unwrap_or(source)].map(spelt_plainly)
}

//! The versions that a project has locked, which are the ones that its tests run with.

use std::collections::{BTreeMap, BTreeSet};

use buildmend_host::files;
use buildmend_model::names;
use buildmend_model::names::normalised_name;
use camino::Utf8Path;
use pep508_rs::pep440_rs::Version;
use toml::{Table, Value};

use super::forms::name_of;
use crate::systems::Folder;

/// Each kind of lock, with the command that brings it up to date. The first that is there counts.
const KINDS: [(&str, &str); 4] = [
    ("uv.lock", "uv lock"),
    ("poetry.lock", "poetry lock"),
    ("pdm.lock", "pdm lock"),
    ("pylock.toml", "pip lock"),
];

#[derive(Debug)]
pub(super) struct ProjectLock {
    pub(super) file: &'static str,
    pub(super) command: &'static str,
    /// A package has several releases where platforms or Pythons differ.
    packages: BTreeMap<String, Vec<Release>>,
}

#[derive(Debug)]
struct Release {
    /// None for one that comes from a folder, a repository or an address.
    version: Option<Version>,
    marker: Option<String>,
}

impl ProjectLock {
    /// That of the project `name`, or of the workspace that it is a member of. The error is a sentence.
    pub(super) fn find(folder: &Folder, name: &str) -> Result<Option<Self>, String> {
        for place in folder.subdirectory.ancestors() {
            for (file, command) in KINDS {
                let Some(text) = files::read_contained(&folder.root, place.join(file)) else {
                    continue;
                };
                let packages = parse(&text)
                    .map_err(|why| format!("{file} cannot be read: {why}; run `{command}`"))?;
                if place == folder.subdirectory || packages.contains_key(name) {
                    let mut lock = Self {
                        file,
                        command,
                        packages,
                    };
                    lock.packages.remove(name);
                    return Ok(Some(lock));
                }
            }
        }
        Ok(None)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.packages.contains_key(name)
    }

    /// Its version, if it has only one.
    pub(super) fn version_of(&self, name: &str) -> Option<String> {
        match self.packages.get(name)?.as_slice() {
            [only] => only.version.as_ref().map(ToString::to_string),
            _ => None,
        }
    }

    /// Lines for uv that hold each package to the lock, but for those that are `chosen` otherwise.
    pub(super) fn constraints(&self, chosen: &BTreeSet<String>) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, releases) in self
            .packages
            .iter()
            .filter(|(name, _)| !chosen.contains(*name))
        {
            let markers: BTreeSet<&String> = releases
                .iter()
                .filter_map(|release| release.marker.as_ref())
                .collect();
            let versions = releases
                .iter()
                .filter_map(|release| release.version.as_ref());
            if releases.len() > 1 && markers.len() == releases.len() {
                for Release { version, marker } in releases {
                    let (Some(version), Some(marker)) = (version, marker) else {
                        continue;
                    };
                    lines.push(format!("{name}=={version} ; {marker}"));
                }
            } else if let (Some(oldest), Some(newest)) = (versions.clone().min(), versions.max()) {
                lines.push(if oldest == newest {
                    format!("{name}=={newest}")
                } else {
                    format!("{name}>={oldest},<={newest}")
                });
            }
        }
        // What is left out here is caught once it is installed.
        lines.retain(|line| name_of(line).is_some());
        lines
    }

    /// How a package that is installed differs from the lock, if it does.
    pub(super) fn difference(&self, name: &str, installed: &str) -> Option<String> {
        let releases = self.packages.get(name)?;
        let versions: Vec<&Version> = releases
            .iter()
            .filter_map(|release| release.version.as_ref())
            .collect();
        if installed
            .parse::<Version>()
            .is_ok_and(|installed| versions.contains(&&installed))
        {
            return None;
        }
        if versions.is_empty() {
            return Some(format!(
                "{name} {installed} from an index, where {} has a folder or an address",
                self.file
            ));
        }
        let locked: Vec<String> = versions.iter().map(ToString::to_string).collect();
        Some(format!(
            "{name} {installed}, where {} has {}",
            self.file,
            locked.join(" or ")
        ))
    }
}

fn parse(text: &str) -> Result<BTreeMap<String, Vec<Release>>, String> {
    let lock: Table = text
        .parse()
        .map_err(|error: toml::de::Error| error.message().to_owned())?;
    let entries = lock
        .get("package")
        .or(lock.get("packages"))
        .and_then(Value::as_array);
    let mut packages: BTreeMap<String, Vec<Release>> = BTreeMap::new();
    for entry in entries.into_iter().flatten() {
        let name = entry
            .get("name")
            .and_then(Value::as_str)
            .filter(|name| names::is_package(name));
        let name = normalised_name(name.ok_or("a package has no name")?);
        let mut version = None;
        if is_from_an_index(entry) {
            let text = entry
                .get("version")
                .and_then(Value::as_str)
                .unwrap_or_default();
            version = Some(text.parse().map_err(|_| format!("{name} has no version"))?);
        }
        packages.entry(name).or_default().push(Release {
            version,
            marker: marker_of(entry),
        });
    }
    Ok(packages)
}

fn is_from_an_index(entry: &Value) -> bool {
    match entry.get("source") {
        // uv's, and Poetry's.
        Some(source) => {
            source.get("registry").is_some()
                || source.get("type").and_then(Value::as_str) == Some("legacy")
        }
        // PDM's, and those of PEP 751.
        None => ["git", "path", "url", "vcs", "directory", "archive"]
            .iter()
            .all(|key| entry.get(key).is_none()),
    }
}

fn marker_of(entry: &Value) -> Option<String> {
    match ["resolution-markers", "markers", "marker"]
        .iter()
        .find_map(|key| entry.get(key))?
    {
        Value::String(marker) => Some(marker.clone()),
        Value::Array(all) => {
            let each: Vec<String> = all
                .iter()
                .filter_map(Value::as_str)
                .map(|marker| format!("({marker})"))
                .collect();
            Some(each.join(" or "))
        }
        _ => None,
    }
}

/// The version of each package in `folder`, which is a venv or a folder of modules.
pub(super) fn installed_in(folder: &Utf8Path) -> BTreeMap<String, String> {
    let libraries = files::names_in(&folder.join("lib"));
    let sites = libraries
        .iter()
        .map(|python| folder.join("lib").join(python).join("site-packages"));
    let mut installed = BTreeMap::new();
    for entry in sites
        .chain([folder.to_owned()])
        .flat_map(|site| files::names_in(&site))
    {
        if let Some((name, version)) = entry
            .strip_suffix(".dist-info")
            .and_then(|stem| stem.split_once('-'))
        {
            installed.insert(normalised_name(name), version.into());
        }
    }
    installed
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn lock(text: &str) -> ProjectLock {
        ProjectLock {
            file: "uv.lock",
            command: "uv lock",
            packages: parse(text).unwrap(),
        }
    }

    #[test]
    fn each_python_gets_its_own_release_and_a_repository_is_no_index() {
        let lock = lock(
            r#"package = [
                { name = "A_b", version = "1.0", source.registry = "x", resolution-markers = ["python_version < '3.10'"] },
                { name = "a-b", version = "2.0", source.registry = "x", resolution-markers = ["python_version >= '3.10'"] },
                { name = "c", version = "3", source.git = "x" },
                { name = "d", version = "4" },
            ]"#,
        );
        assert_eq!(
            lock.constraints(&BTreeSet::new()),
            [
                "a-b==1.0 ; (python_version < '3.10')",
                "a-b==2.0 ; (python_version >= '3.10')",
                "d==4"
            ]
        );
        assert_eq!(lock.difference("a-b", "2.0.0"), None);
        assert_eq!(
            lock.difference("a-b", "1.5").unwrap(),
            "a-b 1.5, where uv.lock has 1.0 or 2.0"
        );
        assert!(lock.difference("c", "3").is_some());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_lock_gives_uv_an_option_or_a_second_line(marker in r"(os_name == 'a'| or |\n|-r x|--hash|\$\{A\}|\)){0,4}") {
            let entry = |version, marker: &str| format!("{{ name = 'a', version = '{version}', marker = {marker:?} }}");
            let lock = lock(&format!("packages = [{}, {}]", entry(1, &marker), entry(2, "os_name == 'b'")));
            for line in lock.constraints(&BTreeSet::new()) {
                prop_assert!(line.starts_with("a==") && !line.contains(['\n', '$', '-']), "{line}");
            }
        }
    }
}

//! Debian's index of source packages, which the base's apt fetches and checks.

use std::collections::HashMap;
use std::time::Duration;

use buildmend_host::files::{self, Lock};
use buildmend_model::{Base, Error, Event, Result, names};
use buildmend_network::registries::{self, DebianMirror};
use camino::Utf8PathBuf;

use super::apt::{REGISTRY, complaints};
use super::{Apt, relations, version};
use crate::Provisioner;
use crate::bases;

const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const ARCHITECTURE: &str = if cfg!(target_arch = "x86_64") {
    "amd64"
} else {
    "arm64"
};

/// One suite's.
pub struct SourceIndex(String);

/// Its paragraph of the index.
#[derive(Clone, Copy)]
pub struct SourcePackage<'i>(&'i str);

impl SourceIndex {
    pub fn of(provisioner: &Provisioner, base: &Base) -> Result<Self> {
        let mut root = bases::open(provisioner, base)?;
        let suite = [
            ("debian 11", "bullseye"),
            ("debian 12", "bookworm"),
            ("debian 13", "trixie"),
        ]
        .into_iter()
        .find(|(name, _)| *name == root.distribution());
        let unfit = || {
            Error::input(
                "Debian's sources need a base of Debian 11, 12 or 13",
                "add --base debian:bookworm",
            )
        };
        let (_, suite) = suite.ok_or_else(unfit)?;
        // Only the sources below are read, and into a state of their own.
        (root.suite, root.id) = (None, format!("sources-{suite}"));
        let apt = Apt::of(provisioner, &root).ok_or_else(unfit)?;
        let lists = apt.state.join("lists");
        fs_err::create_dir_all(lists.join("partial"))?;
        let _lock = Lock::take(&apt.state.join("lock"), &provisioner.reporter)?;
        let list = || -> Option<Utf8PathBuf> {
            Some(
                lists.join(
                    files::names_in(&lists)
                        .into_iter()
                        .find(|name| name.ends_with("_Sources"))?,
                ),
            )
        };
        if list().is_none() || !registries::is_fresh(&apt.state.join("updated"), WEEK) {
            registries::need_network("Debian's index of sources")?;
            provisioner
                .reporter
                .send(Event::Working("reading Debian's index of sources"));
            let own = DebianMirror::read()?.private_sources_of_sources(suite, &apt.state)?;
            let name = own.path().file_name().unwrap_or_default().display();
            let settings = format!(
                "Dir::Etc::SourceList \"/apt/{name}\"; Dir::Etc::SourceParts \"-\"; Dir::Cache::pkgcache \"\"; Dir::Cache::srcpkgcache \"\";\n"
            );
            let finished = apt.apt_get(&settings, &["update".into()], Some("/".into()))?;
            list().ok_or_else(|| Error::unreachable(REGISTRY, &complaints(&finished)))?;
            files::write_whole(&apt.state.join("updated"), "")?;
        }
        Ok(Self(
            String::from_utf8_lossy(&fs_err::read(list().unwrap_or_default())?).into_owned(),
        ))
    }

    /// The newest version of each, but for those that are kept only since others were built with them.
    pub fn packages(&self) -> impl Iterator<Item = SourcePackage<'_>> {
        let mut newest: Vec<SourcePackage<'_>> = Vec::new();
        let mut places = HashMap::new();
        for package in self.0.split("\n\n").map(SourcePackage) {
            if !names::is_package(package.name()) || package.is_extra() {
                continue;
            }
            let place = *places.entry(package.name()).or_insert(newest.len());
            match newest.get_mut(place) {
                None => newest.push(package),
                Some(known) if version::compare(package.version(), known.version()).is_gt() => {
                    *known = package
                }
                Some(_) => {}
            }
        }
        newest.into_iter()
    }

    /// In its newest version.
    pub fn find(&self, name: &str) -> Option<SourcePackage<'_>> {
        let current = self
            .versions_of(name)
            .into_iter()
            .filter(|package| !package.is_extra());
        current.max_by(|one, other| version::compare(one.version(), other.version()))
    }

    pub fn find_exactly(&self, name: &str, version: &str) -> Option<SourcePackage<'_>> {
        self.versions_of(name)
            .into_iter()
            .find(|package| package.version() == version)
    }

    fn versions_of(&self, name: &str) -> Vec<SourcePackage<'_>> {
        let start = format!("Package: {name}\n");
        let places = memchr::memmem::find_iter(self.0.as_bytes(), &start)
            .filter(|at| *at == 0 || self.0.as_bytes()[at - 1] == b'\n');
        places
            .filter_map(|at| self.0[at..].split("\n\n").next())
            .map(SourcePackage)
            .collect()
    }
}

impl<'i> SourcePackage<'i> {
    /// With the lines that go on from it.
    fn field(self, name: &str) -> &'i str {
        let mut rest = self.0;
        while !rest.is_empty() {
            let mut end = rest.find('\n').unwrap_or(rest.len());
            while rest[end..].starts_with("\n ") {
                end += 1 + rest[end + 1..].find('\n').unwrap_or(rest.len() - end - 1);
            }
            if let Some(value) = rest[..end]
                .strip_prefix(name)
                .and_then(|rest| rest.strip_prefix(':'))
            {
                return value.trim();
            }
            rest = rest.get(end + 1..).unwrap_or_default();
        }
        ""
    }

    pub fn name(self) -> &'i str {
        self.field("Package")
    }

    pub fn version(self) -> &'i str {
        self.field("Version")
    }

    pub fn binaries(self) -> impl Iterator<Item = &'i str> {
        self.field("Binary").split(',').map(str::trim)
    }

    fn is_extra(self) -> bool {
        !self.field("Extra-Source-Only").is_empty()
    }

    /// Whether it has anything that is built for this processor.
    pub fn is_compiled(self) -> bool {
        self.field("Architecture")
            .split_whitespace()
            .any(|pattern| relations::covers(pattern, ARCHITECTURE))
    }

    /// The path in the archive and the SHA-256 of each of its files.
    pub fn files(self) -> Vec<(String, &'i str)> {
        let file = |line: &'i str| {
            let [hash, _, name] = line
                .split_whitespace()
                .collect::<Vec<_>>()
                .try_into()
                .ok()?;
            (names::is_sha256(hash) && names::is_version(name))
                .then(|| (format!("{}/{name}", self.field("Directory")), hash))
        };
        self.field("Checksums-Sha256")
            .lines()
            .filter_map(file)
            .collect()
    }

    /// Those for this processor, each the first of its alternatives, and none for documents.
    pub fn build_dependencies(self, with_tests: bool) -> impl Iterator<Item = &'i str> {
        let profiles: &[&str] = if with_tests {
            &["nodoc"]
        } else {
            &["nodoc", "nocheck"]
        };
        let fields = ["Build-Depends", "Build-Depends-Arch"].map(|name| self.field(name));
        fields
            .into_iter()
            .flat_map(move |field| relations::packages(field, ARCHITECTURE, profiles))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn build_dependencies_are_those_that_apply_here() {
        let depends = "a:any (<< 2), b [hurd-any] | c [!hurd-any], d <!nocheck>, e <cross>, f [linux-any] <!stage1>, g [!linux-any]";
        let index = SourceIndex(format!(
            "Package: x\nExtra-Source-Only: yes\n\nPackage: x\nBinary: x,\n libx\nBuild-Depends: {depends}\n"
        ));
        let package = index.find("x").unwrap();
        assert_eq!(
            Vec::from_iter(package.build_dependencies(false)),
            ["a", "c", "f"]
        );
        assert_eq!(
            (
                package.build_dependencies(true).count(),
                Vec::from_iter(package.binaries())
            ),
            (4, vec!["x", "libx"])
        );
    }

    #[test]
    fn a_source_that_is_listed_twice_counts_once_in_its_newest_version() {
        let index = SourceIndex(
            ["1.9-1", "1.10-1", "1.10~rc1-1"]
                .map(|v| format!("Package: x\nVersion: {v}\n\n"))
                .concat(),
        );
        assert_eq!(
            Vec::from_iter(index.packages().map(SourcePackage::version)),
            ["1.10-1"]
        );
        assert_eq!(index.find("x").unwrap().version(), "1.10-1");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_paragraph_gives_plain_names(text in r"(Build-Depends:|Checksums-Sha256:|\n| |,|\||\[|\]|<|>|!|é|a|\.\./){0,12}") {
            prop_assert!(SourcePackage(&text).build_dependencies(true).all(names::is_package) && SourcePackage(&text).files().is_empty());
        }
    }
}

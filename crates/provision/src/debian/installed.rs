//! This machine's installed packages, as dpkg has them: which of them a fresh image would lack.

use std::collections::{BTreeMap, BTreeSet};

use buildmend_host::files;
use buildmend_model::names;
use camino::{Utf8Path, Utf8PathBuf};

const DPKG: &str = "/var/lib/dpkg";

pub struct Installed {
    /// What apt would install with each.
    dependencies: BTreeMap<String, Vec<String>>,
    /// Those that every image has.
    essential: Vec<String>,
}

impl Installed {
    /// None on a machine that is not Debian's or derived from it.
    pub fn read() -> Option<Self> {
        files::read_contained(DPKG.into(), "status").map(|status| Self::parse(&status))
    }

    fn parse(status: &str) -> Self {
        let (mut dependencies, mut essential) = (BTreeMap::new(), vec!["apt".to_owned()]);
        for entry in status.split("\n\n") {
            let field = |name: &str| {
                entry
                    .lines()
                    .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            };
            let Some(name) = field("Package")
                .filter(|_| field("Status").is_some_and(|text| text.ends_with(" installed")))
            else {
                continue;
            };
            let needed = ["Depends", "Pre-Depends"]
                .into_iter()
                .filter_map(field)
                .flat_map(|all| all.split(','));
            // Of alternatives, apt takes the first.
            let needed = needed
                .filter_map(|each| each.trim().split([' ', ':']).next())
                .map(String::from);
            dependencies.insert(name.to_owned(), needed.collect());
            essential.extend(
                (field("Essential") == Some("yes") || field("Priority") == Some("required"))
                    .then(|| name.into()),
            );
        }
        Self {
            dependencies,
            essential,
        }
    }

    /// The package of each of `files` that has one.
    pub fn owners(files: &BTreeSet<Utf8PathBuf>) -> BTreeMap<Utf8PathBuf, String> {
        Self::owners_in(DPKG.into(), files)
    }

    /// The name and the version of the package that has `file` in the system at `root`.
    pub(crate) fn holder_in(root: &Utf8Path, file: &Utf8Path) -> Option<(String, String)> {
        let dpkg = files::contained(root, &DPKG[1..])?;
        let (_, name) = Self::owners_in(&dpkg, &[file.to_owned()].into()).pop_first()?;
        let status = files::read_contained(&dpkg, "status")?;
        let start = format!("Package: {name}\n");
        let entry = status
            .split("\n\n")
            .find(|entry| entry.starts_with(&start))?;
        let version = entry
            .lines()
            .find_map(|line| line.strip_prefix("Version: "))?;
        Some((name, version.into()))
    }

    fn owners_in(dpkg: &Utf8Path, files: &BTreeSet<Utf8PathBuf>) -> BTreeMap<Utf8PathBuf, String> {
        let (info, mut owners) = (dpkg.join("info"), BTreeMap::new());
        for list in files::names_in(&info)
            .iter()
            .filter(|name| name.ends_with(".list"))
        {
            let package = list
                .trim_end_matches(".list")
                .split(':')
                .next()
                .filter(|name| names::is_package(name));
            let (Some(package), Some(text)) = (package, files::read_contained(&info, list)) else {
                continue;
            };
            // Older packages list what is now under /usr by its former path.
            let paths = text
                .lines()
                .flat_map(|path| [path.into(), Utf8PathBuf::from(format!("/usr{path}"))]);
            owners.extend(
                paths
                    .filter(|path| files.contains(path))
                    .map(|path| (path, package.to_owned())),
            );
        }
        owners
    }

    /// The fewest of `used` that bring all of them to an image that also gets `given`.
    pub fn fewest<'p>(&self, used: &'p [String], given: &[&str]) -> Vec<&'p str> {
        let mut kept: Vec<&str> = used.iter().map(String::as_str).collect();
        for package in used {
            let others = kept.iter().copied().filter(|other| other != package);
            let brought = self.closure(
                others
                    .chain(given.iter().copied())
                    .chain(self.essential.iter().map(String::as_str)),
            );
            if brought.contains(package.as_str()) {
                kept.retain(|other| other != package);
            }
        }
        kept
    }

    fn closure<'s>(&'s self, roots: impl Iterator<Item = &'s str>) -> BTreeSet<&'s str> {
        let (mut pending, mut all) = (Vec::from_iter(roots), BTreeSet::new());
        while let Some(package) = pending.pop() {
            if all.insert(package) {
                pending.extend(
                    self.dependencies
                        .get(package)
                        .into_iter()
                        .flatten()
                        .map(String::as_str),
                );
            }
        }
        all
    }
}

#[cfg(test)]
#[test]
fn only_packages_that_nothing_else_brings_are_kept() {
    let entry = |name: &str, more: &str| {
        format!("Package: {name}\nStatus: install ok installed\n{more}\n\n")
    };
    let status = [
        entry("libc6", "Priority: required"),
        entry("libpq-dev", "Depends: libpq5 (= 15), first:any | second"),
        entry("one", "Depends: two"),
        entry("two", "Depends: one"),
        entry("gcc", "Pre-Depends: cpp"),
    ];
    let used = [
        "cpp",
        "libc6",
        "libpq-dev",
        "libpq5",
        "one",
        "second",
        "two",
    ]
    .map(String::from);
    assert_eq!(
        Installed::parse(&status.concat()).fewest(&used, &["gcc"]),
        ["libpq-dev", "second", "two"]
    );
}

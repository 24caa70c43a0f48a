//! Names a package that may supply a missing thing. The names come from a table or an index, never from the log.

use std::str::FromStr;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::read::Line;
use crate::{Category, Cause, Ecosystem};

/// A system's package manager.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PackageManager {
    /// Debian and Ubuntu.
    Apt,
    /// Fedora and Red Hat.
    Dnf,
    /// Arch.
    Pacman,
    /// Homebrew.
    Brew,
    /// conda-forge.
    Conda,
    /// Nixpkgs.
    Nix,
}

/// Each manager, its name, how it installs, and text that shows that a log comes from its system.
const MANAGERS: [(PackageManager, &str, &str, &[&str]); 6] = [
    (PackageManager::Nix, "nix", "nix-shell -p", &["/nix/store/"]),
    (
        PackageManager::Conda,
        "conda",
        "conda install -c conda-forge",
        &["conda-bld", "/miniconda", "/miniforge", "-conda-linux-", "/conda/envs/"],
    ),
    (
        PackageManager::Brew,
        "brew",
        "brew install",
        &["/opt/homebrew", "/Cellar/", "-apple-darwin/", "/Xcode", "AppleClang", "/Users/"],
    ),
    (
        PackageManager::Dnf,
        "dnf",
        "sudo dnf install",
        &["Last metadata expiration check", "-redhat-linux", "rpmbuild", "(Red Hat "],
    ),
    (
        PackageManager::Pacman,
        "pacman",
        "sudo pacman -S",
        &[":: Synchronizing package databases", "==> Making package", "==> Starting build()"],
    ),
    (
        PackageManager::Apt,
        "apt",
        "sudo apt-get install",
        &["apt-get ", "/x86_64-linux-gnu/", "/aarch64-linux-gnu/", "Ubuntu ", "ubuntu", "Debian "],
    ),
];

impl PackageManager {
    /// The package that the built-in table names for what `cause` misses, or several with spaces between.
    pub fn package_for(self, cause: &Cause) -> Option<&'static str> {
        let subject = cause.subject.as_deref()?;
        TABLE.package.iter().filter(|package| package.supplies(cause, subject)).find_map(|package| package.name(self))
    }
}

impl FromStr for PackageManager {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = MANAGERS.iter().find(|known| known.1 == name);
        known.map(|known| known.0).ok_or_else(|| "expected apt, dnf, pacman, brew, conda or nix".into())
    }
}

/// A change that may mend a cause.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fix {
    /// Always `package`, so far.
    pub kind: String,
    /// The package's name, or several with spaces between.
    pub name: String,
    /// The package manager that it is for.
    pub value: PackageManager,
    /// Always false: only a rebuild can verify a fix.
    pub verified: bool,
    /// A command to paste.
    pub command: String,
}

/// Knows which Debian package holds a file, as Debian's `Contents` index does.
pub trait FileIndex: Send + Sync {
    /// The package that supplies the tool, header, library or module that `cause` misses.
    fn debian_package(&self, cause: &Cause) -> Option<String>;
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    package: Vec<Package>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Package {
    tools: Vec<String>,
    headers: Vec<String>,
    libraries: Vec<String>,
    modules: Vec<String>,
    python: Vec<String>,
    apt: Option<String>,
    dnf: Option<String>,
    pacman: Option<String>,
    brew: Option<String>,
    conda: Option<String>,
    nix: Option<String>,
}

const TABLE_TEXT: &str = include_str!("../data/packages.toml");
static TABLE: LazyLock<Table> = LazyLock::new(|| toml::from_str(TABLE_TEXT).unwrap_or_default());

impl Package {
    fn supplies(&self, cause: &Cause, subject: &str) -> bool {
        let holds = |names: &[String], wanted: &str| names.iter().any(|name| name.eq_ignore_ascii_case(wanted));
        match (cause.category, cause.ecosystem) {
            (Category::MissingTool, _) => holds(&self.tools, subject),
            (Category::MissingHeader, _) => {
                let path = format!("/{}", cause.path.as_deref().unwrap_or(subject));
                let is_ours = |name: &String| {
                    let in_folder = name.ends_with('/') && path.contains(&format!("/{name}"));
                    in_folder || path[1..] == **name || path.ends_with(&format!("/include/{name}"))
                };
                self.headers.iter().any(is_ours)
            }
            (Category::MissingLibrary, _) => {
                holds(&self.libraries, subject) || holds(&self.libraries, library_stem(subject))
            }
            (Category::MissingPackage, Some(Ecosystem::Python)) => {
                holds(&self.python, subject.split('.').next().unwrap_or(subject))
            }
            (Category::MissingPackage, Some(Ecosystem::Other)) => false,
            (Category::MissingPackage, _) => holds(&self.modules, subject),
            _ => false,
        }
    }

    fn name(&self, manager: PackageManager) -> Option<&str> {
        match manager {
            PackageManager::Apt => self.apt.as_deref(),
            PackageManager::Dnf => self.dnf.as_deref(),
            PackageManager::Pacman => self.pacman.as_deref(),
            PackageManager::Brew => self.brew.as_deref(),
            PackageManager::Conda => self.conda.as_deref(),
            PackageManager::Nix => self.nix.as_deref(),
        }
    }
}

/// `libfoo.so.1` and `libfoo` are both `foo`.
fn library_stem(name: &str) -> &str {
    let name =
        [".so", ".dylib", ".a", ".lib"].iter().find_map(|end| name.split_once(end)).map_or(name, |(stem, _)| stem);
    name.strip_prefix("lib").unwrap_or(name)
}

fn are_package_names(names: &str) -> bool {
    names.split(' ').all(|name| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '+' | '@'))
    })
}

#[derive(Default)]
pub(crate) struct Adviser {
    pub(crate) chosen: Option<PackageManager>,
    pub(crate) fallback: Option<PackageManager>,
    pub(crate) index: Option<Box<dyn FileIndex>>,
}

impl Adviser {
    pub(crate) fn advise(&self, causes: &mut [Cause], lines: &[Line]) {
        let mut manager = self.chosen;
        for cause in causes.iter_mut().filter(|cause| cause.category.is_missing_thing()) {
            let manager =
                *manager.get_or_insert_with(|| manager_of(lines).or(self.fallback).unwrap_or(PackageManager::Apt));
            cause.fixes.extend(self.fix(cause, manager));
        }
    }

    fn fix(&self, cause: &Cause, manager: PackageManager) -> Option<Fix> {
        let listed = manager.package_for(cause);
        let indexed = || self.index.as_ref().filter(|_| manager == PackageManager::Apt)?.debian_package(cause);
        let name = listed.map(str::to_owned).or_else(indexed).filter(|name| are_package_names(name))?;
        let install = MANAGERS.iter().find(|known| known.0 == manager)?.2;
        Some(Fix {
            kind: "package".into(),
            command: format!("{install} {name}"),
            name,
            value: manager,
            verified: false,
        })
    }
}

/// The first manager whose signs are near the log's start or end. Nix and conda go first, as they run on the others.
fn manager_of(lines: &[Line]) -> Option<PackageManager> {
    const AT_EACH_END: usize = 1000;
    let ends = lines.iter().take(AT_EACH_END).chain(lines.iter().skip(AT_EACH_END).rev().take(AT_EACH_END));
    // Tools list the commands of every system in their own hints.
    let text: String =
        ends.filter(|line| !line.text.contains(" install ")).flat_map(|line| [&line.text, "\n"]).collect();
    MANAGERS.iter().find(|known| known.3.iter().any(|sign| text.contains(sign))).map(|known| known.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_holds_only_plain_package_names() {
        let table: Table = toml::from_str(TABLE_TEXT).unwrap();
        for package in &table.package {
            let names: Vec<&str> = MANAGERS.iter().filter_map(|known| package.name(known.0)).collect();
            assert!(!names.is_empty() && names.iter().all(|name| are_package_names(name)), "{names:?}");
        }
    }
}

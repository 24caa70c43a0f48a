//! The built-in table of which package supplies what.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::{Category, Cause, Ecosystem, PackageManager};

#[derive(Deserialize)]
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

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../data/packages.toml")).expect("the tests read the table")
});

/// The kinds of thing by which the table knows a package.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Provided {
    /// A program.
    Tool,
    /// As an `#include` writes it.
    Header,
    /// As `-l` takes it, or a file's name.
    Library,
    /// Of pkg-config, CMake or Autoconf.
    Module,
    /// As an `import` writes it.
    PythonModule,
}

/// What `cause` says is missing.
pub(super) fn thing_of(cause: &Cause) -> Option<(Provided, &str)> {
    let subject = cause.subject.as_deref()?;
    let thing = match (cause.category, cause.ecosystem) {
        (Category::MissingTool, _) => (Provided::Tool, subject),
        (Category::MissingHeader, _) => {
            (Provided::Header, cause.path.as_deref().unwrap_or(subject))
        }
        (Category::MissingLibrary, _) => (Provided::Library, subject),
        (Category::MissingPackage, Some(Ecosystem::Python)) => (Provided::PythonModule, subject),
        (Category::MissingPackage, ecosystem) if ecosystem != Some(Ecosystem::Other) => {
            (Provided::Module, subject)
        }
        _ => return None,
    };
    Some(thing)
}

pub(super) fn package_providing(
    kind: Provided,
    name: &str,
    manager: PackageManager,
) -> Option<&'static str> {
    TABLE
        .package
        .iter()
        .filter(|package| package.provides(kind, name))
        .find_map(|package| package.name(manager))
}

impl Package {
    fn provides(&self, kind: Provided, subject: &str) -> bool {
        let holds = |names: &[String], wanted: &str| {
            names.iter().any(|name| name.eq_ignore_ascii_case(wanted))
        };
        match kind {
            Provided::Tool => holds(&self.tools, subject),
            Provided::Header => {
                let path = format!("/{subject}");
                let is_ours = |name: &String| {
                    let in_folder = name.ends_with('/') && path.contains(&format!("/{name}"));
                    in_folder || subject == name || path.ends_with(&format!("/include/{name}"))
                };
                self.headers.iter().any(is_ours)
            }
            Provided::Library => {
                holds(&self.libraries, subject) || holds(&self.libraries, library_stem(subject))
            }
            Provided::PythonModule => {
                holds(&self.python, subject.split('.').next().unwrap_or(subject))
            }
            Provided::Module => holds(&self.modules, subject),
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
pub(super) fn library_stem(name: &str) -> &str {
    let name = [".so", ".dylib", ".a", ".lib"]
        .iter()
        .find_map(|end| name.split_once(end))
        .map_or(name, |(stem, _)| stem);
    name.strip_prefix("lib").unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::advice::are_package_names;

    #[test]
    fn the_table_holds_only_plain_package_names() {
        for package in &TABLE.package {
            let names: Vec<&str> = PackageManager::ALL
                .iter()
                .filter_map(|&manager| package.name(manager))
                .collect();
            assert!(
                !names.is_empty() && names.iter().all(|name| are_package_names(name)),
                "{names:?}"
            );
        }
    }
}

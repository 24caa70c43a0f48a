//! Finds damage among the crates that Cargo has downloaded, which Cargo itself never checks again.

use std::collections::BTreeMap;

use buildmend_host::cache;
use buildmend_host::files::{self, Lock};
use buildmend_model::{Result, names};
use buildmend_provision::Provisioner;
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

#[derive(Default, Deserialize)]
struct Lockfile {
    package: Vec<Package>,
    /// The oldest form keeps its checksums here.
    #[serde(default)]
    metadata: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub(super) struct Package {
    pub(super) name: String,
    pub(super) version: String,
    #[serde(default)]
    source: String,
    pub(super) checksum: Option<String>,
}

/// The crates that `lockfile` takes from registries.
pub(super) fn named_in(lockfile: &str) -> Vec<Package> {
    let Lockfile {
        package: mut packages,
        mut metadata,
    } = toml::from_str(lockfile).unwrap_or_default();
    packages.retain_mut(
        |Package {
             name,
             version,
             source,
             checksum,
         }| {
            *checksum = checksum
                .take()
                .or_else(|| metadata.remove(&format!("checksum {name} {version} ({source})")));
            !source.is_empty()
                && !source.starts_with("git+")
                && names::is_package(name)
                && names::is_version(version)
        },
    );
    packages
}

/// The commits that `lockfile` takes from git repositories.
pub(super) fn commits_in(lockfile: &str) -> Vec<String> {
    let sources = lockfile
        .lines()
        .filter_map(|line| line.trim().strip_prefix("source = \"git+"));
    sources
        .filter_map(|source| Some(source.rsplit_once('#')?.1.trim_end_matches('"').into()))
        .collect()
}

/// The lock that Cargo holds while it writes to its index or its downloads.
pub(super) fn cargos_lock(provisioner: &Provisioner) -> Result<Lock> {
    Lock::take(
        &provisioner.home.path().join("cargo/.package-cache"),
        &provisioner.reporter,
    )
}

/// Removes what is damaged of `packages`. True if anything was.
pub(super) fn remove_damaged(provisioner: &Provisioner, packages: &[Package]) -> Result<bool> {
    let registry = provisioner.home.path().join("cargo/registry");
    let mut suspects = Vec::new();
    for index in files::names_in(&registry.join("cache")) {
        let all = packages
            .iter()
            .filter_map(|package| Download::of(package, &registry, &index));
        suspects.extend(all.filter(Download::is_damaged));
    }
    if suspects.is_empty() {
        return Ok(false);
    }
    // What Cargo is writing looks damaged.
    let _alone = cargos_lock(provisioner)?;
    suspects.retain(Download::is_damaged);
    suspects.iter().try_for_each(Download::remove_damage)?;
    Ok(!suspects.is_empty())
}

/// One crate from one registry.
struct Download<'l> {
    archive: Utf8PathBuf,
    checksum: &'l str,
    unpacked: Utf8PathBuf,
    /// Kept apart, since some build scripts hash or copy all of their folder.
    measure: Utf8PathBuf,
}

impl<'l> Download<'l> {
    fn of(
        Package {
            name,
            version,
            checksum,
            ..
        }: &'l Package,
        registry: &Utf8Path,
        index: &str,
    ) -> Option<Self> {
        Some(Self {
            archive: registry.join(format!("cache/{index}/{name}-{version}.crate")),
            checksum: checksum.as_deref()?,
            unpacked: registry.join(format!("src/{index}/{name}-{version}")),
            measure: registry.join(format!("measures/{index}/{name}-{version}")),
        })
    }

    fn is_damaged(&self) -> bool {
        let is_unpacked = self.unpacked.join(".cargo-ok").exists();
        self.has_bad_archive()
            || (is_unpacked && !cache::is_unchanged(&self.unpacked, &self.measure))
    }

    fn has_bad_archive(&self) -> bool {
        files::sha256_of_file(&self.archive).is_ok_and(|actual| actual != self.checksum)
    }

    /// A good archive stays, so that this works offline.
    fn remove_damage(&self) -> std::io::Result<()> {
        files::remove_at_once(&self.unpacked)?;
        files::remove_file(&self.measure)?;
        if self.has_bad_archive() {
            files::remove_file(&self.archive)
        } else {
            Ok(())
        }
    }
}

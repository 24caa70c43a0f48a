//! Finds damage among the crates that Cargo has downloaded, which Cargo itself never checks again.

use buildmend_model::{Result, names};
use buildmend_provision::files::{self, Lock};
use buildmend_provision::{Provisioner, cache};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

#[derive(Deserialize)]
struct Lockfile {
    package: Vec<Package>,
}

#[derive(Deserialize)]
pub(super) struct Package {
    pub(super) name: String,
    version: String,
    source: Option<String>,
    checksum: Option<String>,
}

/// The crates that `lockfile` takes from registries.
pub(super) fn named_in(lockfile: &str) -> Vec<Package> {
    let mut packages = toml::from_str::<Lockfile>(lockfile).map(|lockfile| lockfile.package).unwrap_or_default();
    packages.retain(|package| {
        let is_published = package.source.as_ref().is_some_and(|source| !source.starts_with("git+"));
        is_published && names::is_package(&package.name) && names::is_version(&package.version)
    });
    packages
}

/// The lock that Cargo holds while it writes to its index or its downloads.
pub(super) fn cargos_lock(provisioner: &Provisioner) -> Result<Lock> {
    Lock::take(&provisioner.home.path().join("cargo/.package-cache"), &provisioner.watch)
}

/// Removes what is damaged of `packages`. True if anything was.
pub(super) fn remove_damaged(provisioner: &Provisioner, packages: &[Package]) -> Result<bool> {
    let registry = provisioner.home.path().join("cargo/registry");
    let mut suspects = Vec::new();
    for index in files::names_in(&registry.join("cache")) {
        let all = packages.iter().filter_map(|package| Download::of(package, &registry, &index));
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
    fn of(Package { name, version, checksum, .. }: &'l Package, registry: &Utf8Path, index: &str) -> Option<Self> {
        Some(Self {
            archive: registry.join(format!("cache/{index}/{name}-{version}.crate")),
            checksum: checksum.as_deref()?,
            unpacked: registry.join(format!("src/{index}/{name}-{version}")),
            measure: registry.join(format!("measures/{index}/{name}-{version}")),
        })
    }

    /// Once it is unpacked, Cargo has no more use for the archive.
    fn is_damaged(&self) -> bool {
        if self.unpacked.join(".cargo-ok").exists() {
            !cache::is_unchanged(&self.unpacked, &self.measure)
        } else {
            self.has_bad_archive()
        }
    }

    fn has_bad_archive(&self) -> bool {
        files::sha256_of_file(&self.archive).is_ok_and(|actual| actual != self.checksum)
    }

    /// A good archive stays, so that this works offline.
    fn remove_damage(&self) -> std::io::Result<()> {
        files::remove_at_once(&self.unpacked)?;
        files::remove_file(&self.measure)?;
        if self.has_bad_archive() { files::remove_file(&self.archive) } else { Ok(()) }
    }
}

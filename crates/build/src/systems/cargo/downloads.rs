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
struct Package {
    name: String,
    version: String,
    checksum: Option<String>,
}

/// Removes what is damaged of the crates that `lockfile` names. True if anything was.
pub(super) fn remove_damaged(provisioner: &Provisioner, lockfile: &str) -> Result<bool> {
    let cargo_home = provisioner.home.path().join("cargo");
    let mut packages = toml::from_str::<Lockfile>(lockfile).map(|lockfile| lockfile.package).unwrap_or_default();
    packages.retain(|package| names::is_package(&package.name) && names::is_version(&package.version));
    let registry = cargo_home.join("registry");
    let mut suspects = Vec::new();
    for index in files::names_in(&registry.join("cache")) {
        let all = packages.iter().filter_map(|package| Download::of(package, &registry, &index));
        suspects.extend(all.filter(Download::is_damaged));
    }
    if suspects.is_empty() {
        return Ok(false);
    }
    // Cargo holds this lock while it writes, and what it is writing looks damaged.
    let _alone = Lock::take(&cargo_home.join(".package-cache"), &provisioner.watch)?;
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
    fn of(Package { name, version, checksum }: &'l Package, registry: &Utf8Path, index: &str) -> Option<Self> {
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
        let bad = [(&self.measure, self.measure.exists()), (&self.archive, self.has_bad_archive())];
        bad.into_iter().filter(|(_, is_bad)| *is_bad).try_for_each(|(file, _)| fs_err::remove_file(file))
    }
}

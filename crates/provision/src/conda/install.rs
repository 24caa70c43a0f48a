//! Downloads exact packages into the shared cache, and links them into prefixes. No install script ever runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use buildmend_model::{Error, Event, Origin, Package, Platform, Result, Watch};
use camino::{Utf8Path, Utf8PathBuf};
use futures::{StreamExt, TryStreamExt, stream};
use rattler::install::Installer;
use rattler_cache::package_cache::{CacheReporter, PackageCache};
use rattler_conda_types::package::DistArchiveIdentifier;
use rattler_conda_types::{PackageRecord, RepoDataRecord, Subdir, VersionWithSource};
use rattler_networking::retry_policies::default_retry_policy;

use super::{Conda, REGISTRY};
use crate::{files, registries};

const PARALLEL_DOWNLOADS: usize = 6;

/// Raised whenever prefixes are finished in another way, so that the earlier ones are made anew.
const REVISION: u32 = 2;

impl Conda {
    /// The folder that holds `packages`, made to be mounted at `at`. `finish` adapts it, once.
    pub(crate) fn prefix(
        &self,
        packages: &[Package],
        at: &str,
        finish: impl FnOnce(&Utf8Path) -> Result<()>,
    ) -> Result<Utf8PathBuf> {
        let contents: Vec<_> = packages.iter().map(|package| (&package.sha256, package.requested)).collect();
        let prefix =
            self.home.folder("conda/prefixes")?.join(files::short_hash(format!("{REVISION} {at} {contents:?}")));
        files::make_once(&prefix, &self.watch, |partial| {
            self.link(packages, partial, at.into())?;
            finish(partial)
        })?;
        Ok(prefix)
    }

    /// Installs `packages` in `folder`, with the paths inside them written for `at`.
    pub(crate) fn link(&self, packages: &[Package], folder: &Utf8Path, at: &Utf8Path) -> Result<()> {
        self.download(packages)?;
        self.watch.send(Event::Working("installing packages"));
        let records = packages.iter().map(record).collect::<Result<Vec<_>>>()?;
        let http = self.http()?;
        let installer = Installer::new()
            .with_package_cache(self.package_cache())
            .with_download_client(http.client())
            .with_target_platform(self.subdir())
            .with_alternative_target_prefix(at)
            .with_execute_link_scripts(false);
        http.wait(async {
            installer.install(folder, records).await.map(drop).map_err(|error| {
                let message = format!("cannot install packages from {REGISTRY}: {}", Error::chain(&error));
                Error::machine(message, "check that the disk under BUILDMEND_HOME has room, then run the command again")
            })
        })
    }

    pub(crate) fn missing<'a>(&self, packages: &'a [Package]) -> Vec<&'a Package> {
        let is_cached = |package: &Package| {
            let name = package.file.rsplit('/').next().unwrap_or_default();
            let name = name.trim_end_matches(".conda").trim_end_matches(".tar.bz2");
            self.home.path().join("conda/packages").join(name).is_dir()
        };
        packages.iter().filter(|package| !is_cached(package)).collect()
    }

    fn download(&self, packages: &[Package]) -> Result<()> {
        let missing = self.missing(packages);
        if missing.is_empty() {
            return Ok(());
        }
        let bytes = missing.iter().map(|package| package.size).sum();
        self.watch.send(Event::DownloadStarted { origin: Origin::CondaForge, packages: missing.len(), bytes });
        let (http, cache, total) = (self.http()?, self.package_cache(), Arc::default());
        let fetch = async |package: &Package| {
            let record = record(package)?;
            let meter =
                Arc::new(Meter { watch: self.watch.clone(), own: AtomicU64::new(0), total: Arc::clone(&total) });
            let (client, retries) = (http.client().into(), default_retry_policy());
            let key = &record.package_record;
            let fetched = cache.get_or_fetch_from_url_with_retry(key, record.url, client, retries, Some(meter), None);
            fetched.await.map(drop).map_err(|error| {
                Error::machine(
                    format!(
                        "cannot get {} {} from {REGISTRY}: {}",
                        package.name,
                        package.version,
                        Error::chain(&error)
                    ),
                    "check the network and the disk; if the registry has dropped the package, build afresh",
                )
            })
        };
        let downloaded = http.wait(stream::iter(missing).map(fetch).buffer_unordered(PARALLEL_DOWNLOADS).try_collect());
        self.watch.send(Event::DownloadFinished);
        downloaded
    }

    pub(super) fn package_cache(&self) -> PackageCache {
        PackageCache::new(self.home.path().join("conda/packages"))
    }

    pub(super) fn subdir(&self) -> Subdir {
        match self.platform {
            Platform::X86_64 => Subdir::Linux64,
            Platform::Aarch64 => Subdir::LinuxAarch64,
        }
    }
}

/// What rattler needs to know of a package, made from our own record of it, so that a replay needs no index.
fn record(package: &Package) -> Result<RepoDataRecord> {
    let channel = registries::conda_forge()?;
    let convert = || {
        let (subdir, file) = package.file.split_once('/')?;
        let identifier: DistArchiveIdentifier = file.parse().ok()?;
        let version: VersionWithSource = package.version.parse().ok()?;
        let build = identifier.identifier.build_string.to_string().parse().ok()?;
        let mut package_record = PackageRecord::new(package.name.parse().ok()?, version, build);
        package_record.subdir = subdir.into();
        package_record.size = Some(package.size);
        package_record.sha256 = Some(hex::decode(&package.sha256).ok()?.as_slice().try_into().ok()?);
        let mut url = channel.clone();
        url.path_segments_mut().ok()?.pop_if_empty().extend([subdir, file]);
        Some(RepoDataRecord { package_record, identifier, url, channel: Some(REGISTRY.into()) })
    };
    convert().ok_or_else(|| Error::input(format!("{} is not a conda package", package.file), "build afresh"))
}

/// Adds one download's progress to the total.
struct Meter {
    watch: Watch,
    own: AtomicU64,
    total: Arc<AtomicU64>,
}

impl CacheReporter for Meter {
    fn on_download_progress(&self, _: usize, progress: u64, _: Option<u64>) {
        let gained = progress.saturating_sub(self.own.fetch_max(progress, Ordering::Relaxed));
        self.watch.send(Event::Downloaded(self.total.fetch_add(gained, Ordering::Relaxed) + gained));
    }

    fn on_validate_start(&self) -> usize {
        0
    }

    fn on_validate_complete(&self, _: usize) {}

    fn on_download_start(&self) -> usize {
        0
    }

    fn on_download_completed(&self, _: usize) {}
}

//! Downloads exact packages into the shared cache, and links them into prefixes. No install script ever runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use buildmend_host::cache;
use buildmend_host::files::{self, Lock};
use buildmend_model::{Error, Event, Origin, Package, Platform, Reporter, Result};
use buildmend_network::registries;
use camino::{Utf8Path, Utf8PathBuf};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use rattler::install::Installer;
use rattler_cache::package_cache::{CacheReporter, PackageCache, PackageCacheLayer};
use rattler_cache::validation::ValidationMode;
use rattler_conda_types::package::DistArchiveIdentifier;
use rattler_conda_types::{PackageRecord, RepoDataRecord, Subdir, VersionWithSource};
use rattler_networking::retry_policies::default_retry_policy;

use super::{Conda, REGISTRY};

const PARALLEL: usize = 6;

/// Raised whenever prefixes are finished in another way, so that the earlier ones are made anew.
const REVISION: u32 = 3;

impl Conda {
    /// The folder that holds `packages`, made to be mounted at `at`. `finish` adapts it, once.
    pub(crate) fn prefix(
        &self,
        packages: &[Package],
        at: &str,
        finish: impl FnOnce(&Utf8Path) -> Result<()>,
    ) -> Result<Utf8PathBuf> {
        let contents: Vec<_> = packages
            .iter()
            .map(|package| (&package.sha256, package.requested))
            .collect();
        let prefix = self
            .home
            .folder("conda/prefixes")?
            .join(files::hash_of(&(REVISION, at, contents)));
        cache::keep(&prefix, &self.reporter, |partial| {
            self.link(packages, partial, at.into())?;
            finish(partial)
        })?;
        Ok(prefix)
    }

    /// Installs `packages` in `folder`, with the paths inside them written for `at`.
    pub(crate) fn link(
        &self,
        packages: &[Package],
        folder: &Utf8Path,
        at: &Utf8Path,
    ) -> Result<()> {
        // rattler replaces a package in place, which would fail another process that is linking from it.
        let _alone = Lock::take(
            &self.home.folder("conda")?.join("packages.lock"),
            &self.reporter,
        )?;
        self.remove_cut_downloads()?;
        let layer = PackageCacheLayer::new(self.packages_folder())
            .with_validation_mode(ValidationMode::Full);
        let (http, cache) = (
            self.http()?,
            PackageCache::from_layers([layer.clone()], false),
        );
        // A prefix notes where each package came from, and builds can read that. A mirror's path may hold a token.
        let records = packages
            .iter()
            .map(|package| record(package, registries::CONDA_FORGE));
        let records = records.collect::<Result<Vec<_>>>()?;

        self.reporter.send(Event::Working("checking packages"));
        let is_whole = async |record: &RepoDataRecord| {
            layer
                .try_validate(&(&record.package_record).into())
                .await
                .is_ok()
        };
        let whole: Vec<bool> = http.wait(
            stream::iter(&records)
                .map(is_whole)
                .buffered(PARALLEL)
                .collect()
                .map(Ok),
        )?;
        let lacking = packages
            .iter()
            .zip(whole)
            .filter(|(_, is_whole)| !is_whole)
            .map(|(package, _)| package);
        self.download(&lacking.collect::<Vec<_>>(), &cache)?;

        self.reporter.send(Event::Working("installing packages"));
        let installer = Installer::new()
            .with_package_cache(cache)
            .with_download_client(http.anonymous_client())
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
            self.packages_folder()
                .join(name.trim_end_matches(".conda").trim_end_matches(".tar.bz2"))
                .is_dir()
        };
        packages
            .iter()
            .filter(|package| !is_cached(package))
            .collect()
    }

    fn download(&self, packages: &[&Package], cache: &PackageCache) -> Result<()> {
        let Some(first) = packages.first() else {
            return Ok(());
        };
        let (http, total) = (self.http()?, Arc::default());
        if http.registry.address.scheme() != "file" {
            registries::need_network(&format!("{} {} from {REGISTRY}", first.name, first.version))?;
        }
        let bytes = packages.iter().map(|package| package.size).sum();
        self.reporter.send(Event::DownloadStarted {
            origin: Origin::CondaForge,
            packages: packages.len(),
            bytes,
        });
        let fetch = async |package: &&Package| {
            let record = record(package, http.registry.address.as_str())?;
            let meter = Arc::new(Meter {
                reporter: self.reporter.clone(),
                own: AtomicU64::new(0),
                total: Arc::clone(&total),
            });
            let (client, retries) = (http.client().into(), default_retry_policy());
            let key = &record.package_record;
            let fetched = cache.get_or_fetch_from_url_with_retry(
                key,
                record.url,
                client,
                retries,
                Some(meter),
                None,
            );
            fetched.await.map(drop).map_err(|error| {
                let Package { name, version, .. } = package;
                Error::download(
                    &format!("{name} {version} from {REGISTRY}"),
                    &Error::chain(&error),
                )
                .with_source(error)
            })
        };
        let downloaded = http.wait(
            stream::iter(packages)
                .map(fetch)
                .buffer_unordered(PARALLEL)
                .try_collect(),
        );
        self.reporter.send(Event::DownloadFinished);
        downloaded
    }

    /// rattler unpacks into a hidden folder as it downloads, which a kill leaves behind.
    fn remove_cut_downloads(&self) -> Result<()> {
        let folder = self.packages_folder();
        let hidden = files::names_in(&folder)
            .into_iter()
            .filter(|name| is_unpacking(name));
        Ok(hidden
            .map(|name| folder.join(name))
            .filter(|path| path.is_dir())
            .try_for_each(files::remove_tree)?)
    }

    pub(super) fn packages_folder(&self) -> Utf8PathBuf {
        self.home.path().join("conda/packages")
    }

    pub(super) fn subdir(&self) -> Subdir {
        match self.platform {
            Platform::X86_64 => Subdir::Linux64,
            Platform::Aarch64 => Subdir::LinuxAarch64,
        }
    }
}

/// What rattler needs to know of a package, made from our own record of it, so that a replay needs no index.
fn record(package: &Package, channel: &str) -> Result<RepoDataRecord> {
    let convert = || {
        let (subdir, file) = package.file.split_once('/')?;
        let identifier: DistArchiveIdentifier = file.parse().ok()?;
        let version: VersionWithSource = package.version.parse().ok()?;
        let build = identifier
            .identifier
            .build_string
            .to_string()
            .parse()
            .ok()?;
        let mut package_record = PackageRecord::new(package.name.parse().ok()?, version, build);
        package_record.subdir = subdir.into();
        package_record.size = Some(package.size);
        package_record.sha256 = Some(
            hex::decode(&package.sha256)
                .ok()?
                .as_slice()
                .try_into()
                .ok()?,
        );
        let mut url = url::Url::parse(channel).ok()?;
        url.path_segments_mut()
            .ok()?
            .pop_if_empty()
            .extend([subdir, file]);
        Some(RepoDataRecord {
            package_record,
            identifier,
            url,
            channel: Some(REGISTRY.into()),
        })
    };
    convert().ok_or_else(|| {
        Error::input(
            format!("{} is not a conda package", package.file),
            "build afresh",
        )
    })
}

/// Adds one download's progress to the total.
struct Meter {
    reporter: Reporter,
    own: AtomicU64,
    total: Arc<AtomicU64>,
}

impl CacheReporter for Meter {
    fn on_download_progress(&self, _: usize, progress: u64, _: Option<u64>) {
        let gained = progress.saturating_sub(self.own.fetch_max(progress, Ordering::Relaxed));
        self.reporter.send(Event::Downloaded(
            self.total.fetch_add(gained, Ordering::Relaxed) + gained,
        ));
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

/// rattler's name for such a folder: a dot, the package's name, version and build, and random letters.
fn is_unpacking(name: &str) -> bool {
    name.starts_with('.') && name.matches('-').count() >= 2
}

//! From the packages that are wanted to the exact ones to install.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use buildmend_host::files;
use buildmend_model::{Error, Event, Origin, Package, Result, names};
use buildmend_network::registries;
use rattler_cache::package_cache::PackageCache;
use rattler_conda_types::{
    Channel, GenericVirtualPackage, MatchSpec, PackageName, ParseStrictness, RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::fetch::CacheAction;
use rattler_repodata_gateway::{ChannelConfig, Gateway, RepoData, SourceConfig};
use rattler_solve::{SolverImpl, SolverTask, resolvo};

use super::{Conda, REGISTRY, Spec};
use crate::Resolution;

/// How long an answer is reused before the registry is asked again.
const FRESH_FOR: Duration = Duration::from_secs(24 * 60 * 60);

impl Conda {
    /// Dependencies whose names start with one of `leave_out` are dropped, with whatever only they need.
    pub(crate) fn solve(
        &self,
        wanted: &[Spec],
        pins: &[Spec],
        glibc: &str,
        leave_out: &[&str],
    ) -> Result<Resolution> {
        if wanted.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let channel = registries::conda_forge()?.address;
        let question = (
            channel.as_str(),
            self.platform,
            glibc,
            wanted,
            pins,
            leave_out,
        );
        let answer = self
            .home
            .folder("conda/solved")?
            .join(files::hash_of(&question));
        let earlier = files::read_json::<Vec<Package>>(&answer);
        if let Some(packages) = earlier
            .as_ref()
            .filter(|_| registries::is_fresh(&answer, FRESH_FOR))
        {
            return Ok(Ok(packages.clone()));
        }
        self.reporter.send(Event::Working("asking conda-forge"));
        match (self.ask(wanted, pins, glibc), earlier) {
            (Ok(Ok(records)), _) => {
                let packages = needed(&records, wanted, leave_out)?;
                files::write_json(&answer, &packages)?;
                Ok(Ok(packages))
            }
            (Ok(Err(why)), _) => Ok(Err(why)),
            (Err(Error::Machine(_) | Error::Network(_)), Some(packages)) => Ok(Ok(packages)),
            (Err(error), _) => Err(error),
        }
    }

    /// Of every build that it has, in no order.
    pub(crate) fn versions(&self, name: &str) -> Result<Vec<String>> {
        let specs = match_specs(&[Spec::new(name, "")]).unwrap_or_default();
        let available = self.query(&specs, false)?;
        Ok(available
            .iter()
            .flat_map(RepoData::iter)
            .map(|record| record.package_record.version.to_string())
            .collect())
    }

    /// Each series of its releases, such as `1.86`, with the day of its first build. The oldest comes first.
    pub(crate) fn series(&self, name: &str) -> Result<Vec<(String, String)>> {
        let specs = match_specs(&[Spec::new(name, "")]).unwrap_or_default();
        let mut days: BTreeMap<Vec<u64>, String> = BTreeMap::new();
        for record in self.query(&specs, false)?.iter().flat_map(RepoData::iter) {
            let record = &record.package_record;
            let mut series = names::version_numbers(&record.version.to_string());
            series.truncate(2);
            // The oldest builds have no date, and so come before any.
            let built = record
                .timestamp
                .map(|time| time.jiff_timestamp().strftime("%F").to_string());
            let day = built.unwrap_or_default();
            let first = days.entry(series).or_insert(day.clone());
            *first = day.min(first.clone());
        }
        let dotted = |series: Vec<u64>| Vec::from_iter(series.iter().map(u64::to_string)).join(".");
        Ok(days
            .into_iter()
            .map(|(series, day)| (dotted(series), day))
            .collect())
    }

    fn query(&self, specs: &[MatchSpec], with_dependencies: bool) -> Result<Vec<RepoData>> {
        let http = self.http()?;
        let cache = self.home.folder("conda/repodata")?;
        let gateway = self.gateway.get_or_init(|| {
            // Mirrors seldom serve shards, and some answer for them with an error that is no 404.
            let mut default = SourceConfig {
                sharded_enabled: false,
                ..SourceConfig::default()
            };
            if registries::is_offline() {
                default.cache_action = CacheAction::ForceCacheOnly;
            }
            Gateway::builder()
                .with_client(http.client())
                .with_cache_dir(cache.clone())
                .with_package_cache(PackageCache::new(self.packages_folder()))
                .with_channel_config(ChannelConfig {
                    default,
                    ..ChannelConfig::default()
                })
                .finish()
        });
        let channel = Channel::from_url(http.registry.address.clone());
        let query = gateway
            .query([channel], [self.subdir(), Subdir::NoArch], specs.to_vec())
            .recursive(with_dependencies);
        let available = http.wait(async {
            query.await.or_else(|error| {
                registries::need_network("conda-forge's index")?;
                Err(Error::unreachable(REGISTRY, &Error::chain(&error)).with_source(error))
            })
        })?;
        Ok(available.iter().cloned().collect())
    }

    fn ask(
        &self,
        wanted: &[Spec],
        pins: &[Spec],
        glibc: &str,
    ) -> Result<Resolution<Vec<RepoDataRecord>>> {
        let (specs, constraints) = match (match_specs(wanted), match_specs(pins)) {
            (Ok(specs), Ok(constraints)) => (specs, constraints),
            (Err(why), _) | (_, Err(why)) => return Ok(Err(why)),
        };
        let available = self.query(&specs, true)?;
        let task = SolverTask {
            specs,
            constraints,
            virtual_packages: virtual_packages(glibc),
            timeout: Some(Duration::from_secs(120)),
            ..SolverTask::from_iter(available.iter())
        };
        Ok(resolvo::Solver
            .solve(task)
            .map(|solution| solution.records)
            .map_err(|error| error.to_string()))
    }
}

fn match_specs(specs: &[Spec]) -> Resolution<Vec<MatchSpec>> {
    let parse = |spec: &Spec| {
        MatchSpec::from_str(&spec.to_string(), ParseStrictness::Lenient)
            .map_err(|e| format!("{spec}: {e}"))
    };
    specs.iter().map(parse).collect()
}

/// What the base offers. There is no `__cuda`: a build must not depend on the driver of the machine that ran it.
fn virtual_packages(glibc: &str) -> Vec<GenericVirtualPackage> {
    let offer = |(name, version): (&str, &str)| {
        let (version, build_string) = (version.parse().ok()?, "0".parse().ok()?);
        Some(GenericVirtualPackage {
            name: PackageName::new_unchecked(name),
            version,
            build_string,
        })
    };
    [("__glibc", glibc), ("__linux", "5.10"), ("__unix", "0")]
        .into_iter()
        .filter_map(offer)
        .collect()
}

fn needed(records: &[RepoDataRecord], wanted: &[Spec], leave_out: &[&str]) -> Result<Vec<Package>> {
    let mut reached = BTreeSet::new();
    let mut pending: Vec<&str> = wanted.iter().map(|spec| spec.name.as_str()).collect();
    let mut packages = Vec::new();
    while let Some(name) = pending.pop() {
        let record = records.iter().find(|record| {
            record
                .package_record
                .name
                .as_normalized()
                .eq_ignore_ascii_case(name)
        });
        let Some(RepoDataRecord {
            package_record: record,
            identifier,
            ..
        }) = record
        else {
            continue;
        };
        if !reached.insert(record.name.as_normalized()) {
            continue;
        }
        let dependencies = record
            .depends
            .iter()
            .filter_map(|spec| spec.split([' ', '<', '>', '=', '!', '~', '[']).next());
        pending.extend(
            dependencies.filter(|name| !leave_out.iter().any(|start| name.starts_with(start))),
        );
        let sha256 = record.sha256.ok_or_else(|| {
            Error::machine(
                format!("{REGISTRY} gives no checksum for {identifier}"),
                "use a mirror that lists checksums",
            )
        })?;
        packages.push(Package {
            origin: Origin::CondaForge,
            name: record.name.as_normalized().into(),
            version: record.version.to_string(),
            sha256: hex::encode(sha256),
            size: record.size.unwrap_or_default(),
            file: format!("{}/{identifier}", record.subdir),
            requested: wanted
                .iter()
                .any(|spec| spec.name.eq_ignore_ascii_case(name)),
        });
    }
    packages.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(packages)
}

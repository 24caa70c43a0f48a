//! Whether each registry answers, at the address and with the login that a build would use.

use std::time::Duration;

use buildmend_model::{Error, Problem, Reporter, Result};
use buildmend_network::Http;
use buildmend_network::registries::{self, CargoConfig, DebianMirror, PipConfig, Registry};

use super::{Check, Status};

const PATIENCE: Duration = Duration::from_secs(20);

pub(super) fn checks(reporter: &Reporter) -> Result<Vec<Check>> {
    // Each with a file that it surely has.
    let all = [
        (
            "conda-forge",
            registries::conda_forge(),
            "noarch/repodata.json",
        ),
        (
            "cargo-registry",
            CargoConfig::read().and_then(|cargo| cargo.index()),
            "config.json",
        ),
        (
            "python-index",
            PipConfig::read().and_then(|pip| Ok(pip.indexes()?.swap_remove(0))),
            "setuptools/",
        ),
        (
            "debian-archive",
            DebianMirror::read().map(|mirror| mirror.main),
            "dists/bookworm/InRelease",
        ),
    ];
    std::thread::scope(|scope| {
        let asking = all.map(|(name, registry, file)| {
            scope.spawn(move || {
                Check::of(
                    name,
                    Status::Warning,
                    registry.and_then(|it| ask(it, file, reporter)),
                )
            })
        });
        asking
            .into_iter()
            .map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    })
}

fn ask(registry: Registry, file: &str, reporter: &Reporter) -> Result<String> {
    let login = if registry.authorization().is_some() {
        ", with a login"
    } else {
        ""
    };
    let proxy = if registry.proxy.is_some() {
        ", through its proxy"
    } else {
        ""
    };
    let (described, origin) = (
        format!("{} ({}{login}{proxy})", registry.host(), registry.origin),
        registry.origin.clone(),
    );
    if registries::is_offline() {
        return Ok(format!("{described} was not asked, since --offline is on"));
    }
    let is_there = match registry.url(file).to_file_path() {
        Ok(path) if registry.address.scheme() == "file" => Ok(path.exists()),
        _ => Http::new(registry, reporter)?.has(file, PATIENCE),
    };
    match is_there {
        Ok(true) => Ok(format!("{described} answers")),
        Ok(false) => Err(Error::machine(
            format!("{described} has no {file}"),
            format!("check the address in {origin}"),
        )),
        Err(Error::Network(Problem { message, .. })) => Err(Error::machine(
            format!("{described}: {message}"),
            "check the network, or set a mirror or a proxy as docs/guides/install.md describes; warm caches work with --offline",
        )),
        Err(other) => Err(other),
    }
}

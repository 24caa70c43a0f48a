//! A source package of Debian's: its upstream archives, with Debian's patches applied.

use buildmend_host::files;
use buildmend_model::{Error, Fix, Mode, Origin, Request, Result, Source};
use buildmend_network::Http;
use buildmend_network::registries::DebianMirror;
use buildmend_provision::{BuildEnv, Prerequisites, Provisioner, SourceIndex};
use buildmend_sandbox::Mount;
use camino::Utf8Path;

use crate::Obtained;
use crate::archives::{self, RemoteArchive};

/// The starts of names that serve only Debian's own packaging.
const OF_PACKAGING: [&str; 7] = [
    "debhelper",
    "dh-",
    "dpkg-dev",
    "cdbs",
    "quilt",
    "autotools-dev",
    "d-shlibs",
];

pub(crate) fn unpack(
    provisioner: &Provisioner,
    request: &Request,
    name: &str,
    version: Option<&str>,
    into: &Utf8Path,
) -> Result<Obtained> {
    let index = SourceIndex::of(provisioner, &request.base)?;
    let exact = version.and_then(|version| index.find_exactly(name, version));
    let package = exact.or_else(|| index.find(name)).ok_or_else(|| {
        let maker = index
            .packages()
            .find(|package| package.binaries().any(|binary| binary == name));
        let hint = maker.map_or("check the spelling".into(), |maker| {
            format!("it is made from debian:{}", maker.name())
        });
        Error::input(format!("Debian has no source package named {name}"), hint)
    })?;
    if version.is_some_and(|version| version != package.version()) {
        let message = format!(
            "Debian no longer lists {name} {}",
            version.unwrap_or_default()
        );
        return Err(Error::input(
            message,
            format!("it has debian:{name}={}", package.version()),
        ));
    }
    let work = into.with_extension("unpacked");
    fs_err::create_dir_all(&work)?;
    let (mirror, mut control) = (DebianMirror::read()?.main, None);
    for (path, sha256) in package.files() {
        let file = path.rsplit('/').next().unwrap_or_default().to_owned();
        let (url, http) = (
            mirror.url(&path),
            Http::new(mirror.clone(), &provisioner.reporter)?,
        );
        let offer = RemoteArchive {
            http,
            url,
            version: None,
            sha256: Some(sha256.into()),
            released: None,
        };
        let archive = archives::download(provisioner, offer, into)?.ok_or_else(|| {
            Error::input(
                format!("the mirror of Debian's archive lacks {file}"),
                "use one that has sources too",
            )
        })?;
        fs_err::copy(archive.path(provisioner), work.join(&file))?;
        control = control.or(file.ends_with(".dsc").then_some((file, sha256)));
    }
    let (control, sha256) = control
        .ok_or_else(|| Error::input(format!("debian:{name} has no .dsc file"), "name another"))?;

    let plain = Request {
        base: request.base.clone(),
        ..Request::new(request.source.clone())
    };
    let build_env = BuildEnv::lay(provisioner, &plain, &Prerequisites::default(), None)?;
    let tool = Vec::from_iter(
        (!build_env.base_has("/usr/bin/dpkg-source"))
            .then(|| Fix::package(Origin::Debian, "dpkg-dev", "")),
    );
    let resolved_env = build_env
        .resolve(&tool)?
        .map_err(|why| Error::machine(why, "install dpkg-dev"))?;
    let mut environment = build_env.environment(&resolved_env, &[])?;
    environment
        .mounts
        .push(Mount::writable(&work, "/build/source"));
    let mut job = environment.job([
        "dpkg-source",
        "--no-check",
        "--no-copy",
        "--extract",
        &control,
        "tree",
    ]);
    job.folder = "/build/source".into();
    let finished = provisioner.sandbox()?.run(&job, &provisioner.reporter)?;
    if !finished.passed() || work.join("tree").is_symlink() {
        let why = finished
            .text()
            .lines()
            .last()
            .unwrap_or_default()
            .to_owned();
        return Err(Error::input(
            format!("cannot unpack debian:{name}: {why}"),
            "name another",
        ));
    }
    // These are quilt's copies of the files as they were.
    files::remove_tree(work.join("tree/.pc"))?;
    fs_err::rename(work.join("tree"), into)?;
    files::remove_tree(&work)?;

    let is_of_packaging = |name: &&str| OF_PACKAGING.iter().any(|start| name.starts_with(start));
    let listed = package.build_dependencies(request.mode == Mode::Test);
    let (of_packaging, others): (Vec<&str>, Vec<&str>) = listed.partition(is_of_packaging);
    // Repair finds a provider for a virtual one.
    let as_fixes = |names: Vec<&str>| -> Result<Vec<Fix>> {
        let names: Vec<String> = names.into_iter().map(real_package).collect();
        let known = build_env.in_the_archive(&names)?;
        Ok(Vec::from_iter(
            known
                .iter()
                .map(|name| Fix::package(Origin::Debian, name, "")),
        ))
    };
    let dependencies = as_fixes(others)?;
    let mut packaging = None;
    if builds_for_one_architecture(into) && provisioner.sandbox()?.has_overlays() {
        packaging = Some(as_fixes([of_packaging, vec!["dpkg-dev"]].concat())?);
    }
    let version = Some(package.version().to_owned());
    let exact = Source::Debian {
        name: name.into(),
        version: version.clone(),
    };
    Ok(Obtained {
        version,
        dependencies,
        packaging,
        ..Obtained::new(exact, name, sha256.into(), into)
    })
}

/// debhelper's levels and add-ons are virtual packages.
fn real_package(name: &str) -> String {
    match name {
        "debhelper-compat" => "debhelper".into(),
        "dh-sequence-python3" => "dh-python".into(),
        _ => name.replace("dh-sequence-", "dh-"),
    }
}

/// A rebuild runs `debian/rules build-arch`, which does nothing where every package is for all architectures.
fn builds_for_one_architecture(tree: &Utf8Path) -> bool {
    let control = files::read_contained(tree, "debian/control").unwrap_or_default();
    let mut architectures = control
        .lines()
        .filter_map(|line| line.strip_prefix("Architecture:"));
    files::contained(tree, "debian/rules").is_some()
        && architectures.any(|names| names.trim() != "all")
}

//! Puts a private copy of a project in its workspace. No code of the project runs.

mod cargo_folders;
mod cargo_registry;
mod folder;
mod git;
mod pypi;
mod tree;

use buildmend_model::{BuildSystem, Error, Event, Request, Result, Source, is_archive_name, names};
use buildmend_provision::{Http, Provisioner, archive, files};
use camino::{Utf8Path, Utf8PathBuf};
pub(crate) use cargo_folders::workspace_root;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
pub(crate) use tree::copy_tree;

/// The earliest time that a zip file, and so a wheel, can hold.
const EARLIEST_EPOCH: i64 = 315_532_800;

#[derive(Debug)]
pub(crate) struct Obtained {
    /// The source with its version or its revision filled in.
    pub(crate) exact: Source,
    /// Where in the copy the project is.
    pub(crate) subdirectory: Utf8PathBuf,
    /// What to call the project if its own files do not say.
    pub(crate) name: String,
    pub(crate) version: Option<String>,
    pub(crate) sha256: String,
    pub(crate) epoch: i64,
    /// When its registry took it in.
    pub(crate) released: Option<Timestamp>,
    /// The build system that its registry implies.
    pub(crate) system: Option<BuildSystem>,
    /// The user's own `.git`, which builds ask for a version.
    pub(crate) repository: Option<Utf8PathBuf>,
}

/// One version in a registry.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Release {
    version: String,
    sha256: String,
    released: Option<Timestamp>,
}

pub(crate) fn obtain(provisioner: &Provisioner, request: &Request, into: &Utf8Path) -> Result<Obtained> {
    provisioner.watch.send(Event::Working("getting the source"));
    let mut obtained = match &request.source {
        Source::Path(path) if path.is_dir() => folder::copy(provisioner, path, into)?,
        Source::Path(path) if path.is_file() && is_archive_name(path.as_str()) => {
            unpack(provisioner, &request.source, path, into)?
        }
        Source::Path(path) => {
            let why = if path.exists() { "is no folder, archive or recipe" } else { "does not exist" };
            let hint = "a source is a folder, an archive, a recipe (.toml), a git URL, crate:NAME or pypi:NAME";
            return Err(Error::input(format!("{path} {why}"), hint));
        }
        Source::Url(url) => {
            let archive = download(provisioner, url, request.sha256.as_deref(), into)?;
            unpack(provisioner, &request.source, &archive, into)?
        }
        Source::Git { url, revision } => git::clone(provisioner, url, revision.as_deref(), into)?,
        Source::Crate { name, version } => {
            let release = released(provisioner, &request.source, || {
                cargo_registry::fetch(provisioner, name, version.as_deref())
            })?;
            let exact = Source::Crate { name: name.clone(), version: Some(release.version.clone()) };
            from_registry(provisioner, exact, name, release, BuildSystem::Cargo, into)?
        }
        Source::Pypi { name, version } => {
            let release =
                released(provisioner, &request.source, || pypi::fetch(provisioner, name, version.as_deref()))?;
            let exact = Source::Pypi { name: name.clone(), version: Some(release.version.clone()) };
            from_registry(provisioner, exact, name, release, BuildSystem::Python, into)?
        }
    };
    if let Some(expected) = request.sha256.as_ref().filter(|expected| **expected != obtained.sha256) {
        return Err(Error::input(
            format!("the source has the hash {}, where {expected} was expected", obtained.sha256),
            "if you trust it, correct the recipe's hash, or give `replay` its folder with --source",
        ));
    }
    if let Some(subdirectory) = &request.subdirectory {
        let real = files::contained(into, obtained.subdirectory.join(subdirectory)).filter(|real| real.is_dir());
        let within = real.and_then(|real| Some(real.strip_prefix(into.canonicalize_utf8().ok()?).ok()?.to_owned()));
        obtained.subdirectory = within.ok_or_else(|| {
            Error::input(format!("the source has no folder {subdirectory}"), "correct `subdirectory`")
        })?;
    }
    Ok(obtained)
}

impl Obtained {
    fn new(exact: Source, name: &str, sha256: String, copy: &Utf8Path) -> Self {
        Self {
            exact,
            subdirectory: Utf8PathBuf::new(),
            name: name.into(),
            version: None,
            sha256,
            epoch: tree::newest_change(copy).max(EARLIEST_EPOCH),
            released: None,
            system: None,
            repository: None,
        }
    }
}

/// Where the archive with that hash is kept.
fn cached_archive(provisioner: &Provisioner, sha256: &str) -> Result<Utf8PathBuf> {
    Ok(provisioner.home.folder("sources")?.join(sha256))
}

fn is_cached(provisioner: &Provisioner, sha256: &str) -> Result<bool> {
    Ok(files::sha256_of_file(cached_archive(provisioner, sha256)?).is_ok_and(|actual| actual == sha256))
}

/// A published version never changes, so one that has been fetched needs no network again.
fn released(provisioner: &Provisioner, source: &Source, fetch: impl FnOnce() -> Result<Release>) -> Result<Release> {
    let is_exact = matches!(source, Source::Crate { version: Some(version), .. } | Source::Pypi { version: Some(version), .. } if names::is_version(version));
    let note = provisioner.home.folder("sources")?.join(format!("{}.json", files::short_hash(source.to_string())));
    if let Some(release) = fs_err::read(&note).ok().and_then(|bytes| serde_json::from_slice::<Release>(&bytes).ok())
        && is_exact
        && is_cached(provisioner, &release.sha256)?
    {
        return Ok(release);
    }
    let release = fetch()?;
    files::write_whole(&note, serde_json::to_vec(&release).map_err(std::io::Error::from)?)?;
    Ok(release)
}

fn from_registry(
    provisioner: &Provisioner,
    exact: Source,
    name: &str,
    release: Release,
    system: BuildSystem,
    into: &Utf8Path,
) -> Result<Obtained> {
    let unpacked = unpack(provisioner, &exact, &cached_archive(provisioner, &release.sha256)?, into)?;
    Ok(Obtained {
        name: name.into(),
        version: Some(release.version),
        released: release.released,
        system: Some(system),
        ..unpacked
    })
}

fn download(provisioner: &Provisioner, url: &str, sha256: Option<&str>, beside: &Utf8Path) -> Result<Utf8PathBuf> {
    if let Some(sha256) = sha256
        && is_cached(provisioner, sha256)?
    {
        return cached_archive(provisioner, sha256);
    }
    let url = url::Url::parse(url).map_err(|error| Error::input(format!("bad URL: {error}"), "correct the source"))?;
    let (server, file) = (url.host_str().unwrap_or_default(), beside.with_extension("download"));
    if !Http::new(&provisioner.watch, None)?.download(server, &url, None, &file)? {
        return Err(Error::input(format!("{server} has no {}", url.path()), "check the address"));
    }
    let cached = cached_archive(provisioner, &files::sha256_of_file(&file)?)?;
    fs_err::rename(file, &cached)?;
    Ok(cached)
}

/// Unpacks an archive, without the one folder that most keep everything in.
fn unpack(provisioner: &Provisioner, source: &Source, archive: &Utf8Path, into: &Utf8Path) -> Result<Obtained> {
    let unpacked = into.with_extension("unpacked");
    archive::unpack(archive, &unpacked, &provisioner.watch)?;
    let mut names = files::names_in(&unpacked);
    names.retain(|name| !["__MACOSX", "pax_global_header"].contains(&name.as_str()) && !name.starts_with("._"));
    let name = match names.as_slice() {
        [only] if unpacked.join(only).symlink_metadata()?.is_dir() => {
            fs_err::rename(unpacked.join(only), into)?;
            only.clone()
        }
        _ => {
            fs_err::rename(&unpacked, into)?;
            source.to_string().rsplit('/').next().unwrap_or_default().into()
        }
    };
    Ok(Obtained::new(source.clone(), &name, files::sha256_of_file(archive)?, into))
}

//! Puts a private copy of a project in its workspace. No code of the project runs.

mod archives;
mod cargo_folders;
mod cargo_registry;
mod debian;
pub(crate) mod empty_submodules;
mod folder;
mod git;
mod git_directory;
mod pypi;
mod snapshot;
mod submodules;
mod tree;

use buildmend_host::{archive, files};
use buildmend_model::{BuildSystem, Error, Event, Fix, Request, Result, Source, is_archive_name};
use buildmend_provision::Provisioner;
use camino::{Utf8Path, Utf8PathBuf};
pub use cargo_folders::packages_in;
pub(crate) use cargo_folders::{members, workspace_root};
pub(crate) use cargo_registry::index_path;
pub(crate) use folder::repository_around;
pub(crate) use git::Git;
pub use git::commits_between;
pub(crate) use git_directory::GitDirectory;
use jiff::Timestamp;
pub use pypi::python_releases;
pub use snapshot::Snapshot;
pub(crate) use tree::copy_tree;

/// The earliest time that a zip file, and so a wheel, can hold.
const EARLIEST_EPOCH: i64 = 315_532_800;

#[derive(Debug)]
pub(crate) struct Obtained {
    /// The source with its version or its revision filled in.
    pub(crate) exact: Source,
    /// Where in the copy the project is.
    pub(crate) subdirectory: Utf8PathBuf,
    /// How many directories lie between the top of the copy and the folder that the user named.
    pub(crate) depth_of_the_folder: usize,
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
    pub(crate) repository: Option<GitDirectory>,
    /// The code in the user's folder that git ignores, and that is therefore not in the copy.
    pub(crate) ignored_code: Vec<Utf8PathBuf>,
    /// The packages that its distribution builds it with.
    pub(crate) dependencies: Vec<Fix>,
}

pub(crate) fn obtain(provisioner: &Provisioner, request: &Request, into: &Utf8Path) -> Result<Obtained> {
    let reporter = &provisioner.reporter;
    reporter.send(Event::Working("getting the source"));
    let mut obtained = match &request.source {
        Source::Path(path) if path.is_dir() => folder::copy(provisioner, path, into)?,
        Source::Path(path) if path.is_file() && is_archive_name(path.as_str()) => {
            unpack(provisioner, &request.source, path, into)?
        }
        Source::Path(path) => {
            let why = if path.exists() { "is no folder, archive or recipe" } else { "does not exist" };
            let hint =
                "a source is a folder, an archive, a recipe (.toml), a git URL, crate:NAME, pypi:NAME or debian:NAME";
            return Err(Error::input(format!("{path} {why}"), hint));
        }
        Source::Url(url) => {
            let archive = archives::at_url(provisioner, url, request.sha256.as_deref(), into)?;
            unpack(provisioner, &request.source, &archive.path(provisioner), into)?
        }
        Source::Git { url, revision } => git::check_out(provisioner, url, revision.as_deref(), into)?,
        Source::Debian { name, version } => debian::unpack(provisioner, request, name, version.as_deref(), into)?,
        Source::Crate { name, version } => {
            let look_up = || cargo_registry::look_up(name, version.as_deref(), reporter);
            let at = |version| Source::Crate { name: name.clone(), version };
            let archive = archives::published(provisioner, at, version.as_deref(), look_up, into)?;
            from_registry(provisioner, at(archive.version.clone()), name, archive, BuildSystem::Cargo, into)?
        }
        Source::Pypi { name, version } => {
            let look_up = || pypi::look_up(name, version.as_deref(), pypi::python_of(request).as_ref(), reporter);
            let at = |version| Source::Pypi { name: name.clone(), version };
            let archive = archives::published(provisioner, at, version.as_deref(), look_up, into)?;
            from_registry(provisioner, at(archive.version.clone()), name, archive, BuildSystem::Python, into)?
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
            Error::input(format!("the source has no folder {subdirectory}"), "correct the subdirectory")
        })?;
    }
    Ok(obtained)
}

impl Obtained {
    pub(crate) fn is_a_folder(&self) -> bool {
        matches!(&self.exact, Source::Path(path) if path.is_dir())
    }

    fn new(exact: Source, name: &str, sha256: String, copy: &Utf8Path) -> Self {
        Self {
            exact,
            subdirectory: Utf8PathBuf::new(),
            depth_of_the_folder: 0,
            name: name.into(),
            version: None,
            sha256,
            epoch: tree::newest_change(copy).max(EARLIEST_EPOCH),
            released: None,
            system: None,
            repository: None,
            ignored_code: Vec::new(),
            dependencies: Vec::new(),
        }
    }
}

fn from_registry(
    provisioner: &Provisioner,
    exact: Source,
    name: &str,
    archive: archives::Archive,
    system: BuildSystem,
    into: &Utf8Path,
) -> Result<Obtained> {
    let unpacked = unpack(provisioner, &exact, &archive.path(provisioner), into)?;
    let archives::Archive { version, released, .. } = archive;
    Ok(Obtained { name: name.into(), version, released, system: Some(system), ..unpacked })
}

/// Unpacks an archive, without the one folder that most keep everything in.
fn unpack(provisioner: &Provisioner, source: &Source, archive: &Utf8Path, into: &Utf8Path) -> Result<Obtained> {
    let unpacked = into.with_extension("unpacked");
    archive::unpack(archive, &unpacked, &provisioner.reporter)?;
    let mut names = files::names_in(&unpacked);
    names.retain(|name| !["__MACOSX", "pax_global_header"].contains(&name.as_str()) && !name.starts_with("._"));
    let name = match names.as_slice() {
        [only] if unpacked.join(only).symlink_metadata()?.is_dir() => {
            fs_err::rename(unpacked.join(only), into)?;
            only.clone()
        }
        _ => {
            fs_err::rename(&unpacked, into)?;
            source.to_string().split('?').next().unwrap_or_default().rsplit('/').next().unwrap_or_default().into()
        }
    };
    git_directory::remove_credentials(into, &provisioner.reporter)?;
    Ok(Obtained::new(source.clone(), &name, files::sha256_of_file(archive)?, into))
}

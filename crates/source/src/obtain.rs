//! Puts a private copy of a project in its workspace. No code of the project runs.

use buildmend_host::files;
use buildmend_model::{BuildSystem, Error, Event, Request, Result, Source, is_archive_name};
use buildmend_provision::Provisioner;
use camino::Utf8Path;

use crate::obtained::Obtained;
use crate::unpacking::unpack;
use crate::{archives, cargo_registry, checkout, debian, folder, pypi};

pub fn obtain(provisioner: &Provisioner, request: &Request, into: &Utf8Path) -> Result<Obtained> {
    let reporter = &provisioner.reporter;
    reporter.send(Event::Working("getting the source"));
    let mut obtained = match &request.source {
        Source::Path(path) if path.is_dir() => folder::copy(provisioner, path, into)?,
        Source::Path(path) if path.is_file() && is_archive_name(path.as_str()) => {
            unpack(provisioner, &request.source, path, into)?
        }
        Source::Path(path) => {
            let why = if path.exists() {
                "is no folder, archive or recipe"
            } else {
                "does not exist"
            };
            let hint = "a source is a folder, an archive, a recipe (.toml), a git URL, crate:NAME, pypi:NAME or debian:NAME";
            return Err(Error::input(format!("{path} {why}"), hint));
        }
        Source::Url(url) => {
            let archive = archives::at_url(provisioner, url, request.sha256.as_deref(), into)?;
            unpack(
                provisioner,
                &request.source,
                &archive.path(provisioner),
                into,
            )?
        }
        Source::Git { url, revision } => {
            checkout::check_out(provisioner, url, revision.as_deref(), into)?
        }
        Source::Debian { name, version } => {
            debian::unpack(provisioner, request, name, version.as_deref(), into)?
        }
        Source::Crate { name, version } => {
            let look_up = || cargo_registry::look_up(name, version.as_deref(), reporter);
            let at = |version| Source::Crate {
                name: name.clone(),
                version,
            };
            let archive = archives::published(provisioner, at, version.as_deref(), look_up, into)?;
            from_registry(
                provisioner,
                at(archive.version.clone()),
                name,
                archive,
                BuildSystem::Cargo,
                into,
            )?
        }
        Source::Pypi { name, version } => {
            let look_up = || {
                pypi::look_up(
                    name,
                    version.as_deref(),
                    pypi::python_of(request).as_ref(),
                    reporter,
                )
            };
            let at = |version| Source::Pypi {
                name: name.clone(),
                version,
            };
            let archive = archives::published(provisioner, at, version.as_deref(), look_up, into)?;
            from_registry(
                provisioner,
                at(archive.version.clone()),
                name,
                archive,
                BuildSystem::Python,
                into,
            )?
        }
    };
    if let Some(expected) = request
        .sha256
        .as_ref()
        .filter(|expected| **expected != obtained.sha256)
    {
        return Err(Error::input(
            format!(
                "the source has the hash {}, where {expected} was expected",
                obtained.sha256
            ),
            "if you trust it, correct the recipe's hash, or give `replay` its folder with --source",
        ));
    }
    if let Some(subdirectory) = &request.subdirectory {
        let real = files::contained(into, obtained.subdirectory.join(subdirectory))
            .filter(|real| real.is_dir());
        let within = real.and_then(|real| {
            Some(
                real.strip_prefix(into.canonicalize_utf8().ok()?)
                    .ok()?
                    .to_owned(),
            )
        });
        obtained.subdirectory = within.ok_or_else(|| {
            Error::input(
                format!("the source has no folder {subdirectory}"),
                "correct the subdirectory",
            )
        })?;
    }
    Ok(obtained)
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
    let archives::Archive {
        version, released, ..
    } = archive;
    Ok(Obtained {
        name: name.into(),
        version,
        released,
        system: Some(system),
        ..unpacked
    })
}

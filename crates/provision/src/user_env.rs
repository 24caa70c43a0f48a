//! Prefixes for the user's own shell, outside any sandbox. Unlike the caches, nothing ever removes them.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use buildmend_host::{files, programs};
use buildmend_model::{Base, Error, Layer, Package, ResolvedEnv, Result};
use camino::{Utf8Path, Utf8PathBuf};

use crate::base::Root;
use crate::bases;
use crate::debian::Apt;
use crate::{Provisioner, build_env, cuda, layout};

fn place(provisioner: &Provisioner, layer: Layer, packages: &[Package]) -> Result<Utf8PathBuf> {
    let hashes: Vec<&str> = packages
        .iter()
        .map(|package| package.sha256.as_str())
        .collect();
    let layout = match layer {
        Layer::Python => " with pip",
        Layer::Debian => " with the headers beside them",
        _ if cuda::is_among(packages) => " with a toolkit",
        _ => "",
    };
    Ok(provisioner
        .home
        .folder("envs")?
        .join(&files::short_hash(format!("{layer:?} {hashes:?}{layout}"))[..12]))
}

pub fn from_conda_forge(
    provisioner: &Provisioner,
    layer: Layer,
    packages: &[Package],
) -> Result<Utf8PathBuf> {
    let prefix = place(provisioner, layer, packages)?;
    files::make_once(&prefix, &provisioner.reporter, |partial| {
        provisioner.conda.link(packages, partial, &prefix)?;
        copy_linked_files(partial)?;
        build_env::adapt(provisioner, layer, packages, partial, prefix.as_str())?;
        if layer == Layer::Python {
            add_pip(provisioner, partial)
        } else {
            Ok(())
        }
    })?;
    Ok(prefix)
}

/// The user may edit these files. By a hard link, that would reach the package cache and every later build.
fn copy_linked_files(prefix: &Utf8Path) -> std::io::Result<()> {
    let copy = prefix.join(".copy");
    let entries: Vec<_> = walkdir::WalkDir::new(prefix)
        .into_iter()
        .collect::<walkdir::Result<_>>()?;
    for entry in entries {
        let metadata = entry.metadata()?;
        if metadata.is_file() && metadata.nlink() > 1 {
            fs_err::copy(entry.path(), &copy)?;
            // Compiled bytecode holds its source's date.
            std::fs::File::open(&copy)?.set_modified(metadata.modified()?)?;
            fs_err::rename(&copy, entry.path())?;
        }
    }
    Ok(())
}

/// A build does without, but in a shell, `pip` would otherwise be another Python's.
fn add_pip(provisioner: &Provisioner, prefix: &Utf8Path) -> Result<()> {
    let mut python = Command::new(prefix.join("bin/python"));
    programs::run(
        python.args(["-I", "-m", "ensurepip"]).current_dir("/"),
        &provisioner.reporter,
    )?
    .map_err(|log| {
        Error::machine(
            format!("cannot add pip to that Python: {log}"),
            "check that the disk under BUILDMEND_HOME has room",
        )
    })?;
    let launcher = "#!/bin/sh\nexec \"${0%/*}/python\" -m pip \"$@\"\n";
    Ok(["pip", "pip3"].iter().try_for_each(|name| {
        files::write_script(&prefix.join(layout::EXPOSED).join(name), launcher)
    })?)
}

/// What `resolved_env`'s Debian packages put under `/usr`, made to work from another folder as far as libraries go.
/// None where this machine is not of the release that they were built for.
pub fn from_debian(
    provisioner: &Provisioner,
    base: &Base,
    resolved_env: &ResolvedEnv,
) -> Result<Option<Utf8PathBuf>> {
    if Root::host(provisioner)?.distribution() != resolved_env.distribution {
        return Ok(None);
    }
    let (root, packages) = (
        bases::open(provisioner, base)?,
        resolved_env.layer(Layer::Debian),
    );
    let Some(apt) = Apt::of(provisioner, &root) else {
        return Ok(None);
    };
    let prefix = place(provisioner, Layer::Debian, packages)?;
    files::make_once(&prefix, &provisioner.reporter, |partial| {
        let usr = apt.overlay(packages)?.join("usr");
        for entry in walkdir::WalkDir::new(&usr).min_depth(1) {
            let entry = entry.map_err(std::io::Error::from)?;
            let Some(name) =
                Utf8Path::from_path(entry.path()).and_then(|path| path.strip_prefix(&usr).ok())
            else {
                continue;
            };
            let (from, to) = (usr.join(name), partial.join(name));
            if entry.file_type().is_dir() {
                fs_err::create_dir(to)?;
            } else if let Ok(target) = from.read_link_utf8() {
                fs_err::os::unix::fs::symlink(moved_target(name, &target, &usr, &prefix), to)?;
            } else if name.extension() == Some("pc") {
                fs_err::write(
                    to,
                    String::from_utf8_lossy(&fs_err::read(from)?).replace("/usr", prefix.as_str()),
                )?;
            } else {
                fs_err::copy(from, to)?;
            }
        }
        Ok(add_this_machines_headers(partial)?)
    })?;
    Ok(Some(prefix))
}

/// Several packages share a folder of headers, which include each other by their bare names. This machine has the rest.
fn add_this_machines_headers(prefix: &Utf8Path) -> std::io::Result<()> {
    let entries = walkdir::WalkDir::new(prefix.join("include"))
        .min_depth(1)
        .into_iter()
        .flatten();
    let folders = entries
        .filter(|entry| entry.file_type().is_dir())
        .filter_map(|entry| entry.into_path().try_into().ok());
    for folder in folders.collect::<Vec<Utf8PathBuf>>() {
        let own = Utf8Path::new("/usr").join(folder.strip_prefix(prefix).unwrap_or(&folder));
        // The C library's must stay in their place in the compiler's search.
        let names = files::names_in(&own)
            .into_iter()
            .filter(|_| !own.as_str().ends_with("-linux-gnu"));
        for name in names.filter(|name| folder.join(name).symlink_metadata().is_err()) {
            fs_err::os::unix::fs::symlink(own.join(&name), folder.join(name))?;
        }
    }
    Ok(())
}

/// Where the link `name` must point: into the prefix if the packages hold its target, and else at this machine's own.
fn moved_target(
    name: &Utf8Path,
    target: &Utf8Path,
    unpacked: &Utf8Path,
    prefix: &Utf8Path,
) -> Utf8PathBuf {
    let installed = Utf8Path::new("/usr")
        .join(name.parent().unwrap_or(name))
        .join(target);
    let within = installed
        .strip_prefix("/usr")
        .or(installed.strip_prefix("/"))
        .unwrap_or(&installed);
    if unpacked.join(within).symlink_metadata().is_ok() {
        prefix.join(within)
    } else {
        installed
    }
}

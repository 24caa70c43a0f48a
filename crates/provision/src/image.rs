//! A base of the user's own: a folder, or the tar file that `docker export` writes.

use std::os::unix::fs::MetadataExt;

use buildmend_host::{archive, cache, files};
use buildmend_model::{Error, Event, Result};
use camino::{Utf8Path, Utf8PathBuf};
use sha2::{Digest, Sha256};

use crate::Provisioner;

/// Folders of an image that belong to the running system or to its users.
const NOT_OF_THE_SYSTEM: [&str; 13] = [
    "proc",
    "sys",
    "dev",
    "run",
    "tmp",
    "home",
    "root",
    "mnt",
    "media",
    "build",
    "buildmend",
    cache::MEASURE,
    crate::oci::VARIABLES,
];

/// Whether builds see the folder of that name at the top of a user's image.
pub fn is_of_the_system(name: &std::ffi::OsStr) -> bool {
    !NOT_OF_THE_SYSTEM.iter().any(|hidden| name == *hidden)
}

/// The folder that holds a user's image, and the image's hash.
pub(crate) fn open(provisioner: &Provisioner, path: &Utf8Path) -> Result<(Utf8PathBuf, String)> {
    const HINT: &str =
        "root:PATH takes the folder of a Linux system, or the tar file that `docker export` writes";
    let path = path.canonicalize_utf8().map_err(|error| {
        Error::input(format!("cannot open {path}: {error}"), HINT).with_source(error)
    })?;
    let bases = provisioner.home.folder("bases")?;
    // Reading a whole image takes seconds, so its hash is kept for as long as no file's metadata changes.
    let known = bases.join(format!(
        "hash-{}",
        &hash_image(&path, Depth::Metadata)?[..24]
    ));
    let hash = match fs_err::read_to_string(&known)
        .ok()
        .filter(|hash| buildmend_model::names::is_sha256(hash))
    {
        Some(hash) => hash,
        None => {
            provisioner
                .reporter
                .send(Event::Working("hashing the base"));
            let hash = if path.is_dir() {
                hash_image(&path, Depth::Contents)?
            } else {
                files::sha256_of_file(&path)?
            };
            files::write_whole(&known, &hash)?;
            hash
        }
    };
    let folder = if path.is_dir() {
        path.clone()
    } else {
        bases.join(format!("root-{}", &hash[..16]))
    };
    if folder != path {
        cache::keep(&folder, &provisioner.reporter, |partial| {
            archive::unpack(&path, partial, &provisioner.reporter)
        })?;
    }
    if ["bin/sh", "usr/bin/sh"]
        .iter()
        .all(|shell| folder.join(shell).symlink_metadata().is_err())
    {
        return Err(Error::input(format!("{path} holds no /bin/sh"), HINT));
    }
    Ok((folder, hash))
}

#[derive(Clone, Copy)]
enum Depth {
    Metadata,
    Contents,
}

fn hash_image(image: &Utf8Path, depth: Depth) -> Result<String> {
    let is_seen =
        |entry: &walkdir::DirEntry| entry.depth() != 1 || is_of_the_system(entry.file_name());
    let mut hasher = Sha256::new();
    // What this user cannot read, the build cannot either.
    for entry in walkdir::WalkDir::new(image)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_seen)
        .flatten()
    {
        let metadata = entry.metadata().map_err(std::io::Error::from)?;
        let state = match depth {
            Depth::Metadata => {
                format!(
                    "{} {} {}.{}",
                    metadata.ino(),
                    metadata.len(),
                    metadata.ctime(),
                    metadata.ctime_nsec()
                )
            }
            Depth::Contents if metadata.is_file() => {
                files::sha256_of_file(entry.path()).unwrap_or_default()
            }
            Depth::Contents => entry
                .path()
                .read_link()
                .unwrap_or_default()
                .display()
                .to_string(),
        };
        let name = entry.path().strip_prefix(image).unwrap_or(entry.path());
        hasher.update(format!(
            "{} {:o} {state}\0",
            name.display(),
            metadata.mode()
        ));
    }
    Ok(hex::encode(hasher.finalize()))
}

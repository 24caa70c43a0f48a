//! Files that survive a kill, and trees that may have been written by a stranger.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use buildmend_model::{Event, Reporter, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

pub use crate::removal::remove_tree;

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A name for a cache entry that stands for `text`.
pub fn short_hash(text: impl AsRef<[u8]>) -> String {
    sha256(text)[..24].to_owned()
}

/// The same for a value, by its JSON.
pub fn hash_of(value: &impl Serialize) -> String {
    short_hash(serde_json::to_vec(value).unwrap_or_default())
}

pub fn sha256_of_file(path: impl AsRef<Path>) -> io::Result<String> {
    let mut file = fs_err::File::open(path.as_ref())?;
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}

/// Writes `path` whole or not at all. A link at `path` is replaced, never followed.
pub fn write_whole(path: &Utf8Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    write_with_mode(path, bytes.as_ref(), 0o644)
}

pub fn write_json(path: &Utf8Path, value: &impl Serialize) -> io::Result<()> {
    write_whole(path, serde_json::to_vec(value)?)
}

/// None where it is absent or damaged, which for a cache is the same.
pub fn read_json<T: DeserializeOwned>(path: &Utf8Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub fn write_script(path: &Utf8Path, text: &str) -> io::Result<()> {
    write_with_mode(path, text.as_bytes(), 0o755)
}

fn write_with_mode(path: &Utf8Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs_err::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

pub fn is_younger_than(path: &Utf8Path, age: Duration) -> bool {
    path.metadata()
        .and_then(|metadata| metadata.modified())
        .is_ok_and(|time| time.elapsed().is_ok_and(|e| e < age))
}

/// The names in a folder, sorted; none if it cannot be read.
pub fn names_in(folder: &Utf8Path) -> Vec<String> {
    let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.map(|entry| entry.file_name().to_owned()).collect();
    names.sort();
    names
}

/// The real path of `path` under `root`, if it exists and no link takes it outside.
pub fn contained(root: &Utf8Path, path: impl AsRef<Utf8Path>) -> Option<Utf8PathBuf> {
    let real = root.join(path).canonicalize_utf8().ok()?;
    real.starts_with(root.canonicalize_utf8().ok()?)
        .then_some(real)
}

/// The text of a plain file under `root`, of at most 64 MiB. Links out, pipes and devices count as absent.
pub fn read_contained(root: &Utf8Path, path: impl AsRef<Utf8Path>) -> Option<String> {
    let file = contained(root, path)?;
    file.metadata()
        .ok()
        .filter(|metadata| metadata.is_file() && metadata.len() <= 64 << 20)?;
    Some(String::from_utf8_lossy(&fs::read(file).ok()?).into_owned())
}

/// The parts of the relative path between two folders, both named from the same place.
pub fn way_between<'a>(from: &Utf8Path, to: &'a Utf8Path) -> Vec<&'a str> {
    let shared = from
        .iter()
        .zip(to)
        .take_while(|(one, other)| one == other)
        .count();
    let mut parts = vec![".."; from.iter().count() - shared];
    parts.extend(to.iter().skip(shared));
    parts
}

/// One that is not there is no error.
pub fn remove_file(path: &Utf8Path) -> io::Result<()> {
    fs_err::remove_file(path).or_else(|error| {
        if error.kind() == ErrorKind::NotFound {
            Ok(())
        } else {
            Err(error)
        }
    })
}

/// Gives a tree another name and then removes it, since a cache that a kill left half removed would pass for whole.
pub fn remove_at_once(tree: &Utf8Path) -> io::Result<()> {
    let doomed = format!("{tree}.gone");
    remove_tree(&doomed)?;
    match fs_err::rename(tree, &doomed) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        renamed => renamed.and_then(|()| remove_tree(&doomed)),
    }
}

/// Makes `folder` exist and be empty.
pub fn empty_folder(folder: &Utf8Path) -> io::Result<()> {
    remove_tree(folder)?;
    fs_err::create_dir_all(folder)
}

/// Held by one process at a time, and let go by the kernel if that process is killed.
#[derive(Debug)]
pub struct Lock(#[expect(dead_code, reason = "closing the file is what releases it")] File);

impl Lock {
    pub fn try_take(path: &Utf8Path) -> io::Result<Option<Self>> {
        let file = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)?
            .into_parts()
            .0;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Held beside others of its kind. It keeps out only whoever takes the lock alone.
    pub fn share(path: &Utf8Path) -> io::Result<Self> {
        let file = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)?;
        let (file, _) = file.into_parts();
        file.lock_shared().map(|()| Self(file))
    }

    /// The lock under which `folder` is made or removed.
    pub fn beside(folder: &Utf8Path, reporter: &Reporter) -> Result<Self> {
        Self::take(Utf8Path::new(&format!("{folder}.lock")), reporter)
    }

    pub fn take(path: &Utf8Path, reporter: &Reporter) -> Result<Self> {
        loop {
            if let Some(lock) = Self::try_take(path)? {
                return Ok(lock);
            }
            reporter.send(Event::Working("waiting for another buildmend in this home"));
            reporter.pause(Duration::from_millis(100))?;
        }
    }
}

/// Makes `folder` with `fill`, unless it is there. It appears whole or not at all, and only one process makes it.
pub fn make_once(
    folder: &Utf8Path,
    reporter: &Reporter,
    fill: impl FnOnce(&Utf8Path) -> Result<()>,
) -> Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    let _lock = Lock::beside(folder, reporter)?;
    if !folder.is_dir() {
        let partial = Utf8PathBuf::from(format!("{folder}.partial"));
        empty_folder(&partial)?;
        if let Err(error) = fill(&partial) {
            // The first error is the one to tell; the next attempt clears whatever is left.
            let _ = remove_tree(&partial);
            return Err(error);
        }
        fs_err::rename(&partial, folder)?;
    }
    Ok(())
}

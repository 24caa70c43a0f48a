//! Copies and measures trees of files. Links are kept as links, and never followed.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use buildmend_host::archive::MAX_UNPACKED;
use buildmend_host::files;
use buildmend_model::{Error, Reporter, Result};
use camino::Utf8Path;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

/// Copies what `skip` lets through, with its times, which make and Cargo go by. Sockets, pipes and devices are left out.
pub fn copy_tree(
    from: &Utf8Path,
    to: &Utf8Path,
    reporter: &Reporter,
    mut skip: impl FnMut(&DirEntry) -> bool,
) -> Result<()> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::PermissionDenied => Error::input(
            Error::chain(&error),
            "make it readable, or have git ignore it",
        )
        .with_source(error),
        _ => error.into(),
    };
    let (mut entries, mut total) = (Vec::new(), 0_u64);
    for entry in WalkDir::new(from)
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !skip(entry))
    {
        reporter.proceed()?;
        let entry = entry.map_err(|error| unreadable(error.into()))?;
        total = total.saturating_add(
            entry
                .metadata()
                .map_err(|error| unreadable(error.into()))?
                .len(),
        );
        if total > MAX_UNPACKED {
            let message = format!(
                "{from} holds more than {} GiB, with {}",
                MAX_UNPACKED >> 30,
                entry.path().display()
            );
            return Err(Error::input(
                message,
                "have git ignore what the build does not need",
            ));
        }
        entries.push(entry);
    }
    entries.iter().try_for_each(|entry| {
        reporter.proceed()?;
        let target = to
            .as_std_path()
            .join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
        copy_entry(entry, &target).map_err(unreadable)
    })
}

fn copy_entry(entry: &DirEntry, target: &Path) -> io::Result<()> {
    let metadata = entry.metadata()?;
    if entry.depth() == 0 || metadata.is_dir() {
        fs_err::create_dir_all(target)?;
    } else if metadata.is_symlink() {
        fs_err::os::unix::fs::symlink(fs_err::read_link(entry.path())?, target)?;
    } else if metadata.is_file() {
        fs_err::copy(entry.path(), target)?;
        // Sources on a read-only share must still be patched and regenerated in the copy.
        let mode = if metadata.mode() & 0o100 == 0 {
            0o644
        } else {
            0o755
        };
        fs_err::set_permissions(target, std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        File::open(target)?.set_modified(metadata.modified()?)?;
    }
    Ok(())
}

fn files_of(tree: &Utf8Path) -> impl Iterator<Item = DirEntry> {
    let entries = WalkDir::new(tree)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    entries
        .flatten()
        .filter(|entry| !entry.file_type().is_dir())
}

/// A hash of every file's name, contents and right to run, and of every link's target.
pub(crate) fn hash(tree: &Utf8Path) -> Result<String> {
    let mut hasher = Sha256::new();
    for entry in files_of(tree) {
        let path = entry.path();
        let state = match fs_err::read_link(path) {
            Ok(target) => format!("link {}", target.display()),
            Err(_) => format!(
                "{:o} {}",
                fs_err::metadata(path)?.mode() & 0o100,
                files::sha256_of_file(path)?
            ),
        };
        hasher.update(format!(
            "{}\0{state}\0",
            path.strip_prefix(tree).unwrap_or(path).display()
        ));
    }
    Ok(hex::encode(hasher.finalize()))
}

/// Seconds since 1970 at which its newest file was changed.
pub(crate) fn newest_change(tree: &Utf8Path) -> i64 {
    let plain_files = files_of(tree).filter(|entry| entry.file_type().is_file());
    plain_files
        .filter_map(|entry| Some(entry.metadata().ok()?.mtime()))
        .max()
        .unwrap_or_default()
}

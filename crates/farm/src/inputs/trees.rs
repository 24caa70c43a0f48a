//! Puts a folder in an archive, without what a build has no business seeing.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use buildmend_host::archive::MAX_UNPACKED;
use buildmend_model::{Error, Reporter, Result};
use buildmend_provision::identity;
use camino::Utf8Path;
use walkdir::{DirEntry, WalkDir};

use super::packing::Packer;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tree {
    Plain,
    Toolchain,
    Base,
}

/// Adds the folder or file `from` under `name`.
pub(super) fn add(
    packer: &mut Packer,
    from: &Utf8Path,
    name: &Utf8Path,
    kind: Tree,
    reporter: &Reporter,
) -> Result<()> {
    let name_of = |entry: &DirEntry| -> PathBuf {
        let within = entry.path().strip_prefix(from).unwrap_or(entry.path());
        name.as_std_path()
            .components()
            .chain(within.components())
            .collect()
    };
    let is_wanted = |entry: &DirEntry| match kind {
        Tree::Base => entry.depth() != 1 || identity::is_of_the_system(entry.file_name()),
        Tree::Toolchain => entry.file_name() != ".git",
        Tree::Plain => true,
    };
    let mut total: u64 = 0;
    for entry in WalkDir::new(from)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_wanted)
    {
        reporter.proceed()?;
        let added = entry
            .map_err(io::Error::from)
            .and_then(|entry| add_entry(packer, &entry, &name_of(&entry), from, kind));
        total += match added {
            // What this user cannot read, their own builds cannot either.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => 0,
            other => other?,
        };
        if total > MAX_UNPACKED {
            let message = format!("{from} holds more than {} GiB", MAX_UNPACKED >> 30);
            return Err(Error::input(
                message,
                "name a folder that holds only what builds need",
            ));
        }
    }
    Ok(())
}

/// Gives the bytes that it adds. Sockets, pipes and devices are left out.
fn add_entry(
    packer: &mut Packer,
    entry: &DirEntry,
    name: &Path,
    top: &Utf8Path,
    kind: Tree,
) -> io::Result<u64> {
    let metadata = entry.metadata()?;
    if metadata.is_dir() {
        packer.add_folder(name)?;
    } else if metadata.is_symlink() {
        let target = fs_err::read_link(entry.path())?;
        // A worker keeps a toolchain at another path, where a link to its own files must still hold.
        let within = target
            .strip_prefix(top)
            .ok()
            .filter(|_| kind == Tree::Toolchain);
        let relative = within.map(|within| {
            Path::new(&"../".repeat(entry.depth().saturating_sub(1)))
                .join(".")
                .join(within)
        });
        packer.add_link(name, relative.as_ref().unwrap_or(&target))?;
    } else if metadata.is_file() {
        packer.add_file(name, fs_err::File::open(entry.path())?)?;
    }
    Ok(metadata.len())
}

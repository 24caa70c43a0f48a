//! Puts a folder in an archive, without what a build has no business seeing.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use buildmend_model::{Error, Result, Watch};
use buildmend_provision::archive::MAX_UNPACKED;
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
pub(super) fn add(packer: &mut Packer, from: &Utf8Path, name: &Utf8Path, kind: Tree, watch: &Watch) -> Result<()> {
    let name_of = |entry: &DirEntry| -> PathBuf {
        let within = entry.path().strip_prefix(from).unwrap_or(entry.path());
        name.as_std_path().components().chain(within.components()).collect()
    };
    let is_wanted = |entry: &DirEntry| match kind {
        Tree::Base => entry.depth() != 1 || identity::is_of_the_system(entry.file_name()),
        Tree::Plain | Tree::Toolchain => !is_private_to_git(&name_of(entry)),
    };
    let mut total: u64 = 0;
    for entry in WalkDir::new(from).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        watch.proceed()?;
        let added =
            entry.map_err(io::Error::from).and_then(|entry| add_entry(packer, &entry, &name_of(&entry), from, kind));
        total += match added {
            // What this user cannot read, their own builds cannot either.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => 0,
            other => other?,
        };
        if total > MAX_UNPACKED {
            let message = format!("{from} holds more than {} GiB", MAX_UNPACKED >> 30);
            return Err(Error::input(message, "name a folder that holds only what builds need"));
        }
    }
    Ok(())
}

/// Gives the bytes that it adds. Sockets, pipes and devices are left out.
fn add_entry(packer: &mut Packer, entry: &DirEntry, name: &Path, top: &Utf8Path, kind: Tree) -> io::Result<u64> {
    let metadata = entry.metadata()?;
    if metadata.is_dir() {
        packer.add_folder(name)?;
    } else if metadata.is_symlink() {
        let target = fs_err::read_link(entry.path())?;
        // A worker keeps a toolchain at another path, where a link to its own files must still hold.
        let within = target.strip_prefix(top).ok().filter(|_| kind == Tree::Toolchain);
        let relative =
            within.map(|within| Path::new(&"../".repeat(entry.depth().saturating_sub(1))).join(".").join(within));
        packer.add_link(name, relative.as_ref().unwrap_or(&target))?;
    } else if metadata.is_file() && is_in_git(name) && entry.file_name() == "config" {
        let settings = fs_err::read(entry.path())?;
        packer.add_bytes(name, format_settings(&String::from_utf8_lossy(&settings)).as_bytes())?;
    } else if metadata.is_file() {
        packer.add_file(name, fs_err::File::open(entry.path())?)?;
    }
    Ok(metadata.len())
}

/// Whether it is one of a repository's own files, as opposed to a branch that has such a name.
fn is_in_git(name: &Path) -> bool {
    let mut within = name.iter().skip_while(|part| *part != ".git").peekable();
    within.peek().is_some() && within.all(|part| part != "refs")
}

/// These may hold a remote's address with its login.
fn is_private_to_git(name: &Path) -> bool {
    is_in_git(name) && ["hooks", "logs", "FETCH_HEAD", "config.worktree"].iter().any(|last| name.ends_with(last))
}

/// Of a repository's settings, only those without which git cannot read it. CI systems put a token among the others.
fn format_settings(settings: &str) -> String {
    let section = |name: &str, keys: [&str; 2]| {
        let is_kept =
            |line: &&str| line.split_once('=').is_some_and(|(key, _)| keys.contains(&&*key.trim().to_lowercase()));
        format!("[{name}]\n{}\n", settings.lines().filter(is_kept).collect::<Vec<_>>().join("\n"))
    };
    section("core", ["repositoryformatversion", "filemode"]) + &section("extensions", ["objectformat", "refstorage"])
}

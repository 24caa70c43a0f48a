//! What this machine's base and toolchains are, in terms that compare with another machine's.

use std::os::unix::ffi::OsStrExt;

use buildmend_host::programs;
use buildmend_model::{Error, Platform, Result, Toolchain};
use camino::{Utf8Path, Utf8PathBuf};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::base;
pub use crate::image::is_of_the_system;
use crate::toolchain::{compilers, holds_the_home, python, rust};

/// Where the files are that builds run, include and link.
const SYSTEM: [&str; 8] = [
    "bin",
    "include",
    "lib",
    "lib64",
    "libexec",
    "local/bin",
    "local/include",
    "local/lib",
];
/// These differ between two machines made from one image, and no build uses them.
const PASSED_OVER: [&str; 4] = ["__pycache__", "buildmend", "firmware", "modules"];

/// One thing that `host` stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Base,
    Rust,
    /// A C compiler on `PATH` that is not the base's.
    Cc,
    Python,
}

impl Part {
    pub const ALL: [Self; 4] = [Self::Base, Self::Rust, Self::Cc, Self::Python];

    pub fn name(self) -> &'static str {
        match self {
            Self::Base => "base",
            Self::Rust => "rust",
            Self::Cc => "cc",
            Self::Python => "python",
        }
    }

    /// Short, and fit to show. It holds no path or time, which differ between equal machines.
    pub fn fingerprint(self) -> String {
        let found = match self {
            Self::Base => {
                let listing = hash_listing(SYSTEM.map(|folder| Utf8Path::new("/usr").join(folder)));
                Some(format!("{} #{listing}", base::distribution("/".into())))
            }
            Self::Rust => {
                rust::on_path().and_then(|sysroot| version(&sysroot.join("bin/rustc"), "--version"))
            }
            Self::Cc => compilers::on_path()
                .and_then(|prefix| version(&compilers::in_folder(&prefix)?[0], "--version")),
            Self::Python => python::on_path().and_then(|(program, _)| version(&program, "-VV")),
        };
        found.unwrap_or_else(|| "none".into())
    }
}

fn version(program: &Utf8Path, flag: &str) -> Option<String> {
    Some(programs::ask(program, &[flag])?.lines().next()?.into())
}

/// A hash of the names and sizes of files. Reading them all would take minutes.
fn hash_listing(folders: impl IntoIterator<Item = Utf8PathBuf>) -> String {
    let is_seen = |entry: &DirEntry| PASSED_OVER.iter().all(|name| entry.file_name() != *name);
    let mut hasher = Sha256::new();
    for folder in folders {
        let entries = WalkDir::new(&folder)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_seen)
            .flatten();
        for entry in entries.filter(|entry| !entry.file_type().is_dir()) {
            hasher.update(
                entry
                    .path()
                    .strip_prefix(&folder)
                    .unwrap_or(entry.path())
                    .as_os_str()
                    .as_bytes(),
            );
            hasher.update(
                entry
                    .metadata()
                    .map_or(0, |metadata| metadata.len())
                    .to_le_bytes(),
            );
        }
    }
    hex::encode(&hasher.finalize()[..6])
}

/// The folder that holds a `path:` or `rustup:` toolchain, and nothing else.
pub fn folder_of(toolchain: &Toolchain, platform: Platform) -> Result<Utf8PathBuf> {
    let folder = match toolchain {
        Toolchain::Path(folder) if compilers::in_folder(folder).is_some() => Some(folder.clone()),
        other => rust::named(other, platform)?,
    };
    folder.filter(|folder| !holds_the_home(folder)).ok_or_else(|| {
        let message = format!("{toolchain} is not a toolchain of its own: its bin must hold rustc, clang, gcc or cc");
        Error::input(message, "name the folder that holds the toolchain's bin and lib")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_follows_the_files_and_not_their_place_or_age() {
        let listing = |files: &[(&str, &str)]| {
            let folder = tempfile::tempdir().unwrap();
            let folder = Utf8Path::from_path(folder.path()).unwrap();
            files.iter().for_each(|(name, text)| {
                buildmend_host::files::write_whole(&folder.join(name), text).unwrap()
            });
            hash_listing([folder.to_owned()])
        };
        let plain = listing(&[("a/zlib.h", "1.3")]);
        assert_eq!(
            plain,
            listing(&[("a/zlib.h", "1.3"), ("a/__pycache__/b.pyc", "")])
        );
        assert_ne!(plain, listing(&[("a/zlib.h", "1.3.1")]));
        assert_ne!(plain, listing(&[("a/zlib.h", "1.3"), ("a/alsa.h", "")]));
    }
}

//! Tells whether two builds on this machine stand on the same base and toolchains, under the same buildmend.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::sync::PoisonError;

use buildmend_host::files;
use buildmend_sandbox::Mount;
use camino::Utf8Path;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use super::BuildEnv;

/// Large, or rewritten by mere use, and read by no build.
const PASSED_OVER: [&str; 6] = [
    "share/doc",
    "share/man",
    "share/locale",
    "lib/firmware",
    "lib/modules",
    "__pycache__",
];

impl BuildEnv<'_> {
    /// It goes by the sizes and times of the user's own files, and so means nothing on another machine.
    pub fn fingerprint(&self) -> String {
        let mounts = self
            .root
            .is_host()
            .then(|| self.root.mounts(None))
            .into_iter()
            .flatten();
        let trees = mounts
            .chain(self.mounts.clone())
            .filter_map(|mount| match mount {
                // What is in the home is named after its contents.
                Mount::ReadOnly { from, .. } if from.starts_with(self.provisioner.home.path()) => {
                    Some(from.to_string())
                }
                Mount::ReadOnly { from, .. } => Some(self.state_of_tree(&from)),
                _ => None,
            });
        // Its rules and its phases decide a result as much as a compiler does.
        let program = std::fs::metadata("/proc/self/exe")
            .ok()
            .map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
        files::hash_of(&(
            &self.root.id,
            &self.resolved_env,
            trees.collect::<Vec<_>>(),
            program,
        ))
    }

    fn state_of_tree(&self, tree: &Utf8Path) -> String {
        let mut known = self
            .provisioner
            .trees
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let read = || {
            let (mut hasher, hidden) = (Sha256::new(), self.private_folders());
            let is_seen = |entry: &DirEntry| {
                let path = entry.path();
                !entry.file_type().is_dir()
                    || !(PASSED_OVER.iter().any(|end| path.ends_with(end))
                        || hidden.iter().any(|folder| folder == path))
            };
            let entries = WalkDir::new(tree)
                .sort_by_file_name()
                .into_iter()
                .filter_entry(is_seen)
                .flatten();
            for entry in entries.filter(|entry| !entry.file_type().is_dir()) {
                let Ok(file) = entry.metadata() else { continue };
                hasher.update(entry.path().as_os_str().as_bytes());
                for number in [
                    file.len().cast_signed(),
                    file.ino().cast_signed(),
                    file.mtime(),
                    file.mtime_nsec(),
                ] {
                    hasher.update(number.to_le_bytes());
                }
            }
            hex::encode(hasher.finalize())
        };
        known.entry(tree.into()).or_insert_with(read).clone()
    }
}

//! Tells whether two builds on this machine stand on the same base and toolchains.

use std::os::unix::fs::MetadataExt;
use std::sync::PoisonError;

use buildmend_sandbox::Mount;
use camino::Utf8Path;
use walkdir::WalkDir;

use super::Foundation;
use crate::files;

/// What changes whenever software is installed on a system. Reading all of `/usr` would take seconds.
const SIGNS_OF_CHANGE: &str = "/var/lib/dpkg/status /var/lib/rpm/rpmdb.sqlite /var/lib/pacman/local /etc/ld.so.cache \
    /etc/alternatives /usr/bin /usr/include /usr/lib /usr/lib64 /usr/local /usr/local/bin /usr/local/include /usr/local/lib";

impl Foundation<'_> {
    /// It goes by the sizes and times of the user's own files, and so means nothing on another machine.
    pub fn fingerprint(&self) -> String {
        let signs = SIGNS_OF_CHANGE.split_whitespace().filter(|_| self.root.is_host());
        let system: Vec<_> = signs.map(|path| std::fs::metadata(path).ok().map(|sign| state(&sign))).collect();
        let users_own = self.mounts.iter().filter_map(|mount| match mount {
            // What is in the home is named after its contents.
            Mount::ReadOnly { from, .. } if from.starts_with(self.provisioner.home.path()) => Some(from.to_string()),
            Mount::ReadOnly { from, .. } => Some(self.state_of_tree(from)),
            _ => None,
        });
        let all = (&self.root.id, &self.setup, system, users_own.collect::<Vec<_>>());
        files::short_hash(format!("{all:?}"))
    }

    fn state_of_tree(&self, tree: &Utf8Path) -> String {
        let mut known = self.provisioner.trees.lock().unwrap_or_else(PoisonError::into_inner);
        let read = || {
            let entries = WalkDir::new(tree).sort_by_file_name().into_iter();
            let entries = entries.filter_entry(|entry| !entry.path().ends_with("share/doc")).flatten();
            let states = entries.filter_map(|entry| Some((state(&entry.metadata().ok()?), entry.into_path())));
            files::short_hash(format!("{:?}", states.collect::<Vec<_>>()))
        };
        known.entry(tree.into()).or_insert_with(read).clone()
    }
}

fn state(metadata: &std::fs::Metadata) -> (u64, i64, i64) {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

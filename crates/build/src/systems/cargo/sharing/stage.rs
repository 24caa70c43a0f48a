//! The sandbox in which shared dependencies are compiled. Of the project it holds the manifests and no code.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use buildmend_host::files;
use buildmend_model::Result;
use buildmend_provision::layout;
use buildmend_sandbox::{Job, Mount};
use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::Timespec;
use walkdir::{DirEntry, WalkDir};

use super::graph::unit_hash;
use crate::runner::Runner;
use crate::systems::cargo::fetch::CARGO_HOME;
use crate::workspace::{OUT, SRC};

const WRITABLE: [(&str, &str); 3] = [("out", OUT), ("home", layout::HOME), ("tmp", "/tmp")];

pub(super) struct Stage {
    folder: Utf8PathBuf,
    job: Job,
}

impl Stage {
    pub(super) fn set_up(runner: &Runner<'_>) -> Result<Self> {
        let folder = runner.workspace.path("stage");
        files::empty_folder(&folder)?;
        outline(&runner.workspace.source(), &folder.join("outline"))?;
        let mut job = runner.job(["cargo"]);
        job.mounts.retain(|mount| {
            !mount.at().starts_with(SRC) && WRITABLE.iter().all(|(_, at)| mount.at() != *at)
        });
        for mount in &mut job.mounts {
            if let Mount::CopyOnWrite { changes, .. } = mount {
                *changes = folder.join("scratch/changes");
            }
        }
        job.mounts
            .push(Mount::read_only(folder.join("outline"), SRC));
        job.mounts.extend(
            WRITABLE.map(|(name, at)| Mount::writable(folder.join("scratch").join(name), at)),
        );
        let wrapper = runner
            .workspace
            .helper("only-these", include_str!("../../../helpers/only-these.sh"))?;
        job.variables.insert("RUSTC_WRAPPER".into(), wrapper);
        Ok(Self { folder, job })
    }

    pub(super) fn target(&self) -> Utf8PathBuf {
        self.folder.join("scratch/out")
    }

    /// Forgets all that earlier jobs wrote, and gives a job in which Cargo can compile only `packages`.
    pub(super) fn fresh_job(
        &self,
        arguments: &[String],
        more: &[&str],
        packages: &BTreeSet<&str>,
    ) -> Result<Job> {
        let scratch = self.folder.join("scratch");
        files::remove_tree(&scratch)?;
        for name in WRITABLE
            .map(|(name, _)| name)
            .into_iter()
            .chain(["changes"])
        {
            fs_err::create_dir_all(scratch.join(name))?;
        }
        let mut job = self.job.clone();
        job.command.extend(
            arguments
                .iter()
                .cloned()
                .chain(more.iter().map(ToString::to_string)),
        );
        job.variables.insert(
            "ONLY_THESE".into(),
            packages
                .iter()
                .map(|folder| format!("|{folder}|"))
                .collect(),
        );
        Ok(job)
    }

    /// The paths in the target folder by their unit's hash. None if a build script wrote outside its own folder, since
    /// no unit then holds all that was made. `seeded` is the time that the units from the cache were given.
    pub(super) fn products(&self, seeded: Timespec) -> Option<HashMap<String, Vec<Utf8PathBuf>>> {
        let target = self.target();
        let mut products: HashMap<String, Vec<Utf8PathBuf>> = HashMap::new();
        let (mut old, mut new) = (BTreeSet::new(), BTreeSet::new());
        for entry in WalkDir::new(&target).min_depth(1) {
            let entry = entry.ok()?;
            let (metadata, path) = (entry.metadata().ok()?, Utf8Path::from_path(entry.path())?);
            let (name, path) = (path.file_name()?, path.strip_prefix(&target).ok()?);
            let Some(hash) = unit_hash(path.as_str()) else {
                if metadata.is_dir() || name.starts_with('.') || name == "CACHEDIR.TAG" {
                    continue;
                }
                return None;
            };
            if (metadata.mtime(), metadata.mtime_nsec()) == (seeded.tv_sec, seeded.tv_nsec) {
                old.insert(hash.to_owned());
            } else if !metadata.is_dir() && path.iter().any(|part| part == "out") {
                new.insert(hash.to_owned());
            }
            // Cargo makes this second name for a build script again whenever it is needed.
            if !(name.starts_with("build-script-") && metadata.nlink() > 1) {
                products.entry(hash.into()).or_default().push(path.into());
            }
        }
        old.is_disjoint(&new).then_some(products)
    }

    /// Whether the last job wrote beside the source of `package`, which no other build would see.
    pub(super) fn has_changed(&self, package: &Utf8Path) -> bool {
        let changes = self.folder.join("scratch/changes/upper");
        let untouched = self.job.mounts.iter().find_map(|mount| match mount {
            Mount::CopyOnWrite { from, .. } => Some(from.as_std_path()),
            _ => None,
        });
        let stamp = |file: &Path| {
            file.symlink_metadata()
                .ok()
                .map(|file| (file.len(), file.modified().ok()))
        };
        // A probe's passing file leaves an empty folder. With no namespaces, every file is there, as a copy.
        let is_changed = |entry: DirEntry| {
            let original = untouched
                .zip(entry.path().strip_prefix(&changes).ok())
                .map(|(top, path)| top.join(path));
            !entry.file_type().is_dir()
                && original.and_then(|file| stamp(&file)) != stamp(entry.path())
        };
        let within = package.strip_prefix(CARGO_HOME);
        within.is_ok_and(|within| {
            WalkDir::new(changes.join(within))
                .into_iter()
                .flatten()
                .any(is_changed)
        })
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // What is left goes with the workspace.
        let _ = files::remove_tree(&self.folder);
    }
}

/// Copies the manifests and lockfiles of `source`, with an empty file for each Rust file, which is how Cargo finds targets.
fn outline(source: &Utf8Path, into: &Utf8Path) -> io::Result<()> {
    for entry in WalkDir::new(source)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
    {
        let entry = entry?;
        let Some(within) =
            Utf8Path::from_path(entry.path()).and_then(|path| path.strip_prefix(source).ok())
        else {
            continue;
        };
        let text = match within.file_name() {
            Some("Cargo.toml" | "Cargo.lock") => files::read_contained(source, within),
            _ => {
                (within.extension() == Some("rs") && !entry.file_type().is_dir()).then(String::new)
            }
        };
        if let (Some(text), Some(folder)) = (text, within.parent()) {
            fs_err::create_dir_all(into.join(folder))?;
            fs_err::write(into.join(within), text)?;
        }
    }
    Ok(())
}

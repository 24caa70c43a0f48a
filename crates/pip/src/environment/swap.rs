//! Moves a [`Change`] into an environment, and undoes one that was cut off.
//!
//! The journal is the change itself, and its name says how far it got: the old files are being set aside, the new ones
//! are being moved in, or both are done. Undoing goes back through the same names, so it may be cut off too.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::time::Duration;

use buildmend_host::files::{self, Lock};
use buildmend_model::{Error, Event, Reporter, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::{Change, Distribution, Layout, Stage};

/// uv locks the same file, of a venv and of a stage.
pub(super) const LOCK: &str = ".lock";
/// In the environment, so that its files move by a rename.
const WORK: &str = ".buildmend-install";
const SETTING_ASIDE: &str = "setting-aside.json";
const MOVING_IN: &str = "moving-in.json";
const DONE: &str = "done.json";
/// Holds each old file, under its number in the journal.
const ASIDE: &str = "old";

/// An environment that is whole, and that nobody else is changing.
pub(crate) struct LockedEnvironment {
    prefix: Utf8PathBuf,
    sites: [Utf8PathBuf; 2],
    work: Utf8PathBuf,
    reporter: Reporter,
    _lock: Lock,
}

impl LockedEnvironment {
    /// None if it may not be written.
    pub(crate) fn take(layout: &Layout, reporter: &Reporter) -> Result<Option<Self>> {
        let lock = loop {
            match Lock::try_take(&layout.prefix.join(LOCK)) {
                Ok(Some(lock)) => break lock,
                Ok(None) => reporter.send(Event::Working(
                    "waiting for another installer in this environment",
                )),
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                    ) =>
                {
                    return Ok(None);
                }
                Err(error) => return Err(unchanged(&layout.prefix, &error)),
            }
            reporter.pause(Duration::from_millis(50))?;
        };
        let locked = Self {
            prefix: layout.prefix.clone(),
            sites: [layout.purelib.clone(), layout.platlib.clone()],
            work: layout.prefix.join(WORK),
            reporter: reporter.clone(),
            _lock: lock,
        };
        locked.recover()?;
        Ok(Some(locked))
    }

    /// Whether an installation is under way there, or was cut off.
    pub(crate) fn is_unfinished(prefix: &Utf8Path) -> bool {
        prefix.join(WORK).exists()
    }

    pub(crate) fn stage(&self, layout: &Layout, installed: &[Distribution]) -> Result<Stage> {
        self.clear()?;
        // A uv that has outlived its buildmend may still write to an earlier one.
        let root = self
            .work
            .join(format!("stage-{}", buildmend_build::new_id()));
        Stage::new(root, layout, installed)
    }

    /// The change stands only if `verify` then passes. A signal does not stop it, since it takes only a moment.
    pub(crate) fn apply(&self, change: &Change, verify: impl FnOnce() -> Result<()>) -> Result<()> {
        let moved = self
            .move_files(change)
            .map_err(|error| unchanged(&self.prefix, &error));
        let done = || {
            self.rename_journal(MOVING_IN, DONE)
                .map_err(|error| unchanged(&self.prefix, &error))
        };
        if let Err(error) = moved.and_then(|()| verify()).and_then(|()| done()) {
            self.undo(change).map_err(|error| self.not_undone(&error))?;
            return Err(error);
        }
        self.remove_empty(&change.emptied);
        // The next command would clear what is left.
        let _ = files::remove_file(&self.work.join(DONE));
        Ok(())
    }

    fn move_files(&self, change: &Change) -> io::Result<()> {
        fs_err::create_dir_all(self.work.join(ASIDE))?;
        files::write_json(&self.work.join(SETTING_ASIDE), change)?;
        for (number, entry) in change.old.iter().enumerate() {
            match move_file(&self.prefix.join(&entry.path), &self.aside(number)) {
                // Through a linked folder, a file has two paths.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                moved => moved?,
            }
        }
        self.rename_journal(SETTING_ASIDE, MOVING_IN)?;
        for folder in &change.made {
            fs_err::create_dir_all(self.prefix.join(folder))?;
        }
        for entry in &change.new {
            // The old release had a folder where the new one has a file.
            if change.emptied.contains(&entry.path) {
                self.remove_empty(
                    change
                        .emptied
                        .iter()
                        .filter(|folder| folder.starts_with(&entry.path)),
                );
            }
            move_file(&entry.staged, &self.prefix.join(&entry.path))?;
        }
        Ok(())
    }

    fn recover(&self) -> Result<()> {
        for name in [SETTING_ASIDE, MOVING_IN, DONE] {
            let journal = self.work.join(name);
            if !journal.exists() {
                continue;
            }
            let change: Change = files::read_json(&journal).ok_or_else(|| {
                Error::machine(
                    format!(
                        "an installation was cut off, and its journal {journal} cannot be read"
                    ),
                    format!(
                        "delete {}, and install the packages again with --force-reinstall",
                        self.work
                    ),
                )
            })?;
            if name == DONE {
                self.remove_empty(&change.emptied);
                files::remove_file(&journal)?;
                self.reporter.send(Event::Notice(
                    "an earlier installation was cut off, and is now finished",
                ));
            } else {
                self.undo(&change)
                    .map_err(|error| self.not_undone(&error))?;
                self.reporter.send(Event::Notice(
                    "an earlier installation was cut off, and is now undone",
                ));
            }
        }
        self.clear()
    }

    fn undo(&self, change: &Change) -> io::Result<()> {
        let is_moving_in = self.work.join(MOVING_IN).exists();
        if !is_moving_in && !self.work.join(SETTING_ASIDE).exists() {
            return Ok(());
        }
        let reinstalled = self.reinstalled_since(change, is_moving_in);
        if is_moving_in {
            for entry in change
                .new
                .iter()
                .rev()
                .filter(|entry| !reinstalled.contains(&entry.package))
            {
                let place = self.prefix.join(&entry.path);
                remove_if_a_file(&partial(&place))?;
                remove_if_a_file(&place)?;
            }
            for folder in &change.made {
                let _ = files::remove_tree(self.prefix.join(folder).join("__pycache__"));
            }
            self.remove_empty(&change.made);
            self.rename_journal(MOVING_IN, SETTING_ASIDE)?;
        }
        for (number, entry) in change.old.iter().enumerate().rev() {
            let (aside, place) = (self.aside(number), self.prefix.join(&entry.path));
            if aside.symlink_metadata().is_ok() && !reinstalled.contains(&entry.package) {
                fs_err::create_dir_all(place.parent().unwrap_or(&place))?;
                move_file(&aside, &place)?;
            }
        }
        self.remove_empty(&change.emptied);
        files::remove_file(&self.work.join(SETTING_ASIDE))
    }

    /// The packages that the user has meanwhile mended with another tool. Those stay as they are.
    fn reinstalled_since(&self, change: &Change, is_moving_in: bool) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for package in self
            .sites
            .iter()
            .flat_map(|site| Distribution::all_in(site))
        {
            let Ok(hash) = files::sha256_of_file(package.info.join("RECORD")) else {
                continue;
            };
            let is_ours = change.old_records.contains(&hash)
                || (is_moving_in && change.new_records.contains(&hash));
            if !is_ours {
                names.insert(package.name);
            }
        }
        names
    }

    /// Removes the stages and the old files, unless a journal still needs them.
    fn clear(&self) -> Result<()> {
        if [SETTING_ASIDE, MOVING_IN]
            .iter()
            .any(|name| self.work.join(name).exists())
        {
            return Ok(());
        }
        for name in files::names_in(&self.work) {
            let lock = self.work.join(name).join(LOCK);
            if lock.exists() {
                drop(Lock::take(&lock, &self.reporter)?);
            }
        }
        match files::remove_tree(&self.work) {
            // A uv that has outlived its buildmend has only just started. The next command clears its stage.
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => Ok(removed?),
        }
    }

    /// `folders` has parents first. Those that hold anything stay.
    fn remove_empty<'f>(
        &self,
        folders: impl IntoIterator<Item = &'f Utf8PathBuf, IntoIter: DoubleEndedIterator>,
    ) {
        for folder in folders.into_iter().rev() {
            let _ = std::fs::remove_dir(self.prefix.join(folder));
        }
    }

    fn aside(&self, number: usize) -> Utf8PathBuf {
        self.work.join(ASIDE).join(number.to_string())
    }

    fn rename_journal(&self, from: &str, to: &str) -> io::Result<()> {
        fs_err::rename(self.work.join(from), self.work.join(to))
    }

    fn not_undone(&self, error: &io::Error) -> Error {
        Error::machine(
            format!(
                "cannot undo an unfinished installation in {}: {}",
                self.prefix,
                Error::chain(error)
            ),
            "correct that, and run any `buildmend pip` command there, which undoes it",
        )
    }
}

impl Drop for LockedEnvironment {
    fn drop(&mut self) {
        // The next command clears whatever is left.
        let _ = self.clear();
    }
}

fn unchanged(prefix: &Utf8Path, error: &io::Error) -> Error {
    let is_full = matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    );
    let advice = if is_full {
        "free some disk there"
    } else {
        "correct that"
    };
    Error::machine(
        format!("cannot install into {prefix}: {}", Error::chain(error)),
        format!("{advice}, and run the command again; the environment is as it was"),
    )
}

fn remove_if_a_file(path: &Utf8Path) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|kind| !kind.is_dir()) {
        fs_err::remove_file(path)
    } else {
        Ok(())
    }
}

fn partial(file: &Utf8Path) -> Utf8PathBuf {
    format!("{file}.buildmend-partial").into()
}

/// Where a part of the environment is a disk of its own, the file is copied, and appears whole.
fn move_file(from: &Utf8Path, to: &Utf8Path) -> io::Result<()> {
    match fs_err::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
        renamed => return renamed,
    }
    let copy = partial(to);
    remove_if_a_file(&copy)?;
    if let Ok(target) = from.read_link() {
        fs_err::os::unix::fs::symlink(target, &copy)?;
    } else {
        fs_err::copy(from, &copy)?;
        // Compiled bytecode holds its source's date.
        File::open(&copy)?.set_modified(from.metadata()?.modified()?)?;
    }
    fs_err::rename(copy, to)?;
    fs_err::remove_file(from)
}

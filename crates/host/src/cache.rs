//! Trees that are made once and used for months. Cleaners of scratch disks and full disks damage them meanwhile.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use buildmend_model::{Event, Reporter, Result};
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::{DirEntry, WalkDir};

use crate::files::{self, Lock};

/// The file at the top of a tree that holds its measure.
pub const MEASURE: &str = ".measure";

/// How many entries a tree has, and their size. Manuals are passed over: they are many, and no build reads them.
pub fn measure(tree: &Utf8Path) -> String {
    let counts = |entry: &DirEntry| {
        entry.file_name() != MEASURE
            && !["share/doc", "share/man"]
                .iter()
                .any(|manuals| entry.path().ends_with(manuals))
    };
    let entries = WalkDir::new(tree)
        .min_depth(1)
        .into_iter()
        .filter_entry(counts)
        .flatten();
    let sizes = entries
        .filter(|entry| !entry.file_type().is_dir())
        .filter_map(|entry| Some(entry.metadata().ok()?.len()));
    let (count, bytes) = sizes.fold((0_u64, 0_u64), |(count, bytes), size| {
        (count + 1, bytes.saturating_add(size))
    });
    format!("{count} {bytes}")
}

/// Whether `tree` is as it was when this was first asked. The file `note` remembers that.
pub fn is_unchanged(tree: &Utf8Path, note: &Utf8Path) -> bool {
    let now = measure(tree);
    fs_err::read(note)
        .map(|then| then == now.as_bytes())
        .unwrap_or_else(|_| {
            // Where it cannot be noted, the tree is merely trusted.
            let _ = files::write_whole(note, now);
            true
        })
}

/// An experiment asks for the same few trees thousands of times, and one look at each will do.
fn is_first_use(tree: &Utf8Path) -> bool {
    static MEASURED: Mutex<BTreeSet<Utf8PathBuf>> = Mutex::new(BTreeSet::new());
    MEASURED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .insert(tree.into())
}

/// Removes those of the trees in `folder` that have changed since this first saw them. `notes` keeps their measures.
pub fn remove_damaged(folder: &Utf8Path, notes: &Utf8Path) -> Result<()> {
    for name in files::names_in(folder) {
        let (tree, note) = (folder.join(&name), notes.join(&name));
        if tree.is_dir() && is_first_use(&tree) && !is_unchanged(&tree, &note) {
            files::remove_at_once(&tree)?;
            files::remove_file(&note)?;
        }
    }
    Ok(())
}

/// Whether `tree` is there. One that has lost files, or had them cut, is removed.
pub fn is_kept(tree: &Utf8Path, reporter: &Reporter) -> Result<bool> {
    let is_damaged = || tree.is_dir() && !is_unchanged(tree, &tree.join(MEASURE));
    if is_first_use(tree) && is_damaged() {
        let _alone = Lock::beside(tree, reporter)?;
        if is_damaged() {
            reporter.send(Event::Notice(&format!(
                "{tree} is damaged, so it is made again"
            )));
            files::remove_at_once(tree)?;
        }
    }
    Ok(tree.is_dir())
}

/// As [`files::make_once`], and makes it again if files have been lost or cut since.
pub fn keep(
    tree: &Utf8Path,
    reporter: &Reporter,
    fill: impl FnOnce(&Utf8Path) -> Result<()>,
) -> Result<()> {
    is_kept(tree, reporter)?;
    files::make_once(tree, reporter, |partial| {
        fill(partial)?;
        Ok(files::write_whole(
            &partial.join(MEASURE),
            measure(partial),
        )?)
    })
}

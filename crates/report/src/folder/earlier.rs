//! The files of an earlier report in a folder, told apart from the user's own by their names and their content.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};

use buildmend_host::files::{self, names_in};
use camino::{Utf8Path, Utf8PathBuf};

use crate::pages::{RoundFile, RoundPart};

/// The start of a file's name until it is whole.
pub(super) const PARTIAL: &str = ".buildmend-partial-";
/// Every page has these in its head.
const MARKS: [&str; 2] = [" · buildmend</title>", "assets/script.js"];
const DATA_START: &str = "document.currentScript.data = [";

pub(super) fn is_a_page(path: &Utf8Path) -> bool {
    let head = head_of(path);
    MARKS.iter().all(|mark| head.contains(mark))
}

pub(super) fn is_a_list_of_trials(out: &Utf8Path) -> bool {
    head_of(&out.join("trials.js")).starts_with(DATA_START)
}

/// Empty if it is no file that can be read.
fn head_of(path: &Utf8Path) -> String {
    let mut head = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(16 << 10).read_to_end(&mut head));
    }
    String::from_utf8_lossy(&head).into_owned()
}

/// Those that one report has and the next may lack.
pub(super) fn files_in(out: &Utf8Path) -> BTreeSet<Utf8PathBuf> {
    let mut found = BTreeSet::from_iter(pages_and_logs_in(out));
    if is_a_list_of_trials(out) {
        found.insert(out.join("trials.js"));
    }
    for name in names_in(&out.join("trials")) {
        if name.parse::<u64>().is_ok() {
            found.extend(pages_and_logs_in(&out.join("trials").join(name)));
        }
    }
    found
}

fn pages_and_logs_in(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let is_ours = |name: &String| match name.parse::<RoundFile>() {
        // A log is known by its round's page, which is written before it and removed after it.
        Ok(file) => is_a_page(
            &folder.join(
                RoundFile {
                    part: RoundPart::Page,
                    ..file
                }
                .to_string(),
            ),
        ),
        Err(_) if name == "index.html" => is_a_page(&folder.join(name)),
        Err(_) => name.starts_with(PARTIAL),
    };
    let ours = names_in(folder)
        .into_iter()
        .filter(is_ours)
        .map(|name| folder.join(name));
    ours.filter(|path| path.is_file()).collect()
}

/// Removes these files, and the folders below `out` that they leave empty.
pub(super) fn remove(out: &Utf8Path, stale: &BTreeSet<Utf8PathBuf>) -> io::Result<()> {
    let (pages, logs): (Vec<_>, Vec<_>) = stale
        .iter()
        .partition(|path| path.extension() == Some("html"));
    for path in logs.into_iter().chain(pages) {
        files::remove_file(path)?;
        for folder in path.ancestors().skip(1).take_while(|folder| *folder != out) {
            if std::fs::remove_dir(folder).is_err() {
                break;
            }
        }
    }
    Ok(())
}

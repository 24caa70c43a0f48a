//! The programs and libraries that a round's phases have left in their folders.

use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::os::unix::fs::MetadataExt;

use buildmend_model::Target;
use camino::{Utf8Path, Utf8PathBuf};

use crate::binary::{Kind, kind_of, machine_of};
use crate::products::{self, Product};
use crate::workspace::Workspace;

/// A record must not grow without bound.
const MOST_NAMES: usize = 2000;
/// Any other file is opened only if it may be run.
const ENDINGS: [&str; 9] = ["a", "so", "o", "obj", "ko", "elf", "exe", "dll", "efi"];

pub(crate) struct Made {
    files: Vec<(Utf8PathBuf, Kind)>,
    /// The other names of shared libraries.
    links: Vec<Utf8PathBuf>,
    /// The names of the scripts that were written from the project's templates.
    scripts: Vec<String>,
}

impl Made {
    /// What came with the source or in a download has an older date, and a copy of that has its name and its size.
    pub(crate) fn in_workspace(workspace: &Workspace) -> Self {
        let (mut new, mut old, mut links) = (Vec::new(), HashSet::new(), Vec::new());
        let (mut templates, mut written) = (HashSet::new(), Vec::new());
        let (folders, started) = (
            ["src", "out"].map(|name| workspace.path(name)),
            workspace.started(),
        );
        for Product { from, .. } in folders
            .iter()
            .flat_map(|folder| products::under(folder, usize::MAX))
        {
            let (Ok(file), Some(name)) = (from.symlink_metadata(), from.file_name()) else {
                continue;
            };
            let is_new = file.modified().ok() >= started;
            let has_the_ending = name.contains(".so.")
                || from
                    .extension()
                    .is_some_and(|ending| ENDINGS.contains(&ending));
            // Those are configure's probes, and libtool's copies.
            if name.starts_with("conftest") || name.starts_with("lt-") {
                continue;
            }
            if let Some(stem) = name.strip_suffix(".in") {
                templates.insert(stem.to_owned());
            } else if is_new && file.is_file() && !name.contains('.') && name != "configure" {
                written.push(from.clone());
            }
            if file.is_symlink() {
                if name.contains(".so") {
                    links.push(from);
                }
            } else if !has_the_ending && file.mode() & 0o100 == 0 {
                continue;
            } else if is_new {
                new.push(((name.to_owned(), file.len()), from));
            } else {
                old.insert((name.to_owned(), file.len()));
            }
        }
        new.retain(|(identity, _)| !old.contains(identity));
        let files = new
            .into_iter()
            .filter_map(|(_, path)| kind_of(&path).map(|kind| (path, kind)));
        let mut scripts = Vec::new();
        for path in &written {
            let name = path.file_name().unwrap_or_default();
            if templates.contains(name) && is_a_script(path) {
                scripts.push(name.into());
            }
        }
        Self {
            files: files.collect(),
            links,
            scripts,
        }
    }

    pub(crate) fn names(&self, has_passed: bool) -> Vec<String> {
        let of_kind = |wanted: Kind| -> BTreeSet<&str> {
            let files = self.files.iter().filter(|(_, kind)| *kind == wanted);
            files.filter_map(|(path, _)| path.file_name()).collect()
        };
        let mut names = of_kind(Kind::ProgramOrLibrary);
        let is_of_one = |link: &&Utf8PathBuf| {
            let real = link.canonicalize_utf8().ok();
            real.is_some_and(|real| real.file_name().is_some_and(|name| names.contains(name)))
        };
        let links: Vec<&str> = self
            .links
            .iter()
            .filter(is_of_one)
            .filter_map(|link| link.file_name())
            .collect();
        names.extend(links);
        if names.is_empty() && has_passed {
            names = of_kind(Kind::Object);
        }
        // A configure step writes them, so in a failed build they show no progress.
        if has_passed {
            names.extend(self.scripts.iter().map(String::as_str));
        }
        names
            .into_iter()
            .take(MOST_NAMES)
            .map(String::from)
            .collect()
    }

    /// Whether it has code, and none of that is for `target`.
    pub(crate) fn is_all_for_others_than(&self, target: Target) -> bool {
        let machines: Vec<Target> = self
            .files
            .iter()
            .filter_map(|(path, _)| machine_of(path))
            .collect();
        !machines.is_empty() && !machines.contains(&target)
    }
}

fn is_a_script(path: &Utf8Path) -> bool {
    let mut start = [0; 2];
    let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"#!"
}

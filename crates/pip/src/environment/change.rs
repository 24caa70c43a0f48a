//! Which files leave an environment and which enter it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use buildmend_host::files;
use buildmend_model::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::{Distribution, Layout, Stage};

/// Its paths start at the environment's prefix, so that it still holds if that is moved or copied.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Change {
    /// In the order in which they leave.
    pub(super) old: Vec<Entry>,
    /// In the order in which they enter.
    pub(super) new: Vec<Entry>,
    /// The folders that the new files need, parents first.
    pub(super) made: BTreeSet<Utf8PathBuf>,
    /// The folders that may end up empty, parents first.
    pub(super) emptied: BTreeSet<Utf8PathBuf>,
    /// The hashes of the packages' `RECORD`s, by which a later installation by another tool is told from these.
    pub(super) old_records: BTreeSet<String>,
    pub(super) new_records: BTreeSet<String>,
    /// The new files that several of the new packages have.
    #[serde(skip)]
    pub(crate) shared: HashSet<Utf8PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    /// The package that is being installed or replaced.
    pub(super) package: String,
    pub(super) path: Utf8PathBuf,
    /// Where a new file waits.
    #[serde(skip)]
    pub(super) staged: Utf8PathBuf,
}

impl Change {
    /// `new` are in `stage`. `unwanted` names the packages that leave with nothing in their place.
    pub(crate) fn plan(
        layout: &Layout,
        earlier: &[Distribution],
        stage: &Stage,
        new: &[Distribution],
        unwanted: &[String],
    ) -> Result<Self> {
        let mut change = Self::default();
        change.add_new_files(layout, stage, new)?;
        change.add_old_files(layout, earlier, new, unwanted)?;
        change.add_folders(layout);
        // While a package is incomplete, other tools are to see it as absent.
        change
            .old
            .sort_by_cached_key(|entry| !is_metadata(&entry.path));
        change
            .new
            .sort_by_cached_key(|entry| is_metadata(&entry.path));
        for entry in change.old.iter_mut().chain(&mut change.new) {
            entry.path = within(layout, &entry.path);
        }
        Ok(change)
    }

    fn add_new_files(
        &mut self,
        layout: &Layout,
        stage: &Stage,
        new: &[Distribution],
    ) -> Result<()> {
        let mut owners = HashMap::new();
        for package in new {
            for file in stage.adapt(layout, package)? {
                let place = layout.place_of(&file);
                if owners
                    .insert(file, &package.name)
                    .is_some_and(|other| *other != package.name)
                {
                    self.shared.insert(place);
                }
            }
            self.new_records
                .insert(files::sha256_of_file(package.info.join("RECORD"))?);
        }
        // A careless wheel's `RECORD` leaves files out.
        for entry in walkdir::WalkDir::new(&stage.root) {
            let entry = entry.map_err(std::io::Error::from)?;
            if !entry.file_type().is_file() {
                continue;
            }
            let staged = Utf8PathBuf::try_from(entry.into_path())
                .map_err(camino::FromPathBufError::into_io_error)?;
            let file = staged.strip_prefix(&stage.root).unwrap_or(&staged);
            if file != super::swap::LOCK {
                let package = owners
                    .get(file)
                    .map(|name| name.to_string())
                    .unwrap_or_default();
                self.new.push(Entry {
                    package,
                    path: layout.place_of(file),
                    staged,
                });
            }
        }
        Ok(())
    }

    fn add_old_files(
        &mut self,
        layout: &Layout,
        earlier: &[Distribution],
        new: &[Distribution],
        unwanted: &[String],
    ) -> Result<()> {
        let own = earlier.iter().filter(|each| !each.is_inherited);
        let (replaced, staying): (Vec<_>, Vec<_>) = own.partition(|old| {
            unwanted.contains(&old.name) || new.iter().any(|each| each.name == old.name)
        });
        let mut leaving = BTreeMap::new();
        for package in &replaced {
            // A `RECORD` may name any file of the machine.
            let files = package
                .files()?
                .into_iter()
                .filter(|file| file.starts_with(&layout.prefix));
            leaving.extend(files.map(|file| (file, package.name.clone())));
            self.old_records
                .extend(files::sha256_of_file(package.info.join("RECORD")).ok());
        }
        if !replaced.is_empty() {
            // The parts of a namespace package may each have its `__init__.py`.
            for file in staying
                .iter()
                .filter_map(|package| package.files().ok())
                .flatten()
            {
                leaving.remove(&file);
            }
        }
        leaving.extend(
            self.new
                .iter()
                .map(|entry| (entry.path.clone(), entry.package.clone())),
        );
        leaving.retain(|file, _| file.symlink_metadata().is_ok_and(|kind| !kind.is_dir()));
        add_bytecode(&mut leaving);
        let entry = |(path, package)| Entry {
            package,
            path,
            staged: Utf8PathBuf::new(),
        };
        self.old = leaving.into_iter().map(entry).collect();
        Ok(())
    }

    fn add_folders(&mut self, layout: &Layout) {
        for folder in folders_of(&self.new) {
            if !folder.is_dir() {
                self.made.insert(within(layout, folder));
            }
        }
        let lasting = [&layout.purelib, &layout.platlib, &layout.scripts];
        for folder in folders_of(&self.old) {
            if !lasting.iter().any(|own| own.starts_with(folder)) {
                self.emptied.insert(within(layout, folder));
            }
        }
    }
}

fn within(layout: &Layout, path: &Utf8Path) -> Utf8PathBuf {
    path.strip_prefix(&layout.prefix).unwrap_or(path).to_owned()
}

fn is_metadata(file: &Utf8Path) -> bool {
    file.iter()
        .any(|part| part.ends_with(".dist-info") || part.ends_with(".egg-info"))
}

fn folders_of(entries: &[Entry]) -> HashSet<&Utf8Path> {
    let mut folders = HashSet::new();
    for entry in entries {
        for folder in entry.path.ancestors().skip(1) {
            if !folders.insert(folder) {
                break;
            }
        }
    }
    folders
}

/// Adds what Python has compiled from the files, which no `RECORD` lists.
fn add_bytecode(leaving: &mut BTreeMap<Utf8PathBuf, String>) {
    let sources = leaving.keys().filter(|file| file.extension() == Some("py"));
    let folders: HashSet<Utf8PathBuf> = sources
        .filter_map(|file| Some(file.parent()?.to_owned()))
        .collect();
    for folder in folders {
        let cache = folder.join("__pycache__");
        for name in files::names_in(&cache) {
            let module = name.split('.').next().unwrap_or_default();
            if let Some(package) = leaving.get(&folder.join(format!("{module}.py"))).cloned() {
                leaving.insert(cache.join(&name), package);
            }
        }
    }
}

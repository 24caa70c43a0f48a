//! Which shared libraries files need, and which this machine lacks. The files are read, and never run as `ldd` would.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use buildmend_host::programs;
use buildmend_model::{Origin, Package, names};
use camino::{Utf8Path, Utf8PathBuf};
use goblin::elf::Elf;
use serde::Serialize;

/// Larger members of a wheel are read no further, and so go unchecked.
const MAX_MEMBER: u64 = 2 << 30;

#[derive(Debug, Serialize)]
pub struct MissingLibrary {
    pub name: String,
    /// The symbol version that is needed, where this machine has the library but an older one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The package that the build had it from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// Whether that is conda-forge's, so that `buildmend env` supplies it.
    pub from_conda_forge: bool,
}

/// What one program or library asks of the loader.
#[derive(Debug, Clone)]
pub(crate) struct Linking {
    /// Each library, with the symbol versions asked of it.
    pub(crate) needed: BTreeMap<String, BTreeSet<String>>,
    pub(crate) search_path: Vec<String>,
}

impl Linking {
    pub(crate) fn of_a_file(file: &Utf8Path) -> Option<Self> {
        Self::read(fs_err::File::open(Some(file).filter(|file| !file.is_symlink())?).ok()?)
    }

    /// Those of its members, and the names of the members that are libraries or programs.
    pub(crate) fn in_a_wheel(wheel: &Utf8Path) -> (Vec<Self>, BTreeSet<String>) {
        let Some(mut archive) = fs_err::File::open(wheel)
            .ok()
            .and_then(|file| zip::ZipArchive::new(file).ok())
        else {
            return Default::default();
        };
        let members = 0..archive.len();
        let read = |index| {
            let member = archive.by_index(index).ok()?;
            let name = member.name().ok()?.rsplit('/').next()?.to_owned();
            Some((Self::read(member.take(MAX_MEMBER))?, name))
        };
        members.filter_map(read).unzip()
    }

    fn read(mut file: impl Read) -> Option<Self> {
        let mut bytes = vec![0; 4];
        file.read_exact(&mut bytes)
            .ok()
            .filter(|()| bytes == b"\x7fELF")?;
        file.read_to_end(&mut bytes).ok()?;
        let elf = Elf::parse(&bytes).ok()?;
        let mut needed: BTreeMap<String, BTreeSet<String>> = elf
            .libraries
            .iter()
            .map(|library| ((*library).into(), BTreeSet::new()))
            .collect();
        for need in elf.verneed.iter().flatten() {
            let Some(versions) = elf
                .dynstrtab
                .get_at(need.vn_file)
                .and_then(|library| needed.get_mut(library))
            else {
                continue;
            };
            versions.extend(
                need.iter()
                    .filter_map(|version| elf.dynstrtab.get_at(version.vna_name))
                    .map(String::from),
            );
        }
        let folders = elf
            .rpaths
            .iter()
            .chain(&elf.runpaths)
            .flat_map(|all| all.split(':'));
        Some(Self {
            needed,
            search_path: folders
                .filter(|folder| !folder.is_empty())
                .map(Into::into)
                .collect(),
        })
    }

    /// For a file that lies in `folder`.
    pub(crate) fn seen_in(mut self, folder: &str) -> Self {
        self.search_path
            .iter_mut()
            .for_each(|each| *each = each.replace("${ORIGIN}", folder).replace("$ORIGIN", folder));
        self
    }
}

/// The file of each library in this machine's loader's cache.
pub(crate) struct ThisMachine(BTreeMap<String, String>);

impl ThisMachine {
    pub(crate) fn read() -> Self {
        Self(
            programs::libraries_in(&programs::loaders_cache())
                .map(|(name, file)| (name.into(), file.into()))
                .collect(),
        )
    }

    /// None if it has the library with all of `versions`. Otherwise the newest version that its own lacks, if it has one.
    pub(crate) fn lacks(
        &self,
        library: &str,
        versions: &BTreeSet<String>,
    ) -> Option<Option<String>> {
        let Some(file) = self.0.get(library) else {
            return Some(None);
        };
        let number = |version: &&String| {
            names::version_numbers(version.rsplit('_').next().unwrap_or_default())
        };
        versions
            .difference(&versions_defined_by(file))
            .max_by_key(number)
            .cloned()
            .map(Some)
    }

    pub(crate) fn missing(
        &self,
        delivered: &[Utf8PathBuf],
        python: Option<&Utf8Path>,
        package_of: impl Fn(&str) -> Option<Package>,
    ) -> Vec<MissingLibrary> {
        let (mut needs, mut at_hand) =
            (BTreeMap::<String, BTreeSet<String>>::new(), BTreeSet::new());
        for file in delivered {
            let (linkings, members) = match file.extension() {
                Some("whl") => Linking::in_a_wheel(file),
                _ => (Vec::from_iter(Linking::of_a_file(file)), BTreeSet::new()),
            };
            at_hand.extend(
                members
                    .into_iter()
                    .chain(file.file_name().map(String::from)),
            );
            for (library, versions) in linkings.into_iter().flat_map(|linking| linking.needed) {
                needs.entry(library).or_default().extend(versions);
            }
        }
        needs.retain(|name, versions| {
            !at_hand.contains(name) && self.lacks(name, versions).is_some()
        });
        // The wheel will be imported in that environment, whose torch and libraries it finds there.
        let environment = python.map(|path| {
            if path.is_dir() {
                path
            } else {
                path.ancestors().nth(2).unwrap_or(path)
            }
        });
        if let Some(folder) = environment.filter(|_| !needs.is_empty()) {
            let own = walkdir::WalkDir::new(folder.join("lib"))
                .max_depth(6)
                .into_iter()
                .flatten();
            own.for_each(|entry| _ = needs.remove(entry.file_name().to_string_lossy().as_ref()));
        }
        let described = |(name, versions): (String, BTreeSet<String>)| {
            let (version, package) = (self.lacks(&name, &versions).flatten(), package_of(&name));
            let from_conda_forge = package
                .as_ref()
                .is_some_and(|package| package.origin == Origin::CondaForge);
            MissingLibrary {
                name,
                version,
                package: package.map(|package| package.name),
                from_conda_forge,
            }
        };
        needs.into_iter().map(described).collect()
    }
}

fn versions_defined_by(library: &str) -> BTreeSet<String> {
    let bytes = fs_err::read(library).unwrap_or_default();
    let Ok(elf) = Elf::parse(&bytes) else {
        return BTreeSet::new();
    };
    let names = elf
        .verdef
        .iter()
        .flatten()
        .filter_map(|definition| definition.iter().next().map(|first| first.vda_name));
    names
        .filter_map(|name| elf.dynstrtab.get_at(name))
        .map(String::from)
        .collect()
}

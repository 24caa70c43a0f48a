//! Which shared libraries delivered files need and this machine lacks. The files are read, and never run as `ldd` would.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use buildmend_host::programs;
use buildmend_model::names;
use buildmend_provision::Environment;
use buildmend_sandbox::Mount;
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
    /// Whether the build had it from conda-forge, so that `buildmend env` supplies it.
    pub from_conda_forge: bool,
}

/// Each library that is needed, with the symbol versions asked of it.
type NeededLibraries = BTreeMap<String, BTreeSet<String>>;

pub(crate) fn missing(
    delivered: &[Utf8PathBuf],
    built_in: &Environment,
    python: Option<&Utf8Path>,
) -> Vec<MissingLibrary> {
    let (mut needs, mut at_hand) = (NeededLibraries::new(), BTreeSet::new());
    for file in delivered {
        at_hand.extend(file.file_name().map(String::from));
        if file.extension() == Some("whl") {
            read_wheel(file, &mut needs, &mut at_hand);
        } else if !file.is_symlink() {
            add_needs(&fs_err::read(file).unwrap_or_default(), &mut needs);
        }
    }
    // The wheel will be imported in that environment, whose torch and libraries it finds there.
    let environment = python.map(|path| if path.is_dir() { path } else { path.ancestors().nth(2).unwrap_or(path) });
    let own =
        environment.into_iter().flat_map(|folder| walkdir::WalkDir::new(folder.join("lib")).max_depth(6)).flatten();
    at_hand.extend(
        own.filter_map(|entry| entry.file_name().to_str().filter(|name| needs.contains_key(*name)).map(String::from)),
    );

    let loaders_cache = programs::loaders_cache();
    let on_this_machine: BTreeMap<&str, &str> = programs::libraries_in(&loaders_cache).collect();
    let lacking = needs.into_iter().filter(|(name, _)| !at_hand.contains(name)).filter_map(|(name, versions)| {
        let version = match on_this_machine.get(name.as_str()) {
            Some(path) => Some(
                versions
                    .difference(&versions_defined_by(path))
                    .max_by_key(|version| names::version_numbers(version.rsplit('_').next().unwrap_or_default()))?
                    .clone(),
            ),
            None => None,
        };
        Some(MissingLibrary { from_conda_forge: is_from_conda_forge(&name, built_in), name, version })
    });
    lacking.collect()
}

fn read_wheel(wheel: &Utf8Path, needs: &mut NeededLibraries, at_hand: &mut BTreeSet<String>) {
    let Some(mut archive) = fs_err::File::open(wheel).ok().and_then(|file| zip::ZipArchive::new(file).ok()) else {
        return;
    };
    for index in 0..archive.len() {
        let Ok(member) = archive.by_index(index) else { continue };
        let name = member.name().map(|name| name.rsplit('/').next().unwrap_or_default().to_owned()).unwrap_or_default();
        let mut bytes = Vec::new();
        if name.contains(".so") && member.take(MAX_MEMBER).read_to_end(&mut bytes).is_ok() {
            add_needs(&bytes, needs);
            at_hand.insert(name);
        }
    }
}

fn add_needs(bytes: &[u8], needs: &mut NeededLibraries) {
    let Ok(elf) = Elf::parse(bytes) else { return };
    for library in &elf.libraries {
        needs.entry((*library).into()).or_default();
    }
    for need in elf.verneed.iter().flatten() {
        let Some(versions) = elf.dynstrtab.get_at(need.vn_file).and_then(|library| needs.get_mut(library)) else {
            continue;
        };
        versions.extend(need.iter().filter_map(|version| elf.dynstrtab.get_at(version.vna_name)).map(String::from));
    }
}

fn versions_defined_by(library: &str) -> BTreeSet<String> {
    let bytes = fs_err::read(library).unwrap_or_default();
    let Ok(elf) = Elf::parse(&bytes) else { return BTreeSet::new() };
    let names =
        elf.verdef.iter().flatten().filter_map(|definition| definition.iter().next().map(|first| first.vda_name));
    names.filter_map(|name| elf.dynstrtab.get_at(name)).map(String::from).collect()
}

fn is_from_conda_forge(library: &str, built_in: &Environment) -> bool {
    use buildmend_provision::layout::{COMPILERS, PREFIX};
    built_in.mounts.iter().any(|mount| match mount {
        Mount::ReadOnly { from, at } => {
            [PREFIX, COMPILERS].contains(&at.as_str()) && from.join("lib").join(library).exists()
        }
        _ => false,
    })
}

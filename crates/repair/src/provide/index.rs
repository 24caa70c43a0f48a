//! The packages of the base's archive that hold a file, from its index.

use buildmend_facts::checks;
use buildmend_model::{BuildSystem, Fix, Origin, Result};
use buildmend_provision::{Owner, SystemFile};
use camino::Utf8Path;

use super::foreign;
use super::table::file_for_the_archive;
use crate::context::Context;
use crate::need::{Evidence, Need, Offer, Thing, stem_of};
use crate::variables::{Places, with_those_asked_for};

/// Each costs a question to apt.
const MOST_SIZED: usize = 6;
const MOST_PACKAGES: usize = 3;
/// A name that many packages use for a private file, such as `config.h`, says nothing about which one is meant.
const MOST_UNUSUAL_OWNERS: usize = 6;
/// How many folders below the usual place a file may lie.
const DEEPEST: usize = 2;

pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let package = |name: &String| vec![Fix::package(Origin::Debian, name, "")];
    if let Thing::Path(path) = &need.thing {
        let holders = context.lookups.holders(&[], path)?;
        if holders.len() > MOST_PACKAGES {
            return Ok(Vec::new());
        }
        return Ok(holders.iter().map(package).collect());
    }
    let file = match file_for_the_archive(need, context) {
        Some(file) if !matches!(need.evidence, Evidence::Declared | Evidence::Implied) => file,
        _ => return Ok(Vec::new()),
    };
    let owners = context.lookups.owners(&[], file)?;
    // The index lacks the links that `update-alternatives` makes, as for `vim`.
    if let (SystemFile::Program(name), true) = (file, owners.is_empty())
        && context.facts.user.runs_in_place
        && need.is_sure()
    {
        let namesakes = context
            .lookups
            .in_the_archive(&[], std::slice::from_ref(name))?;
        return Ok(namesakes.iter().map(package).collect());
    }
    // The command that failed may have looked in the very directory where a package puts it.
    let searched = context
        .symptom
        .command
        .iter()
        .flat_map(|command| &command.include_folders);
    for folder in searched {
        if let Some(owner) = owners
            .iter()
            .find(|owner| owner.path == folder.join(file.name()))
        {
            return Ok(vec![package(&owner.package)]);
        }
    }
    let mut offers = Vec::new();
    for owner in ranked(owners, need, file, context)? {
        offers.extend(offers_of(need, file, &owner, context)?);
    }
    Ok(offers)
}

/// One that the project lists first, then those in the usual place, the file's namesake, and the smallest with its dependencies.
fn ranked(
    mut owners: Vec<Owner>,
    need: &Need,
    file: &SystemFile,
    context: &Context<'_>,
) -> Result<Vec<Owner>> {
    if owners.is_empty() {
        return Ok(owners);
    }
    // `json-c/json.h` is meant after a check for JSON-C.
    let checked = checks::all_failed(context.log());
    let is_listed = |owner: &Owner| {
        context.facts.listed.contains(&owner.package)
            || context.observation.has_package(&owner.package)
            || checked
                .iter()
                .any(|file| file.name().eq_ignore_ascii_case(folder_name(owner)))
    };
    let is_ambiguous = owners.len() > MOST_UNUSUAL_OWNERS;
    let c_libraries = match file {
        SystemFile::Header(_) => context
            .lookups
            .owners(&[], &SystemFile::Header("ctype.h".into()))?,
        _ => Vec::new(),
    };
    owners.retain(|owner| match need.evidence {
        // Only the very file that was looked for will do, and the index does not mind case.
        Evidence::Traced => {
            owner.is_in_the_usual_place()
                && !matches!(file, SystemFile::Program(name) if !owner.path.ends_with(name))
        }
        _ if owner.is_in_the_usual_place() => true,
        // A guess is no reason to put another program of the same name before the base's own.
        Evidence::Guessed if owner.path.contains("/bin/") => false,
        _ if owner.rank.0 > DEEPEST || is_of_one(&c_libraries, owner, file) => false,
        _ => !is_ambiguous || is_listed(owner) || is_in_its_own_folder(owner, file),
    });
    owners.sort_by_key(|owner| !is_listed(owner));
    owners.truncate(MOST_SIZED);
    let mut ranked = Vec::new();
    for equals in
        owners.chunk_by(|one, other| one.rank == other.rank && is_listed(one) == is_listed(other))
    {
        if ranked.len() >= MOST_PACKAGES || equals.len() == 1 {
            ranked.extend_from_slice(equals);
            continue;
        }
        let mut sized = Vec::new();
        for owner in equals {
            if let Some(size) = context.lookups.size_of(&[], &owner.package)? {
                sized.push((size, owner.clone()));
            }
        }
        // A smaller package with the same file is mostly an old release of it, or a fork.
        sized.sort_by_key(|(size, owner)| (!is_its_namesake(&owner.package, file), *size));
        ranked.extend(sized.into_iter().map(|(_, owner)| owner));
    }
    ranked.truncate(MOST_PACKAGES);
    Ok(ranked)
}

/// As `flex` is of that program, and `libglew-dev` of `GL/glew.h`.
fn is_its_namesake(package: &str, file: &SystemFile) -> bool {
    let stem = Utf8Path::new(file.name()).file_stem().unwrap_or_default();
    package == file.name() || package == format!("lib{}-dev", stem.to_lowercase())
}

/// The headers of another C library, or of another machine's, would stand before all of the base's own.
fn is_of_one(c_libraries: &[Owner], owner: &Owner, header: &SystemFile) -> bool {
    let folder = owner.path.strip_suffix(header.name());
    c_libraries
        .iter()
        .any(|other| other.package == owner.package && other.path.strip_suffix("ctype.h") == folder)
}

fn folder_name(owner: &Owner) -> &str {
    owner.path.rsplit('/').nth(1).unwrap_or_default()
}

/// As `lua5.4/lua.h` is, and the copy that another program keeps is not.
fn is_in_its_own_folder(owner: &Owner, file: &SystemFile) -> bool {
    folder_name(owner).trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c))
        == stem_of(file)
}

/// The package, with what leads a build to its file.
fn offers_of(
    need: &Need,
    file: &SystemFile,
    owner: &Owner,
    context: &Context<'_>,
) -> Result<Vec<Offer>> {
    let mut fixes = Offer::new();
    if !context.lookups.base_has(&[], &owner.path)? || foreign::target_of(context).is_some() {
        fixes.push(Fix::package(Origin::Debian, &owner.package, ""));
    }
    let mut places = Places::of_debian(context.facts.platform);
    let (folder, _) = owner.path.rsplit_once('/').unwrap_or_default();
    let qt_module = ["/qt5/Qt", "/qt6/Qt"]
        .iter()
        .find_map(|start| owner.path.split_once(start)?.1.split('/').next());
    match (file, qt_module) {
        _ if need.evidence == Evidence::Traced => return Ok(vec![fixes]),
        _ if owner.is_in_the_usual_place() => {}
        // Qt 5 moved many classes out of the modules that qmake adds by default.
        (SystemFile::Header(_), Some(module)) if context.facts.system == BuildSystem::Qmake => {
            fixes.push(Fix::argument(&format!("QT+={}", module.to_lowercase())));
        }
        (SystemFile::Header(name), _) => {
            let above = owner.path.strip_suffix(name.as_str()).unwrap_or(folder);
            places.include = above.trim_end_matches('/').into();
            fixes.push(Fix::env("CPATH", &places.include));
        }
        (SystemFile::Program(_), _) => fixes.push(Fix::env("PATH", folder)),
        _ if folder.ends_with("pkgconfig") => fixes.push(Fix::env("PKG_CONFIG_PATH", folder)),
        (SystemFile::Library(_), _) => {
            places.lib = folder.into();
            fixes.extend(["LIBRARY_PATH", "LD_LIBRARY_PATH"].map(|name| Fix::env(name, folder)));
        }
        _ => {}
    }
    Ok(with_those_asked_for(fixes, &need.cause, &places))
}

//! Candidates from the base's own archive.

use buildmend_explain::PackageManager;
use buildmend_model::{BuildSystem, Category, Fix, Origin, Result};
use buildmend_provision::{Owner, Spec, Wanted};

use super::sources::Context;
use super::variables::{Places, with_those_asked_for};
use super::{Candidate, guesses};

/// Each costs apt a second to size.
const MOST_SIZED: usize = 6;
const MOST_CANDIDATES: usize = 3;
/// A name that many packages use for a private file, such as `config.h`, says nothing about which one is meant.
const MOST_UNUSUAL_OWNERS: usize = 6;

/// Debian's Python modules serve only Debian's own interpreter, outside any venv.
fn can_supply(context: &Context<'_>, wanted: &Wanted) -> bool {
    let has_other_python =
        context.builder.project.system == BuildSystem::Python || context.builder.foundation.python.is_some();
    !(matches!(wanted, Wanted::PythonModule(_)) && has_other_python)
}

pub(super) fn known(context: &Context<'_>, wanted: &Wanted) -> Vec<Candidate> {
    let Some(packages) = PackageManager::Apt.package_for(context.cause).filter(|_| can_supply(context, wanted)) else {
        return Vec::new();
    };
    let fixes = packages.split(' ').map(|name| Fix::package(Origin::Debian, name, "")).collect();
    with_those_asked_for(fixes, context.cause, &Places::of_debian(context.setup.platform))
}

/// Many builds ask pkg-config first, and say only that the library is missing when pkg-config is too.
pub(super) fn also_with_pkg_config(context: &Context<'_>, mut candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
    let is_named_in = |text: &str| ["pkg-config", "PKG_CONFIG"].iter().any(|sign| text.contains(sign));
    let is_used = || is_named_in(&context.log()) || context.script().is_some_and(|script| is_named_in(&script));
    let is_added =
        context.setup.additions().any(|package| package.name.starts_with("pkgconf") || package.name == "pkg-config");
    let Some(first) =
        candidates.first().filter(|_| !is_added && context.cause.category != Category::MissingTool && is_used())
    else {
        return Ok(candidates);
    };
    if context
        .builder
        .foundation
        .resolve_debian(&[Spec::new("pkg-config", "")])?
        .is_ok_and(|lacking| !lacking.is_empty())
    {
        let with_it = [first.as_slice(), &[Fix::package(Origin::Debian, "pkg-config", "")]].concat();
        // Where nothing else was named, pkg-config is the likeliest way that the build looked.
        candidates.insert(usize::from(context.cause.category != Category::Other), with_it);
    }
    Ok(candidates)
}

/// The packages that hold the file: in the usual place first, and then the smallest with its dependencies.
pub(super) fn indexed(context: &Context<'_>, wanted: &Wanted) -> Result<Vec<Candidate>> {
    let foundation = &context.builder.foundation;
    let Some(contents) = can_supply(context, wanted).then(|| foundation.contents()).transpose()?.flatten() else {
        return Ok(Vec::new());
    };
    let mut owners = contents.owners(wanted)?;
    if owners.len() > MOST_UNUSUAL_OWNERS {
        owners.retain(Owner::is_in_the_usual_place);
    }
    owners.retain(|owner| owner.rank.0 <= 2);
    let mut sized = Vec::new();
    for owner in owners.into_iter().take(MOST_SIZED) {
        if let Ok(packages) = foundation.resolve_debian(&[Spec::new(&owner.package, "")])? {
            sized.push((owner.rank, packages.iter().map(|package| package.size).sum::<u64>(), owner));
        }
    }
    sized.sort_by_key(|(rank, size, _)| (*rank, *size));
    Ok(sized
        .iter()
        .take(MOST_CANDIDATES)
        .flat_map(|(_, size, owner)| candidates_of(context, wanted, owner, *size == 0))
        .collect())
}

/// The packages that hold a file or a folder which the message names in full, such as a schema under `/usr/share`.
pub(super) fn by_path(context: &Context<'_>) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for path in guesses::absent_paths(context.cause).iter().filter(|_| !context.failed_in_a_fetch()) {
        let holders = context.builder.foundation.holders(path)?;
        if holders.len() <= MOST_CANDIDATES {
            candidates.extend(holders.iter().map(|name| vec![Fix::package(Origin::Debian, name, "")]));
        }
    }
    Ok(candidates)
}

fn candidates_of(context: &Context<'_>, wanted: &Wanted, owner: &Owner, is_in_the_base: bool) -> Vec<Candidate> {
    let mut fixes: Candidate =
        (!is_in_the_base).then(|| Fix::package(Origin::Debian, &owner.package, "")).into_iter().collect();
    let mut places = Places::of_debian(context.setup.platform);
    if owner.is_in_the_usual_place() {
        return with_those_asked_for(fixes, context.cause, &places);
    }
    let folder = owner.path.rsplit_once('/').map_or("", |(folder, _)| folder);
    match wanted {
        Wanted::Header(name) => {
            places.include = owner.path.strip_suffix(name.as_str()).unwrap_or(folder).trim_end_matches('/').into();
            fixes.push(Fix::env("CPATH", &places.include));
        }
        Wanted::Program(_) => fixes.push(Fix::env("PATH", folder)),
        _ if folder.ends_with("pkgconfig") => fixes.push(Fix::env("PKG_CONFIG_PATH", folder)),
        Wanted::Library(_) => {
            places.lib = folder.into();
            fixes.extend(["LIBRARY_PATH", "LD_LIBRARY_PATH"].map(|name| Fix::env(name, folder)));
        }
        _ => {}
    }
    with_those_asked_for(fixes, context.cause, &places)
}

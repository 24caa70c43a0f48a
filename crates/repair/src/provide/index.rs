//! The packages of the base's archive that hold a file, from its index.

use buildmend_model::{BuildSystem, Fix, Origin, Result};
use buildmend_provision::{Owner, SystemFile};

use super::context::Context;
use crate::detect::failed_probes;
use crate::need::{Evidence, Need, Offer, Thing, stem_of};
use crate::variables::{Places, with_those_asked_for};

/// Each costs a question to apt.
const MOST_SIZED: usize = 6;
const MOST_PACKAGES: usize = 3;
/// A name that many packages use for a private file, such as `config.h`, says nothing about which one is meant.
const MOST_UNUSUAL_OWNERS: usize = 6;

/// In the usual place first, and then the smallest with its dependencies.
pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let build_env = &context.builder.build_env;
    if let Thing::Path(path) = &need.thing {
        let holders =
            Some(build_env.holders(path)?).filter(|holders| holders.len() <= MOST_PACKAGES);
        return Ok(holders
            .iter()
            .flatten()
            .map(|name| vec![Fix::package(Origin::Debian, name, "")])
            .collect());
    }
    let file = context
        .file_for_the_archive(need)
        .filter(|_| !matches!(need.evidence, Evidence::Declared | Evidence::Implied));
    let Some(file) = file else {
        return Ok(Vec::new());
    };
    let Some(contents) = build_env.contents()? else {
        return Ok(Vec::new());
    };
    let mut owners = contents.owners(file)?;
    let probed = if owners.len() > 1 {
        failed_probes(&context.observation.log)
    } else {
        Vec::new()
    };
    // What is there already or the project's own notes install comes first, and so does `json-c/json.h` after a probe for JSON-C.
    let is_listed = |owner: &Owner| {
        context.observation.listed.contains(&owner.package)
            || context
                .observation
                .resolved_env
                .additions()
                .any(|package| package.name == owner.package)
            || probed
                .iter()
                .any(|file| file.name().eq_ignore_ascii_case(folder_name(owner)))
    };
    if need.evidence == Evidence::Traced {
        // Only the very file that was looked for will do, and the index does not mind case.
        let is_exact = |owner: &Owner| !matches!(file, SystemFile::Program(name) if !owner.path.ends_with(name));
        owners.retain(|owner| owner.is_in_the_usual_place() && is_exact(owner));
    } else if owners.len() > MOST_UNUSUAL_OWNERS {
        owners.retain(|owner| {
            owner.is_in_the_usual_place() || is_listed(owner) || is_in_its_own_folder(owner, file)
        });
    }
    if matches!(file, SystemFile::Header(_)) {
        // The headers of another C library, or of another machine's, would stand before all of the base's own.
        let c_libraries = contents.owners(&SystemFile::Header("ctype.h".into()))?;
        let shadows_the_base = |owner: &Owner| {
            let folder = owner.path.strip_suffix(file.name());
            c_libraries.iter().any(|other| {
                other.package == owner.package && other.path.strip_suffix("ctype.h") == folder
            })
        };
        owners.retain(|owner| owner.is_in_the_usual_place() || !shadows_the_base(owner));
    }
    // A guess is no reason to put another program of the same name before the base's own.
    let would_shadow = |owner: &Owner| {
        need.evidence == Evidence::Guessed
            && owner.path.contains("/bin/")
            && !owner.is_in_the_usual_place()
    };
    owners.retain(|owner| owner.rank.0 <= 2 && !would_shadow(owner));
    owners.sort_by_key(|owner| !is_listed(owner));
    owners.truncate(MOST_SIZED);
    let mut ranked = Vec::new();
    for equals in
        owners.chunk_by(|one, other| (one.rank, is_listed(one)) == (other.rank, is_listed(other)))
    {
        if ranked.len() >= MOST_PACKAGES {
            break;
        }
        let mut sized = Vec::new();
        for owner in equals {
            // Size only breaks a tie.
            let packages = if equals.len() == 1 {
                Ok(Vec::new())
            } else {
                build_env.resolve_alone(Origin::Debian, &owner.package)?
            };
            sized.extend(packages.map(|packages| {
                (
                    packages.iter().map(|package| package.size).sum::<u64>(),
                    owner,
                )
            }));
        }
        sized.sort_by_key(|(size, _)| *size);
        ranked.extend(sized.into_iter().map(|(_, owner)| owner));
    }
    Ok(ranked
        .into_iter()
        .take(MOST_PACKAGES)
        .flat_map(|owner| offers_of(need, file, owner, context))
        .collect())
}

fn folder_name(owner: &Owner) -> &str {
    owner.path.rsplit('/').nth(1).unwrap_or_default()
}

/// As `lua5.4/lua.h` is, and the copy that another program keeps is not.
fn is_in_its_own_folder(owner: &Owner, file: &SystemFile) -> bool {
    folder_name(owner).trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c))
        == stem_of(file)
}

fn offers_of(need: &Need, file: &SystemFile, owner: &Owner, context: &Context<'_>) -> Vec<Offer> {
    let is_in_the_base = context.builder.build_env.base_has(&owner.path);
    let mut fixes = Offer::from_iter(
        (!is_in_the_base).then(|| Fix::package(Origin::Debian, &owner.package, "")),
    );
    let mut places = Places::of_debian(context.observation.resolved_env.platform);
    let folder = owner.path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let qt_module = ["/qt5/Qt", "/qt6/Qt"]
        .iter()
        .find_map(|start| owner.path.split_once(start)?.1.split('/').next());
    match file {
        _ if need.evidence == Evidence::Traced => return vec![fixes],
        _ if owner.is_in_the_usual_place() => {}
        // Qt 5 moved many classes out of the modules that qmake adds by default.
        SystemFile::Header(_)
            if let Some(module) =
                qt_module.filter(|_| context.observation.system == BuildSystem::Qmake) =>
        {
            fixes.push(Fix::argument(&format!("QT+={}", module.to_lowercase())));
        }
        SystemFile::Header(name) => {
            places.include = owner
                .path
                .strip_suffix(name.as_str())
                .unwrap_or(folder)
                .trim_end_matches('/')
                .into();
            fixes.push(Fix::env("CPATH", &places.include));
        }
        SystemFile::Program(_) => fixes.push(Fix::env("PATH", folder)),
        _ if folder.ends_with("pkgconfig") => fixes.push(Fix::env("PKG_CONFIG_PATH", folder)),
        SystemFile::Library(_) => {
            places.lib = folder.into();
            fixes.extend(["LIBRARY_PATH", "LD_LIBRARY_PATH"].map(|name| Fix::env(name, folder)));
        }
        _ => {}
    }
    with_those_asked_for(fixes, context.cause, &places)
}

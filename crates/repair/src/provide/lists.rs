//! All at once, the packages of the base's archive for a list of names or files. What goes unused is dropped after a pass.

use buildmend_explain::PackageManager;
use buildmend_model::{Fix, Origin, Result};
use buildmend_provision::cuda::Part;
use buildmend_provision::{SystemFile, in_the_table};

use crate::catalog;
use crate::context::Context;
use crate::lookups::Lookups;
use crate::need::{Need, Offer, Thing};

pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let mut names = Vec::new();
    match &need.thing {
        Thing::Packages(listed) => names = context.lookups.in_the_archive(&[], listed)?,
        Thing::SomeOf(files) => {
            for file in files {
                names.extend(packages_for(file, context.lookups)?);
            }
        }
        _ => {}
    }
    names.retain(|name| !context.observation.has_package(name));
    let offer = |names: &[String]| {
        Fix::merged(&Vec::from_iter(
            names
                .iter()
                .map(|name| Fix::package(Origin::Debian, name, "")),
        ))
    };
    let all = offer(&names);
    // A list may hold a package that is very large, or at odds with another. Headers seldom are.
    names.retain(|name| name.ends_with("-dev"));
    Ok(vec![all, offer(&names)])
}

/// The likeliest for `file`. None if the base has it, or if it takes more than a package of that archive.
pub(crate) fn packages_for(file: &SystemFile, lookups: Lookups<'_>) -> Result<Vec<String>> {
    if lookups.has(&[], file)? || catalog::supplies(file) || Part::supplying(file).is_some() {
        return Ok(Vec::new());
    }
    if let Some(packages) = in_the_table(file, PackageManager::Apt) {
        return Ok(packages.split(' ').map(Into::into).collect());
    }
    let mut owners = lookups.owners(&[], file)?;
    // A program that merely has a CMake package's name is too long a shot.
    let is_a_program = matches!(file, SystemFile::Program(_));
    owners.retain(|owner| {
        owner.is_in_the_usual_place() && owner.path.contains("bin/") == is_a_program
    });
    for owner in &owners {
        if lookups.base_has(&[], &owner.path)? {
            return Ok(Vec::new());
        }
    }
    Ok(owners
        .into_iter()
        .take(1)
        .map(|owner| owner.package)
        .collect())
}

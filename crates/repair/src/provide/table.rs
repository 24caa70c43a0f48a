//! The package of the base's archive that the table names for a well-known thing, as `explain` would advise.

use buildmend_explain::PackageManager;
use buildmend_model::{BuildSystem, Fix, Origin};
use buildmend_provision::{SystemFile, in_the_table};

use crate::context::Context;
use crate::need::{Evidence, Need, Offer};
use crate::variables::{Places, with_those_asked_for};

pub(super) fn offers(need: &Need, context: &Context<'_>) -> Vec<Offer> {
    let file = file_for_the_archive(need, context);
    let Some(packages) = file.and_then(|file| in_the_table(file, PackageManager::Apt)) else {
        return Vec::new();
    };
    let fixes = packages
        .split(' ')
        .map(|name| Fix::package(Origin::Debian, name, ""))
        .collect();
    match need.evidence {
        Evidence::Named | Evidence::Guessed => with_those_asked_for(
            fixes,
            &need.cause,
            &Places::of_debian(context.facts.platform),
        ),
        _ => vec![fixes],
    }
}

/// The base's archive has one version of each thing, and its Python modules serve only its own interpreter.
pub(super) fn file_for_the_archive<'n>(
    need: &'n Need,
    context: &Context<'_>,
) -> Option<&'n SystemFile> {
    let has_another_python =
        context.facts.system == BuildSystem::Python || context.facts.user.has_a_python;
    match need.file()? {
        _ if need.bound.is_some() => None,
        SystemFile::PythonModule(_) if has_another_python => None,
        file => Some(file),
    }
}

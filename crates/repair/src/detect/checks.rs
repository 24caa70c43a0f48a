//! The checks of a configure step that failed, from its output and from the log that it keeps beside that.

use buildmend_explain::PackageManager;
use buildmend_facts::optional::is_optional;
use buildmend_facts::{checks, well_known};
use buildmend_model::{Category, Stage};
use buildmend_provision::{SystemFile, in_the_table};

use super::names::lacks_a_name;
use super::suspects::speaks_of;
use crate::context::Context;
use crate::need::{Evidence, Need, Thing};

const MOST_OF_A_SIDE_LOG: usize = 2;

/// What the last check lacked, where a script says only that it failed.
pub(super) fn in_the_side_log(context: &Context<'_>) -> Vec<Need> {
    if !matches!(
        context.cause().category,
        Category::Other | Category::MissingPackage
    ) {
        return Vec::new();
    }
    let mut files = checks::last_failed_in_a_side_log(&context.observation.side_log);
    files.truncate(MOST_OF_A_SIDE_LOG);
    context.needs(files, Evidence::Guessed)
}

/// A script tries several things in turn, and its message names at most the last, which may be for another platform.
pub(super) fn just_before(context: &Context<'_>) -> Vec<Need> {
    if !context.observation.failed_in(Stage::Configure) {
        return Vec::new();
    }
    let mut files = checks::failed_before(context.log(), context.cause().line);
    files.retain(|file| !matches!(file, SystemFile::Package(_)) && !is_optional(file.name()));
    context.needs(files, Evidence::Traced)
}

/// A script may go on without something, and the build fail for it much later. All the well-known ones are then tried.
pub(super) fn all_that_failed(context: &Context<'_>) -> Vec<Need> {
    let files = well_known_failures(context);
    if files.is_empty() {
        return Vec::new();
    }
    vec![context.need(Thing::SomeOf(files), Evidence::Declared)]
}

/// A script may switch off each part whose library it lacks, until nothing is left to build.
pub(super) fn of_an_idle_build(context: &Context<'_>) -> Vec<Need> {
    if !context.observation.has_built_nothing() {
        return Vec::new();
    }
    all_that_failed(context)
}

/// A release has compiled before. A name that it now lacks may be of a library that its script went on without.
pub(super) fn for_an_unknown_name(context: &Context<'_>) -> Vec<Need> {
    let is_released = context.facts.source.is_packed();
    if is_released && context.is_the_first() && lacks_a_name(context.cause()) {
        return all_that_failed(context);
    }
    Vec::new()
}

/// Those of them, and of what its script checks for in silence, that an error in code speaks of.
pub(super) fn related(context: &Context<'_>) -> Vec<Need> {
    let mut files = well_known_failures(context);
    files.extend(context.facts.script.files.clone());
    files.retain(|file| speaks_of(context.cause(), file));
    context.needs(files, Evidence::Declared)
}

fn well_known_failures(context: &Context<'_>) -> Vec<SystemFile> {
    let known = |file: SystemFile| match file {
        _ if is_optional(file.name()) => None,
        // Autoconf looks for X by the header of its toolkit.
        SystemFile::Package(name) if name == "X" => {
            Some(SystemFile::Header("X11/Intrinsic.h".into()))
        }
        SystemFile::Package(name) => well_known(&name.to_lowercase()),
        SystemFile::PkgConfig(_) | SystemFile::Cmake(_) => Some(file),
        _ => in_the_table(&file, PackageManager::Apt).map(|_| file),
    };
    checks::all_failed(context.log())
        .into_iter()
        .filter_map(known)
        .collect()
}

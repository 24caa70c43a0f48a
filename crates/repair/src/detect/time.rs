//! What code that may be old can be given: a patch, or an older release of what it stands on.

use buildmend_explain::components::Way;
use buildmend_model::names::is_before;
use buildmend_model::{Category, Fix, Origin, PlanChange};

use super::{changes, diagnosed, suggested};
use crate::context::Context;
use crate::need::{Evidence, Need, Source, Thing};
use crate::time::Overtaken;

/// All that is tried where the error itself shows what has moved on. Most flags could only put the error off.
pub(crate) fn for_a_known_change(overtaken: &Overtaken, context: &Context<'_>) -> Vec<Need> {
    let category = context.cause().category;
    // A header of CUDA's may only have moved to another directory, or to a package of its own.
    let may_be_there =
        category == Category::MissingHeader && overtaken.component().way == Way::Cuda;
    let evidence = if may_be_there {
        Evidence::Guessed
    } else {
        Evidence::Named
    };
    let mut needs = for_a_component(overtaken, evidence, context);
    needs.extend(suggested::needs(context));
    if may_be_there {
        needs.extend(diagnosed::needs(context));
    }
    if category == Category::UnsupportedArch {
        let offers = vec![vec![Fix::plan(PlanChange::KnownArchitectures)]];
        needs.extend(context.remedy(
            "only GPUs that nvcc knows",
            Evidence::Named,
            Source::Remedies,
            offers,
        ));
    }
    if overtaken.moved.release.is_none() {
        needs.extend(changes::of_the_catalog(context));
    } else {
        // The name may only have moved to another of its headers.
        needs.extend(changes::to_probe(context));
    }
    needs
}

/// For any other fault.
pub(crate) fn on_a_guess(overtaken: Option<&Overtaken>, context: &Context<'_>) -> Vec<Need> {
    if let Some(overtaken) = overtaken {
        return for_a_component(overtaken, Evidence::Guessed, context);
    }
    let cause = context.cause();
    let is_native = cause
        .file
        .as_ref()
        .is_none_or(|file| !file.ends_with(".rs"));
    if !matches!(cause.category, Category::CompileError | Category::LinkError)
        || !is_native
        || !context.observation.failed_in_building()
    {
        return Vec::new();
    }
    let mut needs = Vec::new();
    if context.facts.user.allows_patches && cause.category == Category::CompileError {
        needs.push(context.need(Thing::Patch, Evidence::LookedUp));
    }
    if context.facts.written.is_some() && context.is_the_first() {
        needs.push(context.need(Thing::OlderLibrary, Evidence::Guessed));
    }
    needs
}

fn for_a_component(overtaken: &Overtaken, evidence: Evidence, context: &Context<'_>) -> Vec<Need> {
    let mut needs = cython_for_its_script(context);
    needs.push(context.need(
        Thing::OlderRelease(overtaken.component().id.clone()),
        evidence,
    ));
    if context.facts.user.allows_patches {
        needs.push(context.need(Thing::Patch, Evidence::Named));
    }
    needs
}

/// A script that imports Cython has that write its files again, and takes the shipped ones only without it.
fn cython_for_its_script(context: &Context<'_>) -> Vec<Need> {
    let Some(generator) = &context.symptom.generator else {
        return Vec::new();
    };
    if !context.symptom.is_in_shipped_cython() || !context.facts.script.imports_cython {
        return Vec::new();
    }
    // Cython 3 gives old code another meaning, and Cython 0.29 ends with Python 3.12.
    let is_of_0_29 = generator.starts_with("Cython 0.");
    let python = context.observation.versions.get("python");
    if is_of_0_29 && python.is_some_and(|version| !is_before(version, "3.13")) {
        return Vec::new();
    }
    let versions = if is_of_0_29 { "<3" } else { "" };
    let offers = vec![vec![Fix::package(Origin::Pypi, "cython", versions)]];
    context.remedy(
        "Cython, to write it again",
        Evidence::Named,
        Source::Remedies,
        offers,
    )
}

//! Steps one component back, to the newest release that may still take the code.

use buildmend_explain::components::{self, Component, Way};
use buildmend_facts::Symptom;
use buildmend_model::names::{is_before, version_numbers};
use buildmend_model::{Action, Category, Fix, Origin, Result};
use buildmend_provision::{layout, library_variables};

use super::Overtaken;
use crate::context::Context;
use crate::need::{Need, Offer, Thing};
use crate::provide::cuda;

pub(crate) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let Thing::OlderRelease(id) = &need.thing else {
        return Ok(Vec::new());
    };
    let (Some(component), Some(first)) =
        (components::with_id(id), first_that_refuses(id, context)?)
    else {
        return Ok(Vec::new());
    };
    let mut offers = before(component, &first, context);
    for offer in &mut offers {
        if component.way == Way::Cuda {
            offer.extend(context.lookups.host_compiler_for(context.fixes, offer)?);
        }
        // An older base has an older compiler too, which would let those pass.
        if component.way == Way::Base && has_other_errors(context)? {
            offer.iter_mut().for_each(|fix| fix.workaround = true);
        }
    }
    Ok(offers)
}

/// The earliest that any fault of the round names. Where none does, the one in use.
pub(crate) fn first_that_refuses(id: &str, context: &Context<'_>) -> Result<Option<String>> {
    let mut releases = Vec::new();
    for (_, overtaken) in Overtaken::all(context)? {
        let component = overtaken.component();
        let in_use = overtaken.in_use.as_ref().and_then(|version| {
            let mut listed = component.releases.iter().map(|(release, _)| release);
            listed.rfind(|release| !is_before(version, release))
        });
        // Within a major release, CUDA drops next to nothing.
        let guess = in_use.filter(|release| component.way != Way::Cuda || release.ends_with(".0"));
        if component.id == id {
            releases.extend(overtaken.moved.release.or(guess.cloned()));
        }
    }
    Ok(releases
        .into_iter()
        .min_by_key(|release| version_numbers(release)))
}

/// The last listed release before `first`, with its month or its base.
pub(crate) fn last_before<'c>(
    component: &'c Component,
    first: &str,
) -> Option<&'c (String, String)> {
    component
        .releases
        .iter()
        .rfind(|(release, _)| is_before(release, first))
}

/// Whether or not the user allows them.
pub(crate) fn before(component: &Component, first: &str, context: &Context<'_>) -> Vec<Offer> {
    let (bound, last) = (format!("<{first}"), last_before(component, first));
    let offer = match component.way {
        Way::Python => {
            last.map(|(version, _)| vec![Fix::pin(Origin::CondaForge, "python", version)])
        }
        Way::Gcc => {
            let major = version_numbers(first)
                .first()
                .and_then(|major| major.checked_sub(1));
            major.map(|major| vec![Fix::pin(Origin::CondaForge, "gcc", &major.to_string())])
        }
        Way::Base => {
            last.and_then(|(_, base)| Some(vec![Action::UseOlderBase(base.parse().ok()?).into()]))
        }
        Way::Cuda => last.map(|_| cuda::held_at(&bound, context)),
        Way::Pypi => {
            let mut offer = vec![Fix::pin(Origin::Pypi, &component.id, &bound)];
            offer.extend(python_with_wheels(component, first, context));
            Some(offer)
        }
        Way::Conda => {
            let of_a_package = |name: &String| from_conda_forge(component, name, &bound, context);
            return component.packages.iter().map(of_a_package).collect();
        }
        Way::None => None,
    };
    Vec::from_iter(offer)
}

/// An older Python, if this one came out after every release before `first`.
fn python_with_wheels(component: &Component, first: &str, context: &Context<'_>) -> Offer {
    let in_use = context.observation.versions.get("python");
    match (
        component.python_before.get(first),
        in_use,
        components::with_id("python"),
    ) {
        (Some(too_new), Some(version), Some(python)) if !is_before(version, too_new) => {
            before(python, too_new, context).concat()
        }
        _ => Offer::new(),
    }
}

fn from_conda_forge(
    component: &Component,
    package: &str,
    versions: &str,
    context: &Context<'_>,
) -> Offer {
    let platform = context.facts.platform;
    let fill = |text: &str| {
        text.replace("{subdir}", platform.conda_subdir())
            .replace("{arch}", platform.arch())
            .replace("{prefix}", layout::PREFIX)
    };
    let mut offer = vec![Fix::package(Origin::CondaForge, &fill(package), versions)];
    offer.extend(
        component
            .env
            .iter()
            .map(|(name, value)| Fix::env(name, &fill(value))),
    );
    if component.env.is_empty() {
        offer.extend(library_variables());
    }
    offer
}

/// Whether the round has an error in code that neither is time's nor follows from one that is.
fn has_other_errors(context: &Context<'_>) -> Result<bool> {
    let overtaken = Overtaken::all(context)?;
    let is_another = |symptom: &Symptom| {
        let is_of_code = matches!(
            symptom.cause.category,
            Category::CompileError | Category::LinkError
        );
        is_of_code
            && overtaken
                .iter()
                .all(|(own, _)| own.cause != symptom.cause && !follows(symptom, own))
    };
    Ok(context.observation.output.symptoms.iter().any(is_another))
}

/// Whether `symptom` is an error that a compiler likely gives only because of the `earlier` one.
pub(crate) fn follows(symptom: &Symptom, earlier: &Symptom) -> bool {
    let (cause, earlier) = (&symptom.cause, &earlier.cause);
    let is_in_a_header = |file: &String| file.contains("-packages/");
    // Those stand by themselves, and a flag or a header mends them.
    let is_of_the_language = ["std", "int8_t", "int16_t", "int32_t", "int64_t", "[-"]
        .iter()
        .any(|sign| cause.text.contains(sign));
    cause.category == Category::CompileError
        && cause.line > earlier.line
        && (cause.file.as_ref().is_some_and(is_in_a_header)
            || (cause.file == earlier.file && !is_of_the_language))
}

/// Whether `fix` is an older release of a library or a tool from conda-forge.
pub(crate) fn holds_a_package_back(fix: &Fix) -> bool {
    fix.package_from(Origin::CondaForge).is_some_and(|package| {
        let is_for_nvcc = package.name.starts_with("gxx_impl");
        !is_for_nvcc && (package.versions.starts_with('<') || package.versions.ends_with(".*"))
    })
}

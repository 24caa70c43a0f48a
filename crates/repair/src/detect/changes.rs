//! Faults whose remedy is no missing file, but a change to how the build is run.

use buildmend_facts::SourceKind;
use buildmend_model::{BuildSystem, Category, Fix, Origin, PlanChange, Result, Stage};

use crate::context::{Context, is_of_a_dependency};
use crate::need::{Evidence, Need, Source};
use crate::{catalog, memory};

pub(super) fn of_the_catalog(context: &Context<'_>) -> Vec<Need> {
    let sure = catalog::for_the_message(context);
    let mut needs = context.remedy(
        "what the catalog has for this message",
        Evidence::Named,
        Source::Remedies,
        sure,
    );
    needs.extend(to_probe(context));
    needs
}

pub(super) fn to_probe(context: &Context<'_>) -> Vec<Need> {
    if context.symptom.command.is_none() {
        return Vec::new();
    }
    let offers = catalog::to_probe(context);
    context.remedy(
        "another dialect",
        Evidence::Guessed,
        Source::Remedies,
        offers,
    )
}

pub(super) fn remembered(context: &Context<'_>) -> Result<Vec<Need>> {
    let fixes = context
        .lookups
        .recall(&[], &memory::key_of(context.cause(), context.facts))?;
    let offers = vec![memory::if_harmless(fixes)];
    Ok(context.remedy(
        "what mended this fault before",
        Evidence::Named,
        Source::Memory,
        offers,
    ))
}

pub(super) fn fewer_jobs(context: &Context<'_>) -> Vec<Need> {
    let half = context.observation.jobs / 2;
    if context.cause().category != Category::OutOfMemory || half == 0 {
        return Vec::new();
    }
    context.remedy(
        "more memory",
        Evidence::Named,
        Source::Pins,
        vec![vec![Fix::jobs(half)]],
    )
}

/// A wheel that was built against an old NumPy, as with `oldest-supported-numpy`, does not import beside a new one.
pub(super) fn any_numpy(context: &Context<'_>) -> Vec<Need> {
    let is_of_numpy = context.cause().rule.as_deref() == Some("python-binary-interface");
    if !is_of_numpy || !context.observation.failed_in(Stage::CheckImports) {
        return Vec::new();
    }
    context.remedy(
        "the NumPy that it runs with",
        Evidence::Named,
        Source::Remedies,
        vec![vec![Fix::plan(PlanChange::AnyNumpy)]],
    )
}

/// A Makefile that does not state all its prerequisites lacks a file of its own, which it then goes on to make.
pub(super) fn one_job(context: &Context<'_>) -> Vec<Need> {
    let cause = context.cause();
    let says_so = ["No such file", "No rule to make", "not found"]
        .iter()
        .any(|words| cause.text.contains(words));
    let missed: Vec<String> = match (cause.category, &cause.subject) {
        (Category::MissingLibrary, Some(name)) => vec![
            name.clone(),
            format!("lib{name}.a"),
            format!("lib{name}.so"),
        ],
        _ if says_so => {
            let words = cause
                .text
                .split(|c: char| c.is_whitespace() || "'`\"‘’,:".contains(c));
            let files =
                words.filter(|word| word.contains('.') && Some(*word) != cause.file.as_deref());
            files.map(Into::into).collect()
        }
        _ => Vec::new(),
    };
    let was_made = |path: &String| {
        context
            .observation
            .made
            .iter()
            .any(|name| path.rsplit('/').next() == Some(name))
    };
    if !missed.iter().any(was_made) {
        return Vec::new();
    }
    let offers = vec![vec![Fix::plan(PlanChange::SerialMake)]];
    context.remedy(
        "its steps in order",
        Evidence::Named,
        Source::Remedies,
        offers,
    )
}

/// What built on the day of its release, and does not now, may have been overtaken by its dependencies.
pub(super) fn older_dependencies(context: &Context<'_>) -> Vec<Need> {
    use Category::{CompileError, LinkError, Other, VersionMismatch};
    let (cause, observation) = (context.cause(), context.observation);
    let SourceKind::Release { day } = &context.facts.source else {
        return Vec::new();
    };
    let may_be = observation.failed_in_building()
        && matches!(
            cause.category,
            CompileError | VersionMismatch | LinkError | Other
        );
    // A dependency that is too new for this Cargo to read need not have said whose it is.
    let is_unreadable = observation.failed.is_a_fetch
        && cause.category == VersionMismatch
        && cause.text.contains("edition20");
    let mut offers = Vec::new();
    if is_unreadable || (may_be && is_of_a_dependency(cause)) {
        offers.push(vec![Fix::pin_to_date(Origin::Cargo, day)]);
    }
    if may_be && context.facts.system == BuildSystem::Python {
        offers.push(vec![Fix::pin_to_date(Origin::Pypi, day)]);
    }
    context.remedy(
        "the dependencies of its day",
        Evidence::Declared,
        Source::Pins,
        offers,
    )
}

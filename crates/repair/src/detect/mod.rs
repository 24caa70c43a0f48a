//! Reads needs from a fault. Whose fault it is decides which detectors are asked.

mod advised;
mod changes;
mod checks;
mod cmake;
mod declared;
mod diagnosed;
mod feature;
pub(crate) mod names;
mod paths;
mod prose;
mod suggested;
mod suspects;
pub(crate) mod time;
mod traced;

use buildmend_model::{Category, PhaseKind, Result, Whose};
use buildmend_provision::SystemFile;
pub(crate) use suspects::Supplied;

use crate::context::{Context, is_of_a_dependency};
use crate::need::{Need, Thing};

/// Gives the needs that one fault may stand for, the likeliest first.
type Detector = fn(&Context<'_>) -> Vec<Need>;

const OF_THE_SANDBOX: [Detector; 2] = [changes::fewer_jobs, diagnosed::a_substitute];
const OF_THE_PLAN: [Detector; 5] = [
    changes::one_job,
    prose::of_an_idle_build,
    checks::of_an_idle_build,
    advised::a_script_to_run,
    changes::of_the_catalog,
];
const OF_TIME: [Detector; 5] = [
    changes::of_the_catalog,
    suggested::needs,
    changes::older_dependencies,
    checks::related,
    checks::for_an_unknown_name,
];
/// The fault says what is missing.
const OF_THE_MACHINE: [Detector; 12] = [
    changes::any_numpy,
    changes::one_job,
    advised::a_script_to_run,
    suggested::needs,
    changes::of_the_catalog,
    cmake::needs,
    diagnosed::needs,
    prose::packages,
    paths::needs,
    declared::pkg_config,
    declared::by_the_script,
    changes::older_dependencies,
];
/// It may not be the thing that it names.
const OF_A_VAGUE_FAULT: [Detector; 3] =
    [checks::in_the_side_log, checks::just_before, traced::needs];
/// Only the project's own files are left to go by.
const OF_THE_PROJECTS_FILES: [Detector; 2] = [checks::all_that_failed, declared::by_the_notes];

pub(crate) fn needs(
    whose: Whose,
    context: &Context<'_>,
    supplied: &[Supplied<'_>],
) -> Result<Vec<Need>> {
    let run = |detectors: &[Detector]| {
        Vec::from_iter(detectors.iter().flat_map(|detect| detect(context)))
    };
    let mut needs = match whose {
        Whose::Sandbox => return Ok(run(&OF_THE_SANDBOX)),
        // A file of its own that it goes on to make was only late.
        Whose::Project | Whose::Dependency => return Ok(changes::one_job(context)),
        Whose::Machine if context.cause().category == Category::FeatureOff => {
            return Ok(feature::needs(context));
        }
        Whose::Plan => run(&OF_THE_PLAN),
        Whose::Time => [names::needs(context)?, run(&OF_TIME)].concat(),
        Whose::Machine | Whose::Unknown => [
            run(&OF_THE_MACHINE),
            prose::needs(context),
            advised::a_place_to_name(context)?,
        ]
        .concat(),
    };
    needs.extend(changes::remembered(context)?);
    if whose != Whose::Plan {
        needs.extend(suspects::needs(context, supplied));
    }
    if matches!(whose, Whose::Machine | Whose::Unknown) && is_vague(context) {
        needs.extend(run(&OF_A_VAGUE_FAULT));
        let is_in_its_files =
            !is_of_a_dependency(context.cause()) && context.symptom.dependency.is_none();
        if is_in_its_files && (whose == Whose::Unknown || is_of_configuring(context)) {
            needs.extend(run(&OF_THE_PROJECTS_FILES));
        }
    }
    needs.retain(|need| may_be_met(need, context));
    Ok(needs)
}

/// Whether the build may lack something else than the cause names. A compiler, a linker and a shell name it exactly.
/// One trace cannot tell several causes apart.
pub(crate) fn is_vague(context: &Context<'_>) -> bool {
    let cause = context.cause();
    let is_of_its_kind = match cause.category {
        Category::Other | Category::MissingPackage => true,
        Category::MissingLibrary => !cause
            .rule
            .as_deref()
            .is_some_and(|rule| rule.starts_with("ld-")),
        Category::MissingTool if cause.subject.as_deref().is_some_and(is_a_cross_tool) => false,
        Category::MissingTool => {
            is_of_configuring(context) || crate::attribution::names_nothing(cause)
        }
        Category::MissingHeader => is_of_configuring(context),
        _ => false,
    };
    is_of_its_kind && context.observation.failed_in_building() && context.is_the_first()
}

fn is_of_configuring(context: &Context<'_>) -> bool {
    context.observation.failed.name.kind() == PhaseKind::Configure
}

/// As `arm-none-eabi-gcc` is.
fn is_a_cross_tool(name: &str) -> bool {
    name.rsplit_once('-')
        .is_some_and(|(_, tool)| ["gcc", "g++", "cc", "as", "ld"].contains(&tool))
}

fn may_be_met(need: &Need, context: &Context<'_>) -> bool {
    let observation = context.observation;
    match &need.thing {
        Thing::Remedy { .. } | Thing::CudaArch(_) | Thing::Substitute(_) => true,
        // A module that the wheel itself fails to import is a dependency that it forgot, which no fix may hide.
        Thing::File(SystemFile::PythonModule(_))
            if observation.failed.name.kind() == PhaseKind::Verify =>
        {
            false
        }
        _ if need.is_sure() => !observation.failed.is_a_fetch,
        _ => observation.failed_in_building(),
    }
}

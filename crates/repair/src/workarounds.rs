//! A workaround makes a tool accept what it refused. It is for code that time has overtaken, and never for a new mistake.

use buildmend_build::{Builder, NewFiles};
use buildmend_host::files;
use buildmend_model::transcript::SOURCE_FOLDER;
use buildmend_model::{Category, Cause, Fix, PhaseName, ResolvedEnv, Result};
use camino::Utf8Path;

use crate::need::is_of_a_dependency;
use crate::observation::Observation;
use crate::{catalog, strictness};

/// Where builds put what they download.
const DOWNLOADED: [&str; 2] = ["_deps/", "subprojects/"];

/// Why a workaround is not used unasked.
#[derive(Debug, Clone)]
pub struct Withheld {
    pub workaround: Fix,
    reason: String,
}

impl Withheld {
    pub fn note(&self) -> String {
        let Self { workaround, reason } = self;
        format!("the workaround `{workaround}` was not tried, as it could hide a mistake: {reason}")
    }
}

/// Marks the workarounds among fixes that a store or a lock has kept without the mark.
pub fn mark(fixes: &mut [Fix]) {
    for fix in fixes {
        fix.workaround |= catalog::is_always_a_workaround(fix);
    }
}

/// None if `workaround` may answer `cause`.
pub(crate) fn withheld(
    workaround: &Fix,
    cause: &Cause,
    observation: &Observation,
    builder: &Builder<'_>,
) -> Result<Option<Withheld>> {
    let tool = catalog::refusing_tool(workaround).unwrap_or("cc");
    unless_old(
        workaround,
        tool,
        builder,
        (&observation.resolved_env, &observation.fixes),
        |new_files| {
            let own_file = cause
                .file
                .as_deref()
                .filter(|file| new_files.is_of_the_project(file));
            // A dependency is a published source.
            let is_elsewhere =
                own_file.is_none() && is_of_what_was_fetched(cause, observation, builder);
            let is_of_one_compile =
                workaround.adds_flags() && cause.category != Category::LinkError;
            let code = match own_file {
                Some(file) if is_of_one_compile => new_files.read_with(file),
                // Each new source is compiled without the flag too.
                _ if is_elsewhere && is_of_one_compile => None,
                _ if ["cc", "gfortran"].contains(&tool) && !workaround.changes_the_plan() => {
                    new_files.any_code()
                }
                _ => None,
            };
            if is_elsewhere {
                code
            } else {
                code.or(new_files.build_file(&cause.text))
            }
        },
    )
}

/// None if `workaround` could hide nothing new, whichever file it is for. `tool` is what refuses the project.
pub fn withheld_from_the_whole(
    workaround: &Fix,
    tool: &str,
    builder: &Builder<'_>,
    environment: (&ResolvedEnv, &[Fix]),
) -> Result<Option<Withheld>> {
    let message = workaround.hides.as_deref().unwrap_or_default();
    unless_old(workaround, tool, builder, environment, |new_files| {
        new_files.build_file(message).or(new_files.any_code())
    })
}

/// `fixes`, with which the project once passed, without the workarounds that it would not be given now.
pub(crate) fn still_allowed(mut fixes: Vec<Fix>, builder: &Builder<'_>) -> Result<Vec<Fix>> {
    mark(&mut fixes);
    let mut allowed = Vec::new();
    for fix in fixes {
        if fix.workaround {
            let tool = catalog::refusing_tool(&fix).unwrap_or("cc");
            let environment = (builder.build_env.resolved_env(), &[][..]);
            if strictness::is_undone_by(&fix, builder)
                || withheld_from_the_whole(&fix, tool, builder, environment)?.is_some()
            {
                continue;
            }
        }
        allowed.push(fix);
    }
    Ok(allowed)
}

/// `new_file` picks one that counts against the workaround.
fn unless_old(
    workaround: &Fix,
    tool: &str,
    builder: &Builder<'_>,
    (resolved_env, fixes): (&ResolvedEnv, &[Fix]),
    new_file: impl FnOnce(&NewFiles) -> Option<&Utf8Path>,
) -> Result<Option<Withheld>> {
    if builder.allows_any_workaround() {
        return Ok(None);
    }
    let reason = match builder.files_newer_than(tool, resolved_env, fixes)? {
        Some(new_files) => {
            new_file(&new_files).map(|file| format!("{file} is newer than {}", new_files.tool))
        }
        None => Some(format!(
            "buildmend cannot tell whether the code is older than this {tool}"
        )),
    };
    Ok(reason.map(|reason| Withheld {
        workaround: workaround.clone(),
        reason,
    }))
}

fn is_of_what_was_fetched(cause: &Cause, observation: &Observation, builder: &Builder<'_>) -> bool {
    let (root, project) = builder.source_folder();
    let is_vendored = |file: &str| {
        let within = Utf8Path::new(file)
            .strip_prefix(SOURCE_FOLDER)
            .map_or_else(|_| project.join(file), Into::into);
        files::contained(&root, within).is_some()
    };
    if cause.file.as_deref().is_some_and(is_vendored) {
        return false;
    }
    let place = cause.file.as_deref().unwrap_or(&cause.text);
    let is_of_a_requirement = observation
        .failed_phase()
        .is_some_and(PhaseName::is_of_a_requirement);
    is_of_a_dependency(cause)
        || is_of_a_requirement
        || DOWNLOADED.iter().any(|folder| place.contains(folder))
}

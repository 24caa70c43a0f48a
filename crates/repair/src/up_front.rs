//! The packages for what a project declares and the environment lacks. They go in before the first round, all at once.

use buildmend_build::Builder;
use buildmend_explain::PackageManager;
use buildmend_host::files;
use buildmend_model::{Error, Fix, Origin, Result, Stage};
use buildmend_provision::cuda::Part;
use buildmend_provision::{BuildEnv, SystemFile, in_the_table};

use crate::provide::permitted;
use crate::{catalog, declared};

/// Each with what it is for. None where the user has said where things are, since only a round can show what that leaves.
pub fn declared_fixes(builder: &Builder<'_>) -> Result<Vec<(Fix, String)>> {
    let (build_env, request, (root, project)) = (
        &builder.build_env,
        &builder.request,
        builder.source_folder(),
    );
    let leads_elsewhere = |fix: &Fix| {
        fix.is_search_path()
            || fix.is_a_system_package()
            || fix
                .as_variable()
                .is_some_and(|variable| variable.value.contains('/'))
    };
    let has_own_places = request.given.iter().any(leads_elsewhere)
        || !request.mounts.is_empty()
        || request.python.is_some();
    let stops_early = [Stage::Patch, Stage::Fetch]
        .into_iter()
        .any(|stage| request.ends_with(&stage.into()));
    if has_own_places || stops_early || !request.arguments.is_empty() || !request.hooks.is_empty() {
        return Ok(Vec::new());
    }
    let read = |path: &_| files::read_contained(&root, project.join(path));
    let mut fixes: Vec<(Fix, String)> = Vec::new();
    for file in declared::required(
        builder.project.system,
        &files::names_in(&root.join(project)),
        &read,
    ) {
        if build_env.may_have(&file) || catalog::supplies(&file) || Part::supplying(&file).is_some()
        {
            continue;
        }
        let packages = match packages_for(&file, build_env) {
            // The build may well do without.
            Err(Error::Network(_)) => break,
            packages => packages?,
        };
        for fix in packages
            .split_whitespace()
            .map(|name| Fix::package(Origin::Debian, name, ""))
        {
            fixes.extend(
                fixes
                    .iter()
                    .all(|(known, _)| *known != fix)
                    .then(|| (fix, file.to_string())),
            );
        }
    }
    Ok(fixes)
}

/// The project's switches for the features that were asked for, and nvcc if CUDA is one. Without them a whole build would
/// pass in vain.
pub fn fixes_for_features(builder: &Builder<'_>, in_force: &[Fix]) -> Result<Vec<Fix>> {
    let (build_env, mut fixes) = (&builder.build_env, builder.switches());
    if builder.request.with.iter().any(|name| name == "cuda")
        && build_env.resolved_env().cuda.is_none()
    {
        let has_nvcc = build_env.may_have(&SystemFile::Program("nvcc".into()));
        let mut compiler = if has_nvcc {
            Vec::new()
        } else {
            Part::compiler(build_env.resolved_env().platform)
        };
        compiler.retain(|fix| !build_env.given().contains(fix));
        fixes.extend(
            permitted(build_env.with_a_host_compiler(compiler, in_force)?, builder)
                .unwrap_or_default(),
        );
    }
    fixes.retain(|fix| !in_force.contains(fix));
    Ok(fixes)
}

/// The likeliest, with spaces between several. Empty if the base has it after all.
pub(crate) fn packages_for(file: &SystemFile, build_env: &BuildEnv<'_>) -> Result<String> {
    if let Some(packages) = in_the_table(file, PackageManager::Apt) {
        return Ok(packages.into());
    }
    let mut owners = build_env
        .contents()?
        .map(|contents| contents.owners(file))
        .transpose()?
        .unwrap_or_default();
    // A program that merely has a CMake package's name is too long a shot.
    owners.retain(|owner| {
        owner.is_in_the_usual_place()
            && matches!(file, SystemFile::Program(_)) == owner.path.contains("bin/")
    });
    let is_there = owners.iter().any(|owner| build_env.base_has(&owner.path));
    Ok(owners
        .into_iter()
        .next()
        .filter(|_| !is_there)
        .map(|owner| owner.package)
        .unwrap_or_default())
}

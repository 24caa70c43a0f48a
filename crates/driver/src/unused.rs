//! Drops, after a pass, the packages of which the build used no file.

use std::collections::HashSet;

use buildmend_build::Builder;
use buildmend_model::{Fix, Layer, Package, ResolvedEnv, Result};
use buildmend_provision::{BuildEnv, layout};
use buildmend_repair::is_pkg_config;
use camino::Utf8PathBuf;

/// `fixes` without those of the `doubtful` offers that went unused, and what they then come to. Each of `sure` stays.
pub(crate) fn without_unused(
    builder: &Builder<'_>,
    (mut fixes, mut resolved_env): (Vec<Fix>, ResolvedEnv),
    doubtful: &[Vec<Fix>],
    sure: &[Fix],
) -> Result<(Vec<Fix>, ResolvedEnv)> {
    let (Some(used), build_env, built_in) = (
        builder.used_files(),
        &builder.build_env,
        resolved_env.clone(),
    ) else {
        return Ok((fixes, resolved_env));
    };
    // A compiler looks at each directory on its search paths, whether or not it takes anything from there.
    let searched: Vec<Fix> = fixes
        .iter()
        .filter(|fix| fix.is_search_path())
        .cloned()
        .collect();
    let directories = |fix: &Fix| -> HashSet<Utf8PathBuf> {
        fix.as_variable()
            .iter()
            .flat_map(|variable| variable.value.split(':'))
            .map(Into::into)
            .collect()
    };
    let used = &(used - &searched.iter().flat_map(directories).collect());
    for offer in doubtful.iter().rev() {
        let packages: Vec<&Fix> = offer
            .iter()
            .filter(|fix| fix.is_a_system_package() && !sure.contains(fix))
            .collect();
        if packages.is_empty() || is_any_used(&packages, build_env, &built_in, used)? {
            continue;
        }
        let fewer: Vec<Fix> = fixes
            .iter()
            .filter(|fix| !packages.contains(fix))
            .cloned()
            .collect();
        let Ok(smaller) = build_env.resolve(&fewer)? else {
            continue;
        };
        // A solver may pick other versions for what is left, and those have not been built with.
        let is_only_less = smaller.additions().all(|package| resolved_env.has(package));
        if is_only_less
            && !build_env.is_any_used(&built_in, |package| !smaller.has(package), used)?
        {
            (fixes, resolved_env) = (fewer, smaller);
        }
    }
    // A variable's use cannot be traced, but one that leads to a prefix which is gone is of none.
    if resolved_env.layer(Layer::Conda).is_empty() && !built_in.layer(Layer::Conda).is_empty() {
        fixes.retain(|fix| !leads_to_the_prefix(fix));
    }
    let is_dropped = |package: &Package| !resolved_env.has(package);
    for fix in searched
        .iter()
        .filter(|fix| !sure.contains(fix) && !leads_to_the_prefix(fix))
    {
        if build_env.is_any_used(&built_in, is_dropped, &directories(fix))? {
            fixes.retain(|kept| kept != fix);
        }
    }
    Ok((fixes, resolved_env))
}

/// Whether none of the `doubtful` offers is in doubt any more.
pub(crate) fn are_all_used(
    doubtful: &[Vec<Fix>],
    build_env: &BuildEnv<'_>,
    resolved_env: &ResolvedEnv,
    used: &HashSet<Utf8PathBuf>,
) -> Result<bool> {
    for offer in doubtful {
        let packages = Vec::from_iter(offer.iter().filter(|fix| fix.is_a_system_package()));
        if offer.iter().any(Fix::is_search_path) {
            return Ok(false);
        }
        if !packages.is_empty() && !is_any_used(&packages, build_env, resolved_env, used)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn is_any_used(
    packages: &[&Fix],
    build_env: &BuildEnv<'_>,
    resolved_env: &ResolvedEnv,
    used: &HashSet<Utf8PathBuf>,
) -> Result<bool> {
    // Debian's package of that name is empty, and others bring the program too.
    let is_for_pkg_config = |fix: &&Fix| fix.spec().is_some_and(|spec| is_pkg_config(&spec.name));
    if packages.iter().any(is_for_pkg_config)
        && used.iter().any(|file| file.ends_with("bin/pkg-config"))
    {
        return Ok(true);
    }
    let is_named = |package: &Package| {
        packages
            .iter()
            .any(|fix| fix.names_package(&package.name) && fix.origin() == Some(package.origin))
    };
    build_env.is_any_used(resolved_env, is_named, used)
}

fn leads_to_the_prefix(fix: &Fix) -> bool {
    fix.as_variable()
        .is_some_and(|variable| variable.value.contains(layout::PREFIX))
}

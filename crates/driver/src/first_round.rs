//! What the first round starts with: the fixes that the project last passed with, or else those for what it declares.

use buildmend_build::Builder;
use buildmend_host::files;
use buildmend_model::text::counted;
use buildmend_model::{Error, Event, Fix, Repair, Request, ResolvedEnv, Result};
use buildmend_repair::{Search, Setup};

use crate::run::Run;
use crate::world::BuildWorld;

/// Where a store keeps the fixes of this very source, and those of any state of it.
pub(crate) fn memory_keys(builder: &Builder<'_>) -> [String; 2] {
    let request: &Request = &builder.request;
    let resolved_env = builder.build_env.resolved_env();
    let options = (
        &request.subdirectory,
        &request.toolchains,
        request.mode,
        &request.arguments,
        &request.given,
        &request.until,
        (&request.python, request.is_isolated),
        &request.mounts,
        &request.cuda_archs,
        &request.command,
        (&request.with, &request.allow_hosts),
    );
    let world = (
        builder.build_env.base_id(),
        resolved_env.platform,
        builder.project.system,
        options,
    );
    let exact = files::hash_of(&(&builder.project.sha256, &resolved_env.toolchains, &world));
    let any = files::hash_of(&(request.source.without_version(), &world));
    [exact, any].map(|hash| format!("project {hash}"))
}

/// Puts the first round's fixes in force, and tells `search` of them. `keys` are None where the build is to use no
/// head start. Gives a note on a feature that cannot be turned on.
pub(crate) fn begin(
    run: &mut Run<'_>,
    search: &mut Search,
    keys: Option<&[String; 2]>,
    options: &Repair,
) -> Result<Option<String>> {
    let (mut doubted, mut fresh_start) = (Vec::new(), None);
    if let Some([exact, any]) = keys {
        let of_this_source = run.build_store.recall(exact)?;
        let is_exact = !of_this_source.is_empty();
        let remembered = if is_exact {
            of_this_source
        } else {
            run.build_store.recall(any)?
        };
        let remembered = search.reusable(Some(&BuildWorld::of(run)), remembered, is_exact)?;
        let notice = format!(
            "starting from the {} that it last passed with",
            counted(remembered.len() as u64, "fix")
        );
        let has_recalled = start_in_their_setup(run, options, remembered, &notice)?;
        if has_recalled {
            fresh_start = Some(search.feature_fixes(Some(&BuildWorld::of(run)), &[])?);
        } else {
            start_with_what_it_declares(run, search, options)?;
        }
        doubted.clone_from(&run.record.fixes);
        if has_recalled && is_exact {
            // This machine's own base may have gained a package since.
            doubted.retain(|fix| {
                fix.is_a_system_package() && !is_installed(fix, &run.record.resolved_env)
            });
        }
    }
    let note = turn_features_on(run, search, options)?;
    search.begin(run.record.fixes.clone(), doubted, fresh_start);
    Ok(note)
}

fn is_installed(fix: &Fix, resolved_env: &ResolvedEnv) -> bool {
    resolved_env
        .additions()
        .any(|package| fix.names_package(&package.name))
}

/// As [`start_with`], for fixes that may step a toolchain or the base back.
fn start_in_their_setup(
    run: &mut Run<'_>,
    options: &Repair,
    fixes: Vec<Fix>,
    notice: &str,
) -> Result<bool> {
    let setup = Setup::default().with(&fixes);
    if setup == Setup::default() {
        return start_with(run, options, fixes, notice);
    }
    match run.switch_to(&setup) {
        Err(Error::Input(_) | Error::Network(_) | Error::Machine(_)) => return Ok(false),
        result => result?,
    }
    let has_started = start_with(run, options, fixes, notice)?;
    if !has_started {
        run.switch_to(&Setup::default())?;
    }
    Ok(has_started)
}

/// False if there are no `fixes`, or they cannot be had.
fn start_with(run: &mut Run<'_>, options: &Repair, fixes: Vec<Fix>, notice: &str) -> Result<bool> {
    let build_env = &run.builder.build_env;
    let Some(resolved_env) = build_env
        .resolve(&fixes)?
        .ok()
        .filter(|_| !fixes.is_empty())
    else {
        return Ok(false);
    };
    if options
        .max_download
        .is_some_and(|most| build_env.download_size(&resolved_env) > most)
    {
        return Ok(false);
    }
    run.provisioner.reporter.send(Event::Notice(notice));
    run.change_to(fixes, resolved_env);
    Ok(true)
}

fn start_with_what_it_declares(run: &mut Run<'_>, search: &Search, options: &Repair) -> Result<()> {
    let mut declared = search.declared_fixes(Some(&BuildWorld::of(run)))?;
    let all: Vec<Fix> = declared.iter().map(|(fix, _)| fix.clone()).collect();
    let Ok(resolved_env) = run.builder.build_env.resolve(&all)? else {
        return Ok(());
    };
    // apt passes over what the base has installed.
    declared.retain(|(fix, _)| is_installed(fix, &resolved_env));
    for (fix, purpose) in &declared {
        tracing::info!("it declares {purpose}, which is in {fix}");
    }
    let fixes = declared.into_iter().map(|(fix, _)| fix).collect();
    start_with(run, options, fixes, "adding what its build files require").map(drop)
}

fn turn_features_on(
    run: &mut Run<'_>,
    search: &Search,
    options: &Repair,
) -> Result<Option<String>> {
    let added = search.feature_fixes(Some(&BuildWorld::of(run)), &run.record.fixes)?;
    let all = Fix::merged(run.record.fixes.iter().chain(&added));
    let notice = match run.builder.request.with.as_slice() {
        [] => "making it compile from source instead of downloading a prebuilt wheel".into(),
        features => format!("turning {} on", features.join(" and ")),
    };
    if added.is_empty() || start_with(run, options, all.clone(), &notice)? {
        return Ok(None);
    }
    let refusal = run.builder.build_env.resolve(&all)?.err();
    Ok(refusal.and_then(|why| why.lines().next().map(Into::into)))
}

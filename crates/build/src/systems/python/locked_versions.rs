//! Installs a wheel's dependencies as its project's lock has them, and checks that they are.

use std::collections::BTreeSet;

use buildmend_model::names::normalised_name;
use buildmend_model::{Origin, Stage};

use super::forms::name_of;
use super::project_lock::{ProjectLock, installed_in};
use super::requirements::{self, Held, Installed, Purpose};
use super::sdists;
use crate::runner::{Flow, Halt, Runner};

const PHASE: Stage = Stage::CheckLock;

/// `declared` are the requirements that the project names for its wheel, and `wanted` all that are to be installed.
pub(super) fn install(
    runner: &mut Runner<'_>,
    lock: &ProjectLock,
    declared: &[String],
    wanted: &[String],
) -> Flow<Installed> {
    let (file, command) = (lock.file, lock.command);
    let chosen = chosen_otherwise(runner);
    let held = Held {
        lock: Some(lock),
        constraints: lock.constraints(&chosen),
    };
    let installed = match requirements::install_held(
        runner,
        Stage::FetchRuntime,
        Purpose::Run,
        wanted,
        &held,
    ) {
        Err(Halt::Done)
            if runner
                .failed_output()
                .is_some_and(|output| output.contains("No solution found")) =>
        {
            let output = runner.latest_output().into_owned();
            let reason = output.split("No solution found").nth(1).unwrap_or_default();
            let reason = reason
                .lines()
                .skip(1)
                .flat_map(str::split_whitespace)
                .collect::<Vec<_>>()
                .join(" ");
            runner.start_over(&format!("the versions of {file} cannot be installed"));
            let why = format!(
                "{file} is out of date, or has releases that are not available here; run `{command}`: {reason}"
            );
            return Err(runner.refuse(PHASE, &why));
        }
        other => other?,
    };

    let fetched = installed_in(&runner.workspace.path("python/run"));
    let mut present = runner
        .build_env
        .python
        .as_ref()
        .map(|python| python.installed.clone())
        .unwrap_or_default();
    present.extend(fetched.clone());
    let is_replayed = runner
        .lockfiles
        .is_replayed(&Purpose::Run.file(runner, "requirements"));
    let (mut faults, mut excused) = (Vec::new(), Vec::new());
    for (name, version) in &present {
        let Some(difference) = lock.difference(name, version) else {
            continue;
        };
        if is_replayed || chosen.contains(name) || !fetched.contains_key(name) {
            excused.push(difference);
        } else {
            faults.push(format!(
                "{file} cannot be honoured: the tests would get {difference}"
            ));
        }
    }
    for name in wanted
        .iter()
        .chain(declared)
        .filter_map(|each| name_of(each))
        .collect::<BTreeSet<_>>()
    {
        let Some(version) = present.get(&name).filter(|_| !lock.has(&name)) else {
            continue;
        };
        if declared
            .iter()
            .any(|each| name_of(each).as_ref() == Some(&name))
        {
            faults.push(format!(
                "{file} is out of date: it lacks {name}; run `{command}`"
            ));
        } else if name != "pytest" {
            // Some tools lock only the groups that they are asked to.
            excused.push(format!("{name} {version}, which {file} lacks"));
        }
    }
    if let Some(fault) = faults.first() {
        return Err(runner.refuse(PHASE, fault));
    }
    if !excused.is_empty() {
        runner.attempt.work.left_out.push(format!(
            "some locked versions: the tests had {}",
            excused.join("; ")
        ));
    }
    Ok(installed)
}

/// The packages whose versions the user has named, or that an experiment is about.
fn chosen_otherwise(runner: &Runner<'_>) -> BTreeSet<String> {
    let given = runner.build_env.given().iter().chain(&runner.request.held);
    let versioned = given
        .filter_map(|fix| fix.spec())
        .filter(|spec| spec.origin == Origin::Pypi && !spec.versions.is_empty());
    let of_the_side = sdists::of_the_side(runner)
        .into_iter()
        .map(|built| built.name);
    versioned
        .map(|spec| normalised_name(&spec.name))
        .chain(of_the_side)
        .collect()
}

//! Installs a wheel beside its dependencies, and checks that it would serve its users.

use buildmend_host::files;
use buildmend_model::Mode;
use camino::Utf8Path;

use super::forms::name_of;
use super::requirements::{self, Purpose};
use super::sdists;
use super::wheel::{dependencies, metadata_of};
use crate::runner::{Flow, Runner};
use crate::workspace::OUT;

pub(super) const PHASES: [&str; 5] =
    ["check-dependencies", "check-metadata", "check-conflicts", "check-bytecode", "check-imports"];
pub(super) const HELPER: &str = include_str!("../../helpers/check_wheel.py");
const SITE: &str = "/build/out/site";

/// `test_group` holds what the project says that its tests need, beside its extras.
pub(super) fn run(runner: &mut Runner<'_>, wheel: &Utf8Path, test_group: &[String]) -> Flow {
    let Some(metadata) = metadata_of(wheel) else {
        return Err(runner.refuse("install", "the wheel has no METADATA that can be read"));
    };
    let (needed, for_tests) = (dependencies(&metadata, false), dependencies(&metadata, true));
    let is_testing = runner.request.mode == Mode::Test;
    // In the user's own environment, a dependency that is missing is the finding.
    let is_isolated = runner.build_env.python.as_ref().is_some_and(|python| python.is_isolated);
    let mut wanted = if is_isolated { needed.clone() } else { Vec::new() };
    if is_testing {
        wanted.extend(for_tests.into_iter().chain(test_group.iter().cloned()).chain(["pytest".into()]));
    }
    let installed = requirements::install(runner, "fetch-runtime", Purpose::Run, &wanted)?;

    let wheel = format!("{OUT}/dist/{}", wheel.file_name().unwrap_or_default());
    files::remove_tree(runner.workspace.path("out/site"))?;
    runner.phase("install", installed.offline_install(runner, &["--no-deps", "--target", SITE, &wheel]))?;
    // A side's own build of a package has whatever version its checkout gives.
    let of_the_side: Vec<String> = sdists::of_the_side(runner).into_iter().map(|built| built.name).collect();
    let needed: Vec<String> =
        needed.into_iter().filter(|each| name_of(each).is_none_or(|name| !of_the_side.contains(&name))).collect();
    let list = runner.workspace.helper("dependencies.txt", &needed.join("\n"))?;
    runner.phase(
        PHASES[0],
        installed.offline_install(runner, &["--dry-run", "--break-system-packages", "--requirements", &list]),
    )?;

    let helper = runner.workspace.helper("check_wheel.py", HELPER)?;
    let expect = &runner.request.expect;
    for phase in &PHASES[1..] {
        let mut job = installed.job(runner, &[&helper, phase.trim_start_matches("check-"), SITE]);
        job.command.extend(expect.name.iter().map(|name| format!("--name={name}")));
        job.command.extend(expect.version.iter().map(|version| format!("--version={version}")));
        job.command.extend(expect.imports.iter().map(|modules| format!("--imports={}", modules.join(","))));
        // In the project's folder, its source would be imported in place of the wheel.
        job.folder = "/tmp".into();
        runner.phase(phase, job)?;
    }
    if is_testing {
        runner.test(installed.job(runner, &[&helper, "test", SITE]))?;
    }
    Ok(())
}

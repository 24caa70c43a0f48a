//! Installs a wheel beside its dependencies, and checks that it would serve its users.

use buildmend_host::files;
use buildmend_model::names::normalised_name;
use buildmend_model::text::one_line;
use buildmend_model::{Mode, Stage};
use camino::Utf8Path;

use super::forms::name_of;
use super::project_lock::ProjectLock;
use super::requirements::{self, Purpose};
use super::wheel::{dependencies, metadata_of};
use super::{locked_versions, sdists};
use crate::runner::{Flow, Runner};
use crate::systems::Folder;
use crate::workspace::OUT;

pub(super) const PHASES: [Stage; 5] = [
    Stage::CheckDependencies,
    Stage::CheckMetadata,
    Stage::CheckConflicts,
    Stage::CheckBytecode,
    Stage::CheckImports,
];
pub(super) const HELPER: &str = include_str!("../../helpers/check_wheel.py");
const SITE: &str = "/build/out/site";

/// `test_group` holds what the project says that its tests need, beside its extras.
pub(super) fn run(
    runner: &mut Runner<'_>,
    folder: &Folder,
    wheel: &Utf8Path,
    test_group: &[String],
) -> Flow {
    let Some(metadata) = metadata_of(wheel) else {
        return Err(runner.refuse(Stage::Install, "the wheel has no METADATA that can be read"));
    };
    let (needed, for_tests) = (
        dependencies(&metadata, false),
        dependencies(&metadata, true),
    );
    let is_testing = runner.request.mode == Mode::Test;
    // In the user's own environment, a dependency that is missing is the finding.
    let mut wanted = if requirements::is_isolated(runner) {
        needed.clone()
    } else {
        Vec::new()
    };
    let mut lock = None;
    if is_testing {
        wanted.extend(
            for_tests
                .into_iter()
                .chain(test_group.iter().cloned())
                .chain(["pytest".into()]),
        );
        let name = wheel
            .file_name()
            .and_then(|file| file.split('-').next())
            .unwrap_or_default();
        lock = ProjectLock::find(folder, &normalised_name(name))
            .map_err(|why| runner.refuse(Stage::CheckLock, &why))?;
    }
    let installed = match &lock {
        Some(lock) => locked_versions::install(runner, lock, &needed, &wanted)?,
        None => requirements::install(runner, Stage::FetchRuntime, Purpose::Run, &wanted)?,
    };

    let wheel = format!("{OUT}/dist/{}", wheel.file_name().unwrap_or_default());
    files::remove_tree(runner.workspace.path("out/site"))?;
    runner.phase(
        Stage::Install,
        installed.offline_install(runner, &["--no-deps", "--target", SITE, &wheel]),
    )?;
    // A side's own build of a package has whatever version its checkout gives.
    let of_the_side: Vec<String> = sdists::of_the_side(runner)
        .into_iter()
        .map(|built| built.name)
        .collect();
    let needed: Vec<String> = needed
        .into_iter()
        .filter(|each| name_of(each).is_none_or(|name| !of_the_side.contains(&name)))
        .collect();
    let list = runner
        .workspace
        .helper("dependencies.txt", &needed.join("\n"))?;
    runner.phase(
        PHASES[0],
        installed.offline_install(
            runner,
            &[
                "--dry-run",
                "--break-system-packages",
                "--requirements",
                &list,
            ],
        ),
    )?;

    let helper = runner.workspace.helper("check_wheel.py", HELPER)?;
    let expect = &runner.request.expect;
    for &phase in &PHASES[1..] {
        let mut job = installed.job(
            runner,
            &[&helper, phase.name().trim_start_matches("check-"), SITE],
        );
        job.command
            .extend(expect.name.iter().map(|name| format!("--name={name}")));
        job.command.extend(
            expect
                .version
                .iter()
                .map(|version| format!("--version={version}")),
        );
        job.command.extend(
            expect
                .imports
                .iter()
                .map(|modules| format!("--imports={}", modules.join(","))),
        );
        // In the project's folder, its source would be imported in place of the wheel.
        job.folder = "/tmp".into();
        let flow = runner.phase(phase, job);
        let not_loaded = modules_not_loaded(&runner.latest_output());
        runner.attempt.work.left_out.extend(not_loaded);
        flow?;
    }
    if is_testing {
        runner.test(installed.job(runner, &[&helper, "test", SITE]))?;
    }
    Ok(())
}

/// What the check of imports says that it had to pass over, each as a part that was left out.
pub(super) fn modules_not_loaded(output: &str) -> Vec<String> {
    const MOST: usize = 20;
    let mut modules: Vec<&str> = output
        .lines()
        .filter_map(|line| line.strip_prefix("not loaded: "))
        .collect();
    modules.sort_unstable();
    modules.dedup();
    modules
        .iter()
        .take(MOST)
        .map(|module| format!("the import of {}", one_line(module, 200)))
        .collect()
}

//! Installs a wheel beside its dependencies, and checks that it would serve its users.

use std::io::Read;

use buildmend_model::Mode;
use buildmend_provision::files;
use camino::Utf8Path;
use regex::Regex;

use super::requirements::{self, Purpose, uv};
use crate::runner::{Flow, Runner};
use crate::workspace::OUT;

pub(super) const PHASES: [&str; 5] =
    ["check-dependencies", "check-metadata", "check-conflicts", "check-bytecode", "check-imports"];
const SITE: &str = "/build/out/site";

pub(super) fn run(runner: &mut Runner<'_>, wheel: &Utf8Path) -> Flow {
    let Some(metadata) = metadata_of(wheel) else {
        return Err(runner.refuse("install", "the wheel has no METADATA that can be read"));
    };
    let (needed, for_tests) = (dependencies(&metadata, false), dependencies(&metadata, true));
    let is_testing = runner.request.mode == Mode::Test;
    // In the user's own environment, a dependency that is missing is the finding.
    let mut wanted = if runner.request.python.is_some() { Vec::new() } else { needed.clone() };
    if is_testing {
        wanted.extend(for_tests.into_iter().chain(["pytest".into()]));
    }
    let installed = requirements::install(runner, "fetch-runtime", Purpose::Run, &wanted)?;

    let wheel = format!("{OUT}/dist/{}", wheel.file_name().unwrap_or_default());
    let offline = |runner: &Runner<'_>, arguments: &[&str]| {
        let mut job = installed.job(runner, &[]);
        let install =
            [&uv(), "pip", "install", "--no-config", "--no-cache", "--no-index", "--python", &installed.python];
        job.command = install.iter().chain(arguments).map(ToString::to_string).collect();
        job
    };
    files::remove_tree(runner.workspace.path("out/site"))?;
    runner.phase("install", offline(runner, &["--no-deps", "--target", SITE, &wheel]))?;
    let list = runner.workspace.helper("dependencies.txt", &needed.join("\n"))?;
    runner.phase(PHASES[0], offline(runner, &["--dry-run", "--break-system-packages", "--requirements", &list]))?;

    let helper = runner.workspace.helper("check_wheel.py", include_str!("../../helpers/check_wheel.py"))?;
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
        runner.phase("test", installed.job(runner, &[&helper, "test", SITE]))?;
    }
    Ok(())
}

fn metadata_of(wheel: &Utf8Path) -> Option<String> {
    let mut archive = zip::ZipArchive::new(fs_err::File::open(wheel).ok()?).ok()?;
    let is_metadata = |name: &str| {
        name.split_once('/').is_some_and(|(folder, file)| folder.ends_with(".dist-info") && file == "METADATA")
    };
    let index = (0..archive.len()).find(|&index| {
        archive.by_index_raw(index).is_ok_and(|file| file.name().is_ok_and(|name| is_metadata(&name)))
    })?;
    let mut bytes = Vec::new();
    archive.by_index(index).ok()?.take(16 << 20).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The requirements that hold with no extra, or else those that only the tests' extra adds.
fn dependencies(metadata: &str, for_tests: bool) -> Vec<String> {
    let Ok(extra) = Regex::new(r#"extra\s*==\s*["']([^"']*)["']"#) else { return Vec::new() };
    let headers = metadata.lines().take_while(|line| !line.is_empty());
    let is_wanted = |requirement: &&str| match extra.captures(requirement) {
        Some(named) => for_tests && ["test", "tests", "testing"].contains(&&named[1]),
        None => !for_tests,
    };
    let requirements = headers.filter_map(|line| line.strip_prefix("Requires-Dist:")).filter(is_wanted);
    requirements.map(|requirement| extra.replace_all(requirement.trim(), "python_version > '0'").into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extras_are_left_out_but_for_the_tests() {
        let metadata = "Name: a\nRequires-Dist: six>=1\nRequires-Dist: sphinx; extra == \"docs\"\n\
            Requires-Dist: mock; os_name == 'posix' and extra == 'test'\n\nRequires-Dist: in-the-readme\n";
        assert_eq!(dependencies(metadata, false), ["six>=1"]);
        assert_eq!(dependencies(metadata, true), ["mock; os_name == 'posix' and python_version > '0'"]);
    }
}

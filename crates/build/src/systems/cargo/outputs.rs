//! What Cargo has made, by its own account. The layout of its build directory is its own affair.

use buildmend_host::files;
use buildmend_sandbox::Job;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Artifact, TargetKind};
use regex::Regex;

use crate::products::{self, Product};
use crate::runner::{Flow, Runner};
use crate::workspace::{OUT, SRC, Workspace};

const MESSAGES: &str = "cargo-messages.json";
/// In the workspace, out of a build's reach.
const FAILED_SCRIPTS: &str = "failed-scripts.json";

/// `job`, which is `cargo build`, with its messages kept in a file. Its diagnostics stay in the log.
pub(super) fn with_messages(mut job: Job) -> Job {
    let before = std::iter::once("").chain(job.command.iter().map(String::as_str));
    let is_other = |(word, before): &(&String, &str)| {
        !word.starts_with("--message-format") && *before != "--message-format"
    };
    let others = job
        .command
        .iter()
        .zip(before)
        .filter(is_other)
        .map(|(word, _)| word.as_str());
    let script = format!(r#"exec "$@" --message-format=json-render-diagnostics >{OUT}/{MESSAGES}"#);
    job.command = ["sh", "-c", &script, "sh"]
        .into_iter()
        .chain(others)
        .map(String::from)
        .collect();
    job
}

pub(super) fn products(workspace: &Workspace) -> Vec<Product> {
    use TargetKind::{Bin, CDyLib, DyLib, Example, StaticLib};
    let out = workspace.path("out");
    let Some(messages) = files::read_contained(&out, MESSAGES) else {
        // A recipe's command built it, so all that is known is where Cargo says that it puts final files.
        let profiles = ["debug", "release"]
            .into_iter()
            .filter_map(|name| files::contained(&out, name));
        return profiles
            .flat_map(|profile| products::binaries(&profile, 1))
            .collect();
    };
    let is_wanted = |artifact: &Artifact| {
        artifact.package_id.repr.contains("path+file:")
            && !artifact.profile.test
            && artifact
                .target
                .kind
                .iter()
                .any(|kind| matches!(kind, Bin | Example | CDyLib | DyLib | StaticLib))
    };
    let artifacts = messages
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .filter(is_wanted);
    let mut paths: Vec<Utf8PathBuf> = artifacts.flat_map(|artifact| artifact.filenames).collect();
    paths.retain(|path| !matches!(path.extension(), Some("rlib" | "rmeta")));
    let outside = |path: &Utf8Path| {
        let within =
            |(name, at)| files::contained(&workspace.path(name), path.strip_prefix(at).ok()?);
        [("out", OUT), ("src", SRC)]
            .into_iter()
            .find_map(within)
            .filter(|file| file.is_file())
    };
    paths
        .iter()
        .filter_map(|path| outside(path))
        .map(Product::named_as_it_is)
        .collect()
}

pub(super) fn note_failed_scripts(runner: &Runner<'_>) -> Flow {
    let (output, pattern) = (
        runner.failed_output().unwrap_or_default(),
        r"failed to run custom build command for `(\w[\w-]*) v",
    );
    let names = |pattern: Regex| {
        pattern
            .captures_iter(&output)
            .map(|found| found[1].to_owned())
            .collect()
    };
    let failed: Vec<String> = Regex::new(pattern).map(names).unwrap_or_default();
    Ok(files::write_json(
        &runner.workspace.path(FAILED_SCRIPTS),
        &failed,
    )?)
}

/// Cargo runs a failed build script again, but leaves its folder, where CMake has cached what it did not find.
pub(super) fn clean_failed_scripts(runner: &mut Runner<'_>, arguments: &[String]) -> Flow {
    const WITH_A_VALUE: [&str; 5] = ["--profile", "--target", "--target-dir", "--config", "-Z"];
    let failed: Vec<String> =
        files::read_json(&runner.workspace.path(FAILED_SCRIPTS)).unwrap_or_default();
    if failed.is_empty() || runner.stale {
        return Ok(());
    }
    let before = std::iter::once("").chain(arguments.iter().map(String::as_str));
    let picks_the_folder = |(word, before): &(&String, &str)| {
        ["--release", "-r"].contains(&word.as_str())
            || WITH_A_VALUE
                .iter()
                .any(|flag| word.starts_with(flag) || before == flag)
    };
    let mut job = runner.job(["cargo", "clean", "--frozen"]);
    job.command.extend(
        arguments
            .iter()
            .zip(before)
            .filter(picks_the_folder)
            .map(|(word, _)| word.clone()),
    );
    job.command
        .extend(failed.iter().map(|name| format!("--package={name}")));
    runner.stale = !runner.ask(job)?.passed();
    Ok(())
}

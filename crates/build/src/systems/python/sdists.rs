//! Builds the requirements that are published only as source, in the project's own sandbox and round.
//! Whatever they lack is then repaired like anything else.

use buildmend_model::names::normalised_name;
use buildmend_model::{Error, Request, Source, Stage, Tool, Toolchain, names};
use buildmend_sandbox::Mount;
use camino::Utf8PathBuf;

use super::project_lock::ProjectLock;
use super::{Python, wheel};
use crate::runner::{Flow, Halt, Runner};
use crate::systems::{Folder, captured};
use crate::workspace::{OUT, SRC};
use buildmend_source as source;

/// In the workspace. It is emptied for each round.
pub(super) const FOLDER: &str = "sdists";
/// Within that, the wheels of those that the project runs with.
pub(super) const NEEDED_TO_RUN: &str = "sdists/@run";
const MOST_IN_ONE_FETCH: usize = 8;

#[derive(Clone)]
pub(super) struct Built {
    pub(super) name: String,
    version: String,
    /// The hash of its sdist.
    sha256: String,
    pub(super) wheel: Utf8PathBuf,
    pub(super) dependencies: Vec<String>,
}

impl Built {
    /// Its line of a lockfile.
    pub(super) fn locked(&self) -> String {
        format!(
            "{}=={} --hash=sha256:{}\n",
            self.name, self.version, self.sha256
        )
    }
}

/// The wheels that stand in for releases on this side of an experiment.
pub(super) fn of_the_side(runner: &Runner<'_>) -> Vec<Built> {
    let built = |library: &crate::BuiltLibrary| {
        let wheel = library.wheel()?;
        let dependencies = wheel::dependencies(&wheel::metadata_of(&wheel)?, false);
        Some(Built {
            name: normalised_name(&library.name),
            version: String::new(),
            sha256: String::new(),
            wheel,
            dependencies,
        })
    };
    runner.libraries.iter().filter_map(built).collect()
}

/// Builds those that an earlier round or the replayed build had to, as the lockfile `list` names them.
pub(super) fn build_as_recorded(runner: &mut Runner<'_>, list: &str) -> Flow<Vec<Built>> {
    let text = runner
        .lockfiles
        .settled(list, "")
        .unwrap_or_default()
        .to_owned();
    let build_line = |line: &str| {
        let parts = line
            .split_once("==")
            .and_then(|(name, rest)| Some((name, rest.split_once(" --hash=sha256:")?)));
        let is_plain = |(name, (version, hash)): &(&str, (&str, &str))| {
            names::is_package(name) && names::is_version(version) && names::is_sha256(hash)
        };
        let (name, (version, hash)) = parts.filter(is_plain).ok_or_else(|| {
            Error::input(
                format!("{list} holds more than versions and hashes"),
                "build afresh",
            )
        })?;
        build(runner, name, Some(version.into()), Some(hash.into()))
    };
    text.lines().map(build_line).collect()
}

/// Builds the requirement for want of whose wheel the last fetch failed. If it ended for another reason, so does the round.
pub(super) fn build_the_lacking_one(
    runner: &mut Runner<'_>,
    built: &[Built],
    lock: Option<&ProjectLock>,
) -> Flow<Built> {
    let output = runner.failed_output().ok_or(Halt::Done)?;
    let (name, versions) = lacking(&output).ok_or(Halt::Done)?;
    if built.len() >= MOST_IN_ONE_FETCH || built.iter().any(|each| each.name == name) {
        return Err(Halt::Done);
    }
    runner.start_over(&format!("{name} has no wheel, so it is built from source"));
    let locked = lock.and_then(|lock| lock.version_of(&name));
    build(runner, &name, locked.or(versions), None)
}

/// The name and the versions of the requirement that uv found no wheel for.
fn lacking(output: &str) -> Option<(String, Option<String>)> {
    let output = output.split_whitespace().collect::<Vec<_>>().join(" ");
    let name = captured(r"Wheels are required for `([\w.-]+)`", &output)
        .filter(|name| names::is_package(name))?;
    let asked = format!(
        r"(?:you require|depends on) {}(?:\[[^\]]*\])?([<>=!~]\S*[\w*])",
        regex::escape(&name)
    );
    Some((
        normalised_name(&name),
        captured(&asked, &output).filter(|versions| names::is_constraint(versions)),
    ))
}

fn build(
    runner: &mut Runner<'_>,
    name: &str,
    version: Option<String>,
    sha256: Option<String>,
) -> Flow<Built> {
    if runner.detours.iter().any(|outer| outer == name) {
        return Err(runner.refuse(
            Stage::Fetch,
            &format!("{name} has no wheel, and is needed to build itself"),
        ));
    }
    let folder = runner.workspace.path(FOLDER).join(runner.named(name));
    let (src, out) = (folder.join("src"), folder.join("out"));
    let toolchains = runner
        .build_env
        .python
        .iter()
        .map(|python| Toolchain::Pin(Tool::Python, python.version.clone()));
    let request = Request {
        sha256,
        toolchains: toolchains.collect(),
        ..Request::new(Source::Pypi {
            name: name.into(),
            version,
        })
    };
    buildmend_host::files::remove_tree(&src)?;
    fs_err::create_dir_all(&out)?;
    let obtained = source::obtain(runner.provisioner, &request, &src)?;

    if wheel::built_in(&out).is_none() {
        let project = Python {
            cargo: None,
            ..Python::read(Folder {
                root: src.clone(),
                subdirectory: Utf8PathBuf::new(),
            })?
        };
        let outer = (
            runner.environment.clone(),
            std::mem::replace(&mut runner.folder, SRC.into()),
        );
        runner
            .environment
            .mounts
            .retain(|mount| !mount.at().starts_with(SRC) && mount.at() != OUT);
        runner
            .environment
            .mounts
            .extend([Mount::writable(src, SRC), Mount::writable(&out, OUT)]);
        runner.detours.push(name.into());
        let flow = project.build_wheel(runner, &out);
        runner.detours.pop();
        (runner.environment, runner.folder) = outer;
        flow?;
    }
    let Some((metadata, wheel)) =
        wheel::built_in(&out).and_then(|wheel| Some((wheel::metadata_of(&wheel)?, wheel)))
    else {
        return Err(runner.refuse(Stage::Fetch, &format!("the build of {name} left no wheel")));
    };
    let (version, dependencies) = (
        obtained.version.unwrap_or_default(),
        wheel::dependencies(&metadata, false),
    );
    Ok(Built {
        name: name.into(),
        version,
        sha256: obtained.sha256,
        wheel,
        dependencies,
    })
}

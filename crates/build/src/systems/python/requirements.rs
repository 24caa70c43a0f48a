//! Fetches Python requirements with uv, as wheels alone, so that nobody's `setup.py` runs while the network is on.

use buildmend_host::{cache, files};
use buildmend_model::names::normalised_name;
use buildmend_model::{Error, Fix, Origin, Result, Stage, names};
use buildmend_network::registries::PipConfig;
use buildmend_provision::{Python, layout};
use buildmend_sandbox::{Job, Mount};
use camino::Utf8Path;

use super::forms::{is_plain_lock, name_of, requirement_of};
use super::project_lock::ProjectLock;
use super::sdists::{self, Built};
use crate::runner::{Flow, Halt, Runner};

/// Among a record's lockfiles: the packages of the user's own environment that the build used.
pub const ENVIRONMENT_PACKAGES: &str = "environment-packages.txt";
const FETCH_FOLDER: &str = "/build/fetch";
const ENVIRONMENTS: &str = "/build/python";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Build,
    Run,
}

impl Purpose {
    fn name(self) -> &'static str {
        if self == Self::Build { "build" } else { "run" }
    }

    /// The name of a lockfile, such as `build-requirements.txt`.
    pub(super) fn file(self, runner: &Runner<'_>, kind: &str) -> String {
        runner.named(&format!("{}-{kind}.txt", self.name()))
    }
}

/// The versions that a project's own lock holds a fetch to.
#[derive(Default)]
pub(super) struct Held<'l> {
    pub(super) lock: Option<&'l ProjectLock>,
    pub(super) constraints: Vec<String>,
}

/// A Python with some requirements installed: a new venv, or the user's own environment with a folder beside it.
pub(super) struct Installed {
    pub(super) python: String,
    folder: String,
    is_venv: bool,
    mount: Mount,
}

impl Installed {
    /// A sealed job that runs this Python with `arguments`.
    pub(super) fn job(&self, runner: &Runner<'_>, arguments: &[&str]) -> Job {
        self.job_with(runner, None, arguments)
    }

    /// The same, with a folder of `modules` before all others.
    pub(super) fn job_with(
        &self,
        runner: &Runner<'_>,
        modules: Option<&str>,
        arguments: &[&str],
    ) -> Job {
        let mut environment = runner.environment.clone();
        environment.mounts.push(self.mount.clone());
        environment.prepend("PATH", &format!("{}/bin", self.folder));
        if !self.is_venv {
            environment.prepend("PYTHONPATH", &self.folder);
        }
        if let Some(folder) = modules {
            environment.prepend("PYTHONPATH", folder);
        }
        Job {
            folder: runner.folder.clone(),
            ..environment.job([&[self.python.as_str()], arguments].concat())
        }
    }

    /// A sealed job in which uv installs for this Python, with no index.
    pub(super) fn offline_install(&self, runner: &Runner<'_>, arguments: &[&str]) -> Job {
        let install = [
            &uv(),
            "pip",
            "install",
            "--no-config",
            "--no-cache",
            "--no-index",
            "--python",
            &self.python,
        ];
        Job {
            command: install
                .iter()
                .chain(arguments)
                .map(ToString::to_string)
                .collect(),
            ..self.job(runner, &[])
        }
    }

    /// The arguments with which uv installs here, and not in the user's environment.
    fn target(&self) -> Vec<&str> {
        if self.is_venv {
            Vec::new()
        } else {
            vec!["--target", &self.folder]
        }
    }
}

fn uv() -> String {
    format!("{}/bin/uv", layout::TOOLS)
}

/// What the backend has asked for under the fixes now in force. Fetching it with the rest keeps their lockfile valid.
pub(super) fn asked_for_earlier(runner: &Runner<'_>) -> Vec<String> {
    let list = runner.lockfiles.settled(
        &Purpose::Build.file(runner, "asked"),
        &fixes_from_pypi(runner),
    );
    list.unwrap_or_default().lines().map(Into::into).collect()
}

pub(super) fn note_asked_for(runner: &mut Runner<'_>, more: Vec<String>) {
    let (list, basis) = (
        Purpose::Build.file(runner, "asked"),
        fixes_from_pypi(runner),
    );
    let text = [asked_for_earlier(runner), more]
        .concat()
        .iter()
        .map(|line| format!("{line}\n"))
        .collect();
    runner.lockfiles.settle(&list, &basis, false, text);
}

/// Whether the build sees none of the packages of the user's environment.
pub(super) fn is_isolated(runner: &Runner<'_>) -> bool {
    runner
        .build_env
        .python
        .as_ref()
        .is_none_or(|python| python.is_isolated)
}

/// Records the versions of those of the user's packages that the build `wanted`, or that it has `imported`.
pub(super) fn note_used_packages(runner: &mut Runner<'_>, wanted: &[String], imported: &str) {
    let Some(python) = runner
        .build_env
        .python
        .as_ref()
        .filter(|python| !python.is_isolated)
    else {
        return;
    };
    let mut used: Vec<String> = wanted
        .iter()
        .filter_map(|requirement| name_of(requirement))
        .collect();
    used.extend(
        imported
            .lines()
            .chain(["torch", "ninja"])
            .map(normalised_name),
    );
    let mut text = String::new();
    for (name, version) in &python.installed {
        if used.contains(name) && names::is_package(name) && names::is_version(version) {
            text += &format!("{name}=={version}\n");
        }
    }
    runner
        .lockfiles
        .settle(&runner.named(ENVIRONMENT_PACKAGES), "", false, text);
}

fn fixes_from_pypi(runner: &Runner<'_>) -> String {
    runner
        .fixes
        .iter()
        .filter(|fix| fix.origin() == Some(Origin::Pypi))
        .map(|fix| format!("{fix};"))
        .collect()
}

/// Installs `wanted`, with the packages and pins from a recipe or repair, in a fetch called `phase`.
/// Those that are published only as source are built first, sealed, like the project itself.
pub(super) fn install(
    runner: &mut Runner<'_>,
    phase: Stage,
    purpose: Purpose,
    wanted: &[String],
) -> Flow<Installed> {
    install_held(runner, phase, purpose, wanted, &Held::default())
}

pub(super) fn install_held(
    runner: &mut Runner<'_>,
    phase: Stage,
    purpose: Purpose,
    wanted: &[String],
    held: &Held<'_>,
) -> Flow<Installed> {
    let list = purpose.file(runner, "sdists");
    let mut built = sdists::build_as_recorded(runner, &list)?;
    let of_the_side = sdists::of_the_side(runner);
    let installed = loop {
        match fetch_wheels(
            runner,
            phase,
            purpose,
            wanted,
            &held.constraints,
            &[&built[..], &of_the_side].concat(),
        ) {
            Err(Halt::Done) => {
                built.push(sdists::build_the_lacking_one(runner, &built, held.lock)?)
            }
            fetched => break fetched?,
        }
    };
    if !built.is_empty() {
        runner
            .lockfiles
            .settle(&list, "", false, built.iter().map(Built::locked).collect());
    }
    built.extend(of_the_side);
    if !built.is_empty() {
        let wheels: Vec<String> = built
            .iter()
            .map(|each| {
                format!(
                    "/build/wheels/{}",
                    each.wheel.file_name().unwrap_or_default()
                )
            })
            .collect();
        let arguments: Vec<&str> = wheels
            .iter()
            .map(String::as_str)
            .chain(["--no-deps"])
            .chain(installed.target())
            .collect();
        let mut job = installed.offline_install(runner, &arguments);
        job.mounts.push(Mount::writable(
            runner.workspace.path("python").join(purpose.name()),
            &installed.folder,
        ));
        job.mounts.extend(
            built
                .iter()
                .zip(&wheels)
                .map(|(each, at)| Mount::read_only(&each.wheel, at)),
        );
        runner.phase(Stage::InstallBuilt, job)?;
    }
    if runner.request.has_a_sides_library() {
        let names = runner.libraries.iter().map(|library| &library.name).chain(
            runner
                .request
                .held
                .iter()
                .filter_map(Fix::spec)
                .map(|spec| &spec.name),
        );
        let names: Vec<String> = names.map(|name| normalised_name(name)).collect();
        runner.library_files.add_modules(
            &runner.workspace.path("python").join(purpose.name()),
            &names,
        );
    }
    for Built { wheel, .. } in built.iter().filter(|_| purpose == Purpose::Run) {
        let folder = runner.workspace.path(sdists::NEEDED_TO_RUN);
        fs_err::create_dir_all(&folder)?;
        fs_err::copy(wheel, folder.join(wheel.file_name().unwrap_or_default()))?;
    }
    Ok(installed)
}

fn fetch_wheels(
    runner: &mut Runner<'_>,
    phase: Stage,
    purpose: Purpose,
    wanted: &[String],
    constraints: &[String],
    built: &[Built],
) -> Flow<Installed> {
    let python = runner
        .build_env
        .python
        .as_ref()
        .ok_or_else(|| Error::machine("there is no Python", "pin one with python=3.13"))?;
    let is_venv = python.is_isolated;
    let (host_folder, folder) = (
        runner.workspace.path("python").join(purpose.name()),
        format!("{ENVIRONMENTS}/{}", purpose.name()),
    );
    // What is installed may run code whenever its Python starts, so each fetch begins with nothing.
    files::empty_folder(&host_folder)?;
    let installed = Installed {
        python: if is_venv {
            format!("{folder}/bin/python")
        } else {
            python.executable.clone()
        },
        mount: Mount::read_only(&host_folder, &folder),
        folder,
        is_venv,
    };

    let mut wanted: Vec<String> = wanted
        .iter()
        .chain(built.iter().flat_map(|each| &each.dependencies))
        .cloned()
        .collect();
    if let Some(odd) = wanted
        .iter()
        .find(|requirement| name_of(requirement).is_none())
    {
        return Err(runner.refuse(
            phase,
            &format!(
                "the requirement `{odd}` is not a name with versions, and only those are fetched"
            ),
        ));
    }
    wanted.extend(
        runner
            .fixes
            .iter()
            .filter_map(|fix| fix.package_from(Origin::Pypi))
            .map(requirement_of),
    );
    // What the user's environment holds is never fetched again: least of all its torch.
    let present = python
        .installed
        .keys()
        .chain(built.iter().map(|each| &each.name));
    let present: Vec<String> = present
        .filter(|name| names::is_package(name))
        .cloned()
        .collect();
    wanted.retain(|requirement| name_of(requirement).is_some_and(|name| !present.contains(&name)));
    if wanted.is_empty() && !is_venv {
        return Ok(installed);
    }

    let (inputs, lockfile) = (
        runner.workspace.path("fetch"),
        purpose.file(runner, "requirements"),
    );
    files::empty_folder(&inputs)?;
    let (script, basis) = write_inputs(
        runner,
        python,
        &lockfile,
        &wanted,
        constraints,
        &present,
        &installed,
    )?;
    files::write_whole(&inputs.join("fetch.sh"), script)?;
    let (mut fetching, downloads) = (
        runner.build_env.fetching(),
        runner.provisioner.home.folder("uv")?,
    );
    fetching.mounts.extend([
        Mount::writable(&inputs, FETCH_FOLDER),
        Mount::writable(&host_folder, &installed.folder),
        Mount::writable(&downloads, "/buildmend/uv"),
    ]);
    for (name, value) in [
        ("UV_CACHE_DIR", "/buildmend/uv"),
        ("UV_NO_CONFIG", "1"),
        ("UV_LINK_MODE", "copy"),
        ("UV_PYTHON_DOWNLOADS", "never"),
        ("UV_HTTP_TIMEOUT", "300"),
    ] {
        fetching.set(name, value);
    }
    let (variables, mounts) = PipConfig::read()?.for_uv()?;
    fetching.private_variables.extend(variables);
    fetching.mounts.extend(mounts);
    check_downloads(&downloads)?;
    let flow = runner.fetch(
        phase,
        Job {
            folder: FETCH_FOLDER.into(),
            ..fetching.job(["sh", "-ex", "fetch.sh"])
        },
    );
    check_downloads(&downloads)?;
    if let Some(text) = files::read_contained(&inputs, "locked.txt") {
        runner.lockfiles.settle(&lockfile, &basis, false, text);
    }
    flow.map(|()| installed)
}

/// uv never looks at an unpacked wheel again, but downloads one that is gone. Those that are new are measured.
fn check_downloads(downloads: &Utf8Path) -> Result<()> {
    let mut of_wheels = files::names_in(downloads)
        .into_iter()
        .filter(|name| name.starts_with("archive-"));
    of_wheels.try_for_each(|name| {
        cache::remove_damaged(&downloads.join(name), &downloads.join("measures"))
    })
}

/// Writes the files that uv reads. Gives the script that calls it, and what its lockfile will have been resolved from.
fn write_inputs(
    runner: &Runner<'_>,
    python: &Python,
    lockfile: &str,
    wanted: &[String],
    constraints: &[String],
    present: &[String],
    into: &Installed,
) -> Flow<(String, String)> {
    let inputs = runner.workspace.path("fetch");
    let day = runner.pins_from(Origin::Pypi).find_map(Fix::as_date);
    let pins = runner.pins_from(Origin::Pypi).filter_map(Fix::spec);
    let pins: Vec<String> = pins
        .map(requirement_of)
        .chain(constraints.iter().cloned())
        .collect();
    let as_of: Vec<String> = day
        .iter()
        .map(|day| format!("--exclude-newer={day}"))
        .collect();
    let basis = format!(
        "{wanted:?} {present:?} {pins:?} {as_of:?} {}",
        python.version
    );
    let uv = uv();
    let mut commands: Vec<Vec<&str>> = Vec::new();
    if into.is_venv {
        commands.push(vec![
            &uv,
            "venv",
            "--quiet",
            "--allow-existing",
            "--python",
            &python.executable,
            &into.folder,
        ]);
    }
    match runner.lockfiles.settled(lockfile, &basis) {
        Some(text) if is_plain_lock(text) => files::write_whole(&inputs.join("locked.txt"), text)?,
        Some(_) => {
            return Err(Error::input(
                format!("{lockfile} holds more than versions and hashes"),
                "build afresh",
            )
            .into());
        }
        None if wanted.is_empty() => {}
        None => {
            for (name, lines) in [
                ("wanted.txt", wanted),
                ("pins.txt", &pins),
                ("present.txt", present),
            ] {
                files::write_whole(&inputs.join(name), lines.join("\n"))?;
            }
            let mut compile = vec![
                &uv,
                "pip",
                "compile",
                "--quiet",
                "wanted.txt",
                "--python",
                &python.executable,
                "--no-build",
            ];
            compile.extend([
                "--generate-hashes",
                "--no-header",
                "--no-annotate",
                "--output-file=locked.txt",
            ]);
            compile.extend((!pins.is_empty()).then_some("--constraints=pins.txt"));
            compile.extend((!present.is_empty()).then_some("--excludes=present.txt"));
            commands.push(
                compile
                    .into_iter()
                    .chain(as_of.iter().map(String::as_str))
                    .collect(),
            );
        }
    }
    if !wanted.is_empty() {
        let mut install = vec![
            &uv,
            "pip",
            "install",
            "--no-build",
            "--no-deps",
            "--requirements=locked.txt",
            "--python",
            &into.python,
        ];
        install.extend(into.target());
        commands.push(install);
    }
    let lines: Vec<String> = commands
        .into_iter()
        .map(|command| shlex::try_join(command).unwrap_or_default())
        .collect();
    Ok((lines.join("\n"), basis))
}

//! One module for each build system, and how a project's is recognised.

mod cargo;
mod cmake;
mod commands;
mod extensions;
mod in_place;
mod locate;
mod made;
mod make;
mod meson;
mod python;
mod sources;
mod vendored;

use std::os::unix::fs::MetadataExt;

use buildmend_host::files;
use buildmend_model::{
    BuildSystem, Error, Mode, Origin, PhaseKind, PhaseName, Plan, PlanChange, Request, Result,
    Stage, Step,
};
use buildmend_provision::{BuildEnv, Prerequisites};
use camino::{Utf8Path, Utf8PathBuf};
pub(crate) use in_place::InPlace;
pub(crate) use locate::{
    alternatives, builds_beside, is_aside, is_found_in, locate, main_build_below, main_sources,
    systems_in,
};
pub use python::{UsersPython, check_imports, wheel};
pub(crate) use python::{drives_cmake, has_bindings};
use regex::Regex;
pub(crate) use sources::has_only_sources;
pub(crate) use vendored::{Vendored, may_be_of_another_project};

use crate::products::Product;
use crate::runner::{Flow, Runner};
use crate::workspace::Workspace;

/// Where a project's `install` phase puts its tree, under the workspace's `out`.
const INSTALLED: &str = "installed";

pub(crate) trait System {
    fn kind(&self) -> BuildSystem;

    /// The name and the version that its files state.
    fn identity(&self) -> (Option<String>, Option<String>);

    fn needs(&self, request: &Request) -> Prerequisites;

    fn plan(&self, request: &Request) -> Plan;

    /// `plan`, with those of `changes` that mean something to it.
    fn changed_plan(&self, request: &Request, _changes: &[PlanChange]) -> Plan {
        self.plan(request)
    }

    /// Runs the steps of the runner's plan.
    fn run(&self, runner: &mut Runner<'_>) -> Flow {
        run_steps(runner, run_step)
    }

    /// What the last round made that a user would want.
    fn products(&self, workspace: &Workspace) -> Vec<Product>;

    /// The same as `work.made` has it.
    fn names_of_products(&self, workspace: &Workspace) -> Vec<String> {
        Vec::from_iter(
            self.products(workspace)
                .into_iter()
                .map(|product| product.name.into()),
        )
    }

    /// Whether a round can go on from the files of the last. Most cannot: CMake caches what it did not find.
    fn notices_a_changed_environment(&self) -> bool {
        false
    }

    fn can_pin(&self, _: Origin, _: &BuildEnv<'_>) -> bool {
        false
    }
}

/// A project's folder within the untouched copy of its source.
#[derive(Debug, Clone)]
pub(crate) struct Folder {
    pub(crate) root: Utf8PathBuf,
    pub(crate) subdirectory: Utf8PathBuf,
}

impl Folder {
    fn read(&self, name: impl AsRef<Utf8Path>) -> Option<String> {
        files::read_contained(&self.root, self.subdirectory.join(name))
    }

    /// Runs the project's script `name`, with whatever arguments are put after it.
    fn command_for_script(&self, name: &str) -> Vec<String> {
        let file = files::contained(&self.root, self.subdirectory.join(name))
            .and_then(|file| file.metadata().ok());
        // A zip file does not keep a script's right to run.
        match file.is_none_or(|file| file.mode() & 0o100 != 0) {
            true => vec![format!("./{name}")],
            false => [
                "sh",
                "-c",
                &format!(r#"chmod +x {name}; exec ./{name} "$@""#),
                "sh",
            ]
            .map(String::from)
            .into(),
        }
    }

    fn names(&self) -> Vec<String> {
        files::contained(&self.root, &self.subdirectory)
            .map(|folder| files::names_in(&folder))
            .unwrap_or_default()
    }

    fn join(&self, below: impl AsRef<Utf8Path>) -> Self {
        Self {
            root: self.root.clone(),
            subdirectory: self.subdirectory.join(below),
        }
    }

    fn has(&self, name: &str) -> bool {
        files::contained(&self.root, self.subdirectory.join(name))
            .is_some_and(|file| file.is_file())
    }
}

/// The first group of the first match of a pattern of our own.
pub(crate) fn captured(pattern: &str, text: &str) -> Option<String> {
    Some(
        Regex::new(pattern)
            .ok()?
            .captures(text)?
            .get(1)?
            .as_str()
            .into(),
    )
}

fn run_steps(runner: &mut Runner<'_>, run: impl Fn(&mut Runner<'_>, &Step) -> Flow) -> Flow {
    let mut steps = runner.attempt.plan.clone();
    steps.retain(|step| runner.install || step.kind() != PhaseKind::Install);
    steps.iter().try_for_each(|step| run(runner, step))
}

fn run_step(runner: &mut Runner<'_>, step: &Step) -> Flow {
    let job = runner.job(step.command_in_the_sandbox());
    match step.kind() {
        PhaseKind::Build => runner.checked_phase(step.name.clone(), job, made::check),
        PhaseKind::Test => runner.test(job),
        _ => runner.phase(step.name.clone(), job),
    }
}

/// `steps`, without those that test unless the request is for that.
fn for_the_mode(request: &Request, steps: impl IntoIterator<Item = Step>) -> Plan {
    steps
        .into_iter()
        .filter(|step| request.mode == Mode::Test || step.kind() != PhaseKind::Test)
        .collect()
}

type Detect = fn(&Folder) -> bool;
type Read = fn(Folder, &Request) -> Result<Box<dyn System>>;

/// The first that is detected is used.
const SYSTEMS: [(BuildSystem, Detect, Read); 17] = [
    (BuildSystem::Python, python::has_a_backend, python::read),
    (
        BuildSystem::Cargo,
        |folder| folder.has("Cargo.toml"),
        cargo::read,
    ),
    (
        BuildSystem::Cmake,
        |folder| folder.has("CMakeLists.txt"),
        cmake::read,
    ),
    (
        BuildSystem::Meson,
        |folder| folder.has("meson.build"),
        meson::read,
    ),
    (
        BuildSystem::Autotools,
        make::has_a_configure_script,
        make::read_autotools,
    ),
    (BuildSystem::Python, python::is_a_project, python::read),
    (BuildSystem::Make, make::has_a_makefile, make::read),
    (
        BuildSystem::Qmake,
        make::has_a_qmake_project,
        make::read_qmake,
    ),
    (
        BuildSystem::Scons,
        commands::has_an_sconstruct,
        commands::read_scons,
    ),
    (
        BuildSystem::Waf,
        |folder| folder.has("wscript"),
        commands::read_waf,
    ),
    (
        BuildSystem::Imake,
        |folder| folder.has("Imakefile"),
        make::read_imake,
    ),
    (
        BuildSystem::Makemaker,
        |folder| folder.has("Makefile.PL"),
        make::read_makemaker,
    ),
    (
        BuildSystem::Make,
        make::has_a_makefile_for_linux,
        make::read,
    ),
    (BuildSystem::Extension, extensions::is_one, extensions::read),
    (
        BuildSystem::Script,
        |folder| folder.has("build.sh"),
        commands::read_script,
    ),
    // These two are only ever chosen.
    (BuildSystem::Sources, |_| false, sources::read),
    (
        BuildSystem::DebianRules,
        |_| false,
        commands::read_debian_rules,
    ),
];

/// Reads the project's own description of its build, and checks that the request makes sense for it.
pub(crate) fn read(
    folder: Folder,
    chosen: Option<BuildSystem>,
    request: &Request,
) -> Result<Box<dyn System>> {
    let is_it = |(system, detect, _): &(BuildSystem, Detect, Read)| {
        chosen.map_or_else(|| detect(&folder), |chosen| chosen == *system)
    };
    let read = match &request.command {
        Some(_) => Some(commands::read_users as Read),
        None => SYSTEMS.into_iter().find(is_it).map(|(.., read)| read),
    };
    let read = read.ok_or_else(|| {
        Error::input(
            format!("there is nothing to build in {}", request.source),
            "say how it is built with --command, or name the directory of its build files with --subdirectory",
        )
    })?;
    let system = read(folder, request)?;
    check(request, system.as_ref())?;
    Ok(system)
}

fn check(request: &Request, system: &dyn System) -> Result<()> {
    let kind = system.kind().name();
    if system.kind() != BuildSystem::Cargo && !matches!(request.mode, Mode::Build | Mode::Test) {
        return Err(Error::input(
            format!("a {kind} project has no mode {}", request.mode.name()),
            "use --mode build or --mode test",
        ));
    }
    if system.kind() != BuildSystem::Python && request.python.is_some() {
        return Err(Error::input(
            format!("--python is for wheels, and this is a {kind} project"),
            "leave it out, or pass --system python",
        ));
    }
    let mut phases: Vec<PhaseName> = system
        .plan(request)
        .into_iter()
        .map(|step| step.name)
        .collect();
    if !request.patches.is_empty() {
        phases.insert(0, Stage::Patch.into());
    }
    let check_name = |name: &String, phases: &[PhaseName]| {
        let known: Vec<String> = phases.iter().map(ToString::to_string).collect();
        if known.contains(name) {
            return Ok(());
        }
        Err(Error::input(
            format!("`{name}` is not such a phase of this {kind} build"),
            format!("use one of: {}", known.join(", ")),
        ))
    };
    if let Some(until) = &request.until {
        check_name(until, &phases)?;
    }
    // A recipe's commands are the project's code, and so never run while the network is on.
    phases.retain(|name| name.kind().runs_the_projects_code());
    request
        .hooks
        .keys()
        .try_for_each(|name| check_name(name, &phases))
}

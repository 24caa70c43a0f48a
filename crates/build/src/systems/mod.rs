//! One module for each build system, and how a project's is recognised.

mod cargo;
mod cmake;
mod made;
mod make;
mod meson;
mod python;

use buildmend_model::{BuildSystem, Error, Mode, Origin, Request, Result};
use buildmend_provision::{Foundation, Needs, files};
use camino::{Utf8Path, Utf8PathBuf};
pub(crate) use python::normalised_name;
use regex::Regex;

use crate::products::Product;
use crate::runner::{Flow, Runner};
use crate::workspace::Workspace;

/// Where a project's `install` phase puts its tree, under the workspace's `out`.
const INSTALLED: &str = "installed";

pub(crate) trait System {
    fn kind(&self) -> BuildSystem;

    /// The name and the version that its files state.
    fn identity(&self) -> (Option<String>, Option<String>);

    fn needs(&self, request: &Request) -> Needs;

    /// The names of the phases that may run, in order.
    fn phases(&self, mode: Mode) -> Vec<&'static str>;

    fn run(&self, runner: &mut Runner<'_>) -> Flow;

    /// What the last round made that a user would want.
    fn products(&self, workspace: &Workspace) -> Vec<Product>;

    /// Whether a round can go on from the files of the last. Most cannot: CMake caches what it did not find.
    fn notices_a_changed_environment(&self) -> bool {
        false
    }

    fn can_pin(&self, _: Origin, _: &Foundation<'_>) -> bool {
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

    fn has(&self, name: &str) -> bool {
        files::contained(&self.root, self.subdirectory.join(name)).is_some_and(|file| file.is_file())
    }
}

/// The first group of the first match of a pattern of our own.
fn captured(pattern: &str, text: &str) -> Option<String> {
    Some(Regex::new(pattern).ok()?.captures(text)?.get(1)?.as_str().into())
}

/// The phases of a build system for C and C++, which start with `configuring`.
fn native_phases(configuring: &[&'static str], mode: Mode) -> Vec<&'static str> {
    let testing = (mode == Mode::Test).then_some("test");
    configuring.iter().copied().chain(["build"]).chain(testing).chain(["install"]).collect()
}

fn detect(folder: &Folder) -> Option<BuildSystem> {
    let has_any = |names: &[&str]| names.iter().any(|name| folder.has(name));
    // Many projects in other languages keep a pyproject.toml for their linters' settings alone.
    let declares = |table: &str| folder.read("pyproject.toml").is_some_and(|text| text.contains(table));
    [
        (BuildSystem::Python, has_any(&["setup.py"]) || declares("[build-system]")),
        (BuildSystem::Cargo, has_any(&["Cargo.toml"])),
        (BuildSystem::Cmake, has_any(&["CMakeLists.txt"])),
        (BuildSystem::Meson, has_any(&["meson.build"])),
        (BuildSystem::Autotools, has_any(&["configure", "configure.ac", "configure.in"])),
        (BuildSystem::Python, declares("[project]")),
        (BuildSystem::Make, has_any(&make::MAKEFILES)),
    ]
    .into_iter()
    .find_map(|(system, is_there)| is_there.then_some(system))
}

/// Reads the project's own description of its build, and checks that the request makes sense for it.
pub(crate) fn plan(folder: Folder, chosen: Option<BuildSystem>, request: &Request) -> Result<Box<dyn System>> {
    let kind = chosen.or_else(|| detect(&folder)).ok_or_else(|| {
        Error::input(
            format!("there is nothing to build in {}", request.source),
            "name the folder that holds Cargo.toml, pyproject.toml, setup.py, CMakeLists.txt, meson.build, configure or a Makefile",
        )
    })?;
    let system: Box<dyn System> = match kind {
        BuildSystem::Cargo => Box::new(cargo::Cargo::read_as_asked(folder, &request.cargo)?),
        BuildSystem::Python => Box::new(python::Python::read(folder)?),
        BuildSystem::Cmake => Box::new(cmake::Cmake::read(&folder)),
        BuildSystem::Meson => Box::new(meson::Meson::read(&folder)),
        BuildSystem::Autotools | BuildSystem::Make => Box::new(make::Make::read(folder, kind)),
    };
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
    let mut phases = system.phases(request.mode);
    phases.splice(0..0, (!request.patches.is_empty()).then_some("patch"));
    let unknown = |name: &str, known: &[&str]| {
        Error::input(
            format!("`{name}` is not such a phase of this {kind} build"),
            format!("use one of: {}", known.join(", ")),
        )
    };
    if let Some(until) = request.until.as_deref().filter(|until| !phases.contains(until)) {
        return Err(unknown(until, &phases));
    }
    // A recipe's commands are the project's code, and so never run while the network is on.
    phases.retain(|name| !name.starts_with("fetch") && !["patch", "resolve"].contains(name));
    request
        .hooks
        .keys()
        .find(|name| !phases.contains(&name.as_str()))
        .map_or(Ok(()), |name| Err(unknown(name, &phases)))
}

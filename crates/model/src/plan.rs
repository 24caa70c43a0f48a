//! A build's steps as data. The runner and every export read the same ones.

use serde::{Deserialize, Serialize};

use crate::Request;

/// Where a build system that builds outside the source does so, in the sandbox.
pub const BUILD_FOLDER: &str = "/build/out/build";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PhaseKind {
    Patch,
    /// Settles a lockfile.
    Resolve,
    Fetch,
    /// Learns about the machine, or asks the project what it needs. What it compiles are probes.
    Configure,
    Build,
    /// Compiles in some other way: tests, lints, documents, or shared dependencies.
    OtherBuild,
    Test,
    Install,
    /// Checks that a wheel would serve its users.
    Verify,
    /// A recipe's command before or after a phase other than the tests.
    Hook,
}

impl PhaseKind {
    /// Records keep a phase's name, such as `pycairo:build` for a requirement's, or `before-test`.
    pub fn of(name: &str) -> Self {
        match name.rsplit(':').next().unwrap_or(name) {
            "patch" => Self::Patch,
            "resolve" => Self::Resolve,
            "prepare" | "autoreconf" | "configure" | "requires" => Self::Configure,
            "build" => Self::Build,
            "test" | "before-test" | "after-test" => Self::Test,
            name if name.starts_with("fetch") => Self::Fetch,
            name if name.starts_with("install") => Self::Install,
            name if name.starts_with("check-") => Self::Verify,
            name if name.starts_with("before-") || name.starts_with("after-") => Self::Hook,
            _ => Self::OtherBuild,
        }
    }

    /// Whether the project's code may run in it, so that a recipe may put its own commands there.
    pub fn runs_the_projects_code(self) -> bool {
        !matches!(self, Self::Patch | Self::Resolve | Self::Fetch)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// That of its phase.
    pub name: String,
    /// As a person would run it in the project's folder. Empty for a step that only buildmend takes.
    pub command: Vec<String>,
    /// What the sandbox adds to that, such as the option to keep going after an error.
    #[serde(skip)]
    pub sandbox_arguments: Vec<String>,
}

impl Step {
    pub fn new(name: &str, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            name: name.into(),
            command: command.into_iter().map(Into::into).collect(),
            sandbox_arguments: Vec::new(),
        }
    }

    pub fn of_buildmend(name: &str) -> Self {
        Self::new(name, [""; 0])
    }

    /// The sandbox calls the backend itself, which is what pip does with this.
    pub fn of_a_wheel(request: &Request) -> Self {
        let isolation = (request.python.is_some() && !request.is_isolated).then_some("--no-build-isolation");
        let pip = ["python3", "-m", "pip", "wheel", "--no-deps"].into_iter().chain(isolation).chain(["."]);
        Self::new("build", pip).with(&request.arguments)
    }

    pub fn with(mut self, arguments: &[impl AsRef<str>]) -> Self {
        self.command.extend(arguments.iter().map(|word| word.as_ref().into()));
        self
    }

    pub fn with_in_the_sandbox(mut self, arguments: &[&str]) -> Self {
        self.sandbox_arguments.extend(arguments.iter().map(ToString::to_string));
        self
    }

    pub fn kind(&self) -> PhaseKind {
        PhaseKind::of(&self.name)
    }

    pub fn command_in_the_sandbox(&self) -> Vec<String> {
        [self.command.as_slice(), &self.sandbox_arguments].concat()
    }
}

/// The steps, in order. `install` is among them, and runs only where the products are wanted.
pub type Plan = Vec<Step>;

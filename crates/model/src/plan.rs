//! A build's steps as data. The runner and every export read the same ones.

use serde::{Deserialize, Serialize};

use crate::{PhaseKind, PhaseName, Request, Stage};

/// Where a build system that builds outside the source does so, in the sandbox.
pub const BUILD_FOLDER: &str = "/build/out/build";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// That of its phase.
    pub name: PhaseName,
    /// As a person would run it in the project's folder. Empty for a step that only buildmend takes.
    pub command: Vec<String>,
    /// What the sandbox adds to that, such as the option to keep going after an error.
    #[serde(skip)]
    pub sandbox_arguments: Vec<String>,
}

impl Step {
    pub fn new(
        name: impl Into<PhaseName>,
        command: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            name: name.into(),
            command: command.into_iter().map(Into::into).collect(),
            sandbox_arguments: Vec::new(),
        }
    }

    pub fn of_buildmend(stage: Stage) -> Self {
        Self::new(stage, [""; 0])
    }

    /// The sandbox calls the backend itself, which is what pip does with this.
    pub fn of_a_wheel(request: &Request) -> Self {
        let isolation =
            (request.python.is_some() && !request.is_isolated).then_some("--no-build-isolation");
        let pip = ["python3", "-m", "pip", "wheel", "--no-deps"]
            .into_iter()
            .chain(isolation)
            .chain(["."]);
        Self::new(Stage::Build, pip).with(&request.arguments)
    }

    pub fn with(mut self, arguments: &[impl AsRef<str>]) -> Self {
        self.command
            .extend(arguments.iter().map(|word| word.as_ref().into()));
        self
    }

    pub fn with_in_the_sandbox(mut self, arguments: &[&str]) -> Self {
        self.sandbox_arguments
            .extend(arguments.iter().map(ToString::to_string));
        self
    }

    pub fn kind(&self) -> PhaseKind {
        self.name.kind()
    }

    pub fn command_in_the_sandbox(&self) -> Vec<String> {
        [self.command.as_slice(), &self.sandbox_arguments].concat()
    }
}

/// The steps, in order. `install` is among them, and runs only where the products are wanted.
pub type Plan = Vec<Step>;

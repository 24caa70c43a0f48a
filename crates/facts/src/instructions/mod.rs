//! The ways to build a project that its own README, CI files and Dockerfiles give. They are untrusted, and run only sealed.

mod commands;
mod documents;
mod plans;
mod walk;

use buildmend_host::files;
use buildmend_model::BuildSystem;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

pub use walk::has_another_end;

/// Each costs at least a round.
const MOST_PLANS: usize = 4;

/// One way to build a project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instructions {
    /// Such as `README.md, line 7`. None for a build that buildmend has found by itself.
    pub origin: Option<String>,
    /// [`BuildSystem::Command`] where they are more than one build system's usual steps.
    pub system: BuildSystem,
    /// From the folder that the user named.
    pub directory: Utf8PathBuf,
    pub arguments: Vec<String>,
    pub command: Option<String>,
    /// Whether they only call a compiler, as they also do to show how a library is used.
    pub is_by_hand: bool,
}

impl Instructions {
    /// The usual steps of `system` in `directory`.
    pub fn usual(system: BuildSystem, directory: &Utf8Path) -> Self {
        Self {
            origin: None,
            system,
            directory: directory.into(),
            arguments: Vec::new(),
            command: None,
            is_by_hand: false,
        }
    }

    pub fn runs_the_same_as(&self, other: &Self) -> bool {
        (self.system, &self.directory, &self.arguments, &self.command)
            == (
                other.system,
                &other.directory,
                &other.arguments,
                &other.command,
            )
    }

    /// Whether the arguments set options, and name no other file or target.
    pub fn only_sets_options(&self) -> bool {
        let is_an_option = |word: &String| word.contains('=') || word.starts_with("--");
        self.command.is_none() && self.arguments.iter().all(is_an_option)
    }
}

/// Those of the project in the directory `top`, the likeliest first.
pub fn read(top: &Utf8Path) -> Vec<Instructions> {
    let mut all: Vec<Instructions> = Vec::new();
    for file in documents::list(top) {
        let text = files::read_contained(top, &file).unwrap_or_default();
        for run in walk::runs(top, &documents::items_of(&file, &text)) {
            let instructions = plans::of(top, &file, &run);
            if !all
                .iter()
                .any(|known| known.runs_the_same_as(&instructions))
            {
                all.push(instructions);
            }
        }
    }
    all.truncate(MOST_PLANS);
    all
}

#[cfg(test)]
mod tests;

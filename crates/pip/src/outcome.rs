//! What came of a command.

use buildmend_model::{Cause, Stop};
use camino::Utf8PathBuf;
use serde::Serialize;

use crate::Conflict;
use crate::uv::Release;

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub python: Utf8PathBuf,
    /// Each as `NAME==VERSION`.
    pub installed: Vec<String>,
    /// What those have replaced.
    pub removed: Vec<String>,
    /// The files that `wheel` has saved.
    pub wheels: Vec<Utf8PathBuf>,
    pub built: Vec<BuiltWheel>,
    /// The requirements of installed packages that are no longer met.
    pub conflicts: Vec<Conflict>,
    /// All that the user should know of this result: the conflicts, each build's warnings, and the rest.
    pub warnings: Vec<String>,
    /// If there is any, nothing was installed or saved.
    pub failed: Vec<Failed>,
}

#[derive(Debug, Clone, Serialize)]
pub struct BuiltWheel {
    pub name: String,
    pub version: String,
    /// Its build's.
    pub id: String,
    /// The libraries that were put in it.
    pub bundled: Vec<String>,
    /// What its record and the check of its modules warn of.
    pub warnings: Vec<String>,
    /// What repair changed in its copy of the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,

    /// The libraries that it needs, and that neither it, this machine nor the environment's own folder has.
    #[serde(skip)]
    pub(crate) missing: Vec<String>,
    /// The release that it was built for. None for a source that was named by its place.
    #[serde(skip)]
    pub(crate) release: Option<Release>,
    #[serde(skip)]
    pub(crate) file: Utf8PathBuf,
    #[serde(skip)]
    pub(crate) dependencies: Vec<String>,
}

impl BuiltWheel {
    /// A requirement that only this very file meets. `extras` has its brackets.
    pub(crate) fn requirement(&self, extras: &str) -> String {
        let address = url::Url::from_file_path(&self.file)
            .map(String::from)
            .unwrap_or_default();
        format!("{}{extras} @ {address}", self.name)
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Failed {
    /// `NAME==VERSION`, or the place of a source.
    pub requirement: String,
    /// Its build's, if it came to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// What its record warns of.
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stop>,
    /// A command that there is reason to think gets it further.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// What the user's own command lacks, where that is all.
    #[serde(skip)]
    pub lacking_word: Option<String>,
}

//! What came of a command.

use buildmend_model::Cause;
use camino::Utf8PathBuf;
use serde::Serialize;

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
    #[serde(skip)]
    pub(crate) file: Utf8PathBuf,
    #[serde(skip)]
    pub(crate) dependencies: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Failed {
    /// `NAME==VERSION`, or the place of a source.
    pub requirement: String,
    /// Its build's, if it came to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

//! What came of a command.

use std::time::SystemTime;

use buildmend_model::{Cause, Stop};
use camino::Utf8PathBuf;
use pep508_rs::pep440_rs::Version;
use serde::Serialize;

use crate::Conflict;
use crate::builds::Order;

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub python: Utf8PathBuf,
    /// Each as `NAME==VERSION`.
    pub installed: Vec<String>,
    /// What those have replaced, and what a lock does not have.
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
    /// What `repair` set out to do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mends: Vec<Mend>,
    /// Whether it only says what it would do.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}

#[derive(Debug, Serialize)]
pub struct Mend {
    /// As `NAME==VERSION`.
    pub package: String,
    pub way: Way,
    /// What does not fit.
    pub why: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    Rebuild,
    SupplyLibraries,
}

impl std::fmt::Display for Mend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (package, why) = (self.package.replace("==", " "), &self.why);
        match self.way {
            Way::Rebuild => write!(f, "build {package} again: {why}"),
            Way::SupplyLibraries => write!(f, "put the libraries of {package} beside it: {why}"),
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct BuiltWheel {
    pub name: String,
    pub version: String,
    /// Its build's.
    pub id: String,
    /// The libraries that were put in it.
    pub bundled: Vec<String>,
    /// How many its build took. CUDA's toolkit is one.
    pub fixes: usize,
    /// The toolkit's release, and why that one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cuda: Option<String>,
    /// The folder that it is imported from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub editable: Option<Utf8PathBuf>,
    /// What its record and the check of its modules warn of.
    pub warnings: Vec<String>,
    /// What repair changed in its copy of the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,

    /// The libraries that it needs, and that neither it, this machine nor the environment's own folder has.
    #[serde(skip)]
    pub(crate) missing: Vec<String>,
    #[serde(skip)]
    pub(crate) order: Order,
    #[serde(skip)]
    pub(crate) started: SystemTime,
    #[serde(skip)]
    pub(crate) file: Utf8PathBuf,
    #[serde(skip)]
    pub(crate) dependencies: Vec<String>,
}

impl BuiltWheel {
    /// A failure that shows only after its build.
    pub(crate) fn failure(&self, message: String) -> Failed {
        Failed {
            requirement: format!("{}=={}", self.name, self.version),
            id: Some(self.id.clone()),
            message,
            ..Failed::default()
        }
    }

    /// Whether it is that release. A local part, such as `+cu128`, names only how it was built.
    pub(crate) fn has_the_version(&self, version: &str) -> bool {
        let public = |text: &str| text.parse::<Version>().ok().map(Version::without_local);
        public(&self.version) == public(version)
    }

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

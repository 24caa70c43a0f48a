//! Whose fault a failure is. That decides which remedies may be tried.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Category, Cause, Ecosystem, Origin};

/// Whose fault a failure is, and what shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribution {
    /// Who is at fault.
    pub whose: Whose,
    /// What shows it, as a clause: "the header zlib.h is not installed".
    pub evidence: String,
    /// The dependency, where it is one's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// What has moved on, where it is time's: `numpy`, `glibc`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<String>,
}

/// Who can be at fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Whose {
    /// Something is not installed, or is there in a version that will not do.
    Machine,
    /// A compiler or a library has changed since the code was written.
    Time,
    /// The build files that were used are not the ones for this machine, or do not say all.
    Plan,
    /// A limit ended it, or it was refused a call, a download or a device.
    Sandbox,
    /// Its own code or tests.
    Project,
    /// One of the packages that the build fetched.
    Dependency,
    /// The build says that it failed, and nothing shows why.
    Unknown,
}

impl Attribution {
    /// One with no package and no component.
    pub fn new(whose: Whose, evidence: impl Into<String>) -> Self {
        Self {
            whose,
            evidence: evidence.into(),
            package: None,
            component: None,
        }
    }
}

impl fmt::Display for Attribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whose = match self.whose {
            Whose::Machine => "the machine's",
            Whose::Time => "time's",
            Whose::Plan => "the plan's",
            Whose::Sandbox => "the sandbox's",
            Whose::Project => "the project's",
            Whose::Dependency => "a dependency's",
            Whose::Unknown => "not known",
        };
        write!(f, "{whose}: {}", self.evidence)
    }
}

/// As far as a log alone shows it. None where it could be anyone's.
pub(crate) fn by_its_kind(cause: &Cause) -> Option<Attribution> {
    use Category::*;
    let (whose, evidence) = match cause.category {
        // A language's own modules come from the project's list of dependencies, or are its own files.
        MissingPackage if matches!(cause.ecosystem, Some(Ecosystem::Other | Ecosystem::Python)) => {
            return None;
        }
        MissingTool if is_a_relative_path(cause) => return None,
        MissingTool | MissingHeader | MissingLibrary | MissingPackage => (
            Whose::Machine,
            "something that the build needs was not found",
        ),
        VersionMismatch => (Whose::Machine, "it refuses a version that is installed"),
        OutOfMemory | DiskFull => (
            Whose::Machine,
            "it has too little memory or disk for this build",
        ),
        NoGpu => (Whose::Machine, "it has no GPU that can be used"),
        CompileError | Lint => match cause.origin? {
            Origin::Project => (Whose::Project, "the error is in its own files"),
            Origin::Dependency => (Whose::Dependency, "the error is in that package's files"),
            Origin::System => return None,
        },
        _ => return None,
    };
    Some(Attribution::new(whose, evidence))
}

fn is_a_relative_path(cause: &Cause) -> bool {
    let path = cause.path.as_deref();
    path.is_some_and(|path| !path.starts_with('/'))
}

/// A header or a library that no package is known for may be one that the build should have made.
pub(crate) fn may_be_the_projects_own(cause: &Cause) -> bool {
    matches!(
        cause.category,
        Category::MissingHeader | Category::MissingLibrary
    )
}

//! Whose fault a failure is. That decides which remedies may be tried.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribution {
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
    Project,
    /// One of the packages that the build fetched.
    Dependency,
    /// The build says that it failed, and nothing shows why.
    Unknown,
}

impl Attribution {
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

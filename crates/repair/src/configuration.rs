//! All that a round is built with, beside the user's request.

use buildmend_facts::OtherPlan;
use buildmend_model::{Fix, Toolchain};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Configuration {
    #[serde(flatten)]
    pub setup: Setup,
    pub fixes: Vec<Fix>,
}

/// The default is the project's first plan, with the user's toolchains.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub plan: Option<OtherPlan>,
    pub toolchains: Vec<Toolchain>,
}

impl Configuration {
    /// Whether it has all that `other` has, in whatever order.
    pub fn covers(&self, other: &Self) -> bool {
        self.setup == other.setup && other.fixes.iter().all(|fix| self.fixes.contains(fix))
    }
}

impl PartialEq for Configuration {
    fn eq(&self, other: &Self) -> bool {
        self.covers(other) && other.covers(self)
    }
}

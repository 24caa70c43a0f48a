//! All that a round is built with, beside the user's request.

use buildmend_facts::OtherPlan;
use buildmend_model::{Base, Fix, Toolchain};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Configuration {
    #[serde(flatten)]
    pub setup: Setup,
    pub fixes: Vec<Fix>,
}

/// The default is the project's first plan, with the user's toolchains and base.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub plan: Option<Box<OtherPlan>>,
    pub toolchains: Vec<Toolchain>,
    pub base: Option<Base>,
}

impl Setup {
    /// With the toolchains and the base that `fixes` step back to.
    pub fn with(&self, fixes: &[Fix]) -> Self {
        Self {
            plan: self.plan.clone(),
            toolchains: fixes.iter().filter_map(Fix::as_toolchain).collect(),
            base: fixes.iter().find_map(Fix::as_base).cloned(),
        }
    }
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

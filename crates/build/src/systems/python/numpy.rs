//! A module that is built against NumPy 1 does not load beside NumPy 2, though the reverse works.

use buildmend_model::{Action, PlanChange};

use super::forms::name_of;
use crate::runner::Runner;

/// Under [`PlanChange::AnyNumpy`], the build's `requirements` take any NumPy that the pins allow.
pub(super) fn lift_its_bound_if_asked(runner: &Runner<'_>, requirements: &mut Vec<String>) {
    let change = Action::ChangePlan(PlanChange::AnyNumpy);
    if !runner.detours.is_empty() || runner.fixes.iter().all(|fix| fix.action != change) {
        return;
    }
    let before = requirements.len();
    requirements.retain(|requirement| {
        let name = name_of(requirement);
        !matches!(name.as_deref(), Some("numpy" | "oldest-supported-numpy"))
    });
    if requirements.len() < before {
        requirements.push("numpy".into());
    }
}

//! Which of the fixes that a store has kept may be used again.

use buildmend_facts::ProjectFacts;
use buildmend_model::{Action, Cause, Fix, Result, Variable, names};
use buildmend_provision::layout;

use crate::context::is_of_a_dependency;
use crate::provide::{came_with_torch, permitted};
use crate::time::releases;
use crate::workarounds::{self, Rule};
use crate::{catalog, variables};

/// What to keep of the `fixes` with which a project passed: for that very source, and for any state of it.
pub fn worth_keeping(fixes: &[Fix], facts: &ProjectFacts) -> [Vec<Fix>; 2] {
    let mut exact: Vec<Fix> = fixes.iter().map(Fix::unverified).collect();
    // The machine may have more memory to spare next time, and switches are read from the source each time.
    exact.retain(|fix| fix.as_jobs().is_none() && !facts.switches.contains(fix));
    // No trace shows that a pin, a flag or a step has ceased to be needed.
    let mut portable = exact.clone();
    portable.retain(|fix| matches!(fix.action, Action::Install(_) | Action::SetVariable(_)));
    [exact, portable]
}

/// Those of `fixes` that the project would be given now. `is_exact` says that they are of this very source.
pub(crate) fn reusable(fixes: Vec<Fix>, is_exact: bool, rule: Rule<'_>) -> Result<Vec<Fix>> {
    let mut fixes = if_harmless(fixes);
    workarounds::mark(&mut fixes);
    // The code may have been ported since, and would still pass with what it no longer needs.
    if !is_exact
        && fixes
            .iter()
            .any(|fix| fix.workaround || releases::holds_a_package_back(fix))
    {
        return Ok(Vec::new());
    }
    // The user may have allowed more last time, or have had other packages.
    let is_no_longer_allowed = |fix: &Fix| {
        (fix.is_a_pin() || fix.as_patch().is_some())
            && permitted(vec![fix.clone()], rule.facts).is_none()
    };
    if fixes.iter().any(is_no_longer_allowed) {
        return Ok(Vec::new());
    }
    let mut allowed = Vec::new();
    for fix in fixes {
        let tool = catalog::refusing_tool(&fix).unwrap_or("cc");
        let is_refused = fix.workaround
            && (rule.facts.user.strictness.is_undone_by(&fix)
                || rule.for_the_whole(&fix, tool)?.is_some());
        if !is_refused {
            allowed.push(fix);
        }
    }
    Ok(allowed)
}

/// Under this a store keeps what mended `cause`.
pub(crate) fn key_of(cause: &Cause, facts: &ProjectFacts) -> String {
    let owner = match &cause.owner {
        Some(owner) if is_of_a_dependency(cause) => owner.as_str(),
        _ => "",
    };
    format!("{} {owner} {}", cause.signature, facts.memory_scope)
}

/// None of them, unless each variable is one that the catalog sets, or one that a log may name with a path of our own.
pub(crate) fn if_harmless(mut fixes: Vec<Fix>) -> Vec<Fix> {
    if !fixes
        .iter()
        .all(|fix| fix.is_well_formed() && fix.as_variable().is_none_or(is_harmless))
    {
        fixes.clear();
    }
    fixes
}

fn is_harmless(variable: &Variable) -> bool {
    let Variable { name, value } = variable;
    let is_provisioned = value.split(':').all(|path| {
        [layout::PREFIX, "/usr"]
            .iter()
            .any(|own| path.starts_with(own))
            || came_with_torch(path)
    });
    catalog::sets(name)
        || (name == "NVCC_APPEND_FLAGS"
            && value.starts_with(&format!("-ccbin={}/", layout::PREFIX)))
        || (name == "NVCC_PREPEND_FLAGS" && value.split(' ').all(is_a_gencode))
        || (is_provisioned && (variable.is_search_path() || variables::may_be_asked_for(name)))
}

fn is_a_gencode(flag: &str) -> bool {
    flag.starts_with("-gencode=arch=compute_") && names::are_flags(flag)
}

//! Repair overrides nothing that the user chose.

use buildmend_facts::install_lists::is_made_of;
use buildmend_facts::{ProjectFacts, UserChoices};
use buildmend_model::{Action, Fix, Origin, Tool, Toolchain, names};

use crate::need::Offer;

/// `offer` without the variables that the user has set. None if it would override their pins or toolchains.
pub(crate) fn permitted(mut offer: Offer, facts: &ProjectFacts) -> Option<Offer> {
    let user = &facts.user;
    offer.retain(|fix| !user.given.contains(fix) && !is_set_by(user, fix));
    let is_allowed =
        |fix: &Fix| fix.is_well_formed() && !overrides(user, fix) && can_apply(fix, facts);
    (!offer.is_empty() && offer.iter().all(is_allowed)).then_some(offer)
}

/// A search path only gains folders.
fn is_set_by(user: &UserChoices, fix: &Fix) -> bool {
    let Some(variable) = fix
        .as_variable()
        .filter(|variable| !variable.is_search_path())
    else {
        return false;
    };
    user.secrets.contains(&variable.name) || user.given.iter().any(|own| own.sets(&variable.name))
}

fn overrides(user: &UserChoices, fix: &Fix) -> bool {
    let holds_a_value = |own: &Fix| {
        own.spec()
            .map_or(own.is_a_pin(), |spec| !spec.versions.is_empty())
    };
    let is_held = user
        .given
        .iter()
        .any(|own| own.same_target(fix) && holds_a_value(own));
    let replaces_a_toolchain = match fix
        .package_from(Origin::CondaForge)
        .map(|package| package.name.as_str())
    {
        Some("rust") => user.chose_rust,
        Some("python") => user.has_a_python,
        Some(name) => (name.starts_with("gcc") || name.starts_with("gxx")) && user.chose_a_compiler,
        None => false,
    };
    is_held || replaces_a_toolchain || !may_move(user, fix) || user.strictness.is_undone_by(fix)
}

fn may_move(user: &UserChoices, fix: &Fix) -> bool {
    match (&fix.action, fix.as_toolchain()) {
        (_, Some(Toolchain::Pin(Tool::Python, _))) => user.allows_another_python,
        (_, Some(_)) => user.allows_another_compiler,
        (Action::SetVariable(_), _) if fix.sets("CC") || fix.sets("CXX") => {
            user.allows_another_compiler
        }
        (Action::UseOlderBase(_), _) => user.allows_another_base,
        (Action::Patch(_), _) => user.allows_patches,
        (Action::Pin(pin), _) if pin.origin == Origin::Pypi => {
            let has_their_versions = |own: &Fix| {
                own.spec()
                    .is_some_and(|spec| spec.name == pin.name && !spec.versions.is_empty())
            };
            let is_below_theirs = match (
                user.lowest_versions.get(&pin.name),
                pin.versions.strip_prefix('<'),
            ) {
                (Some(lowest), Some(bound)) => !names::is_before(lowest, bound),
                _ => false,
            };
            !is_below_theirs && !user.given.iter().any(has_their_versions)
        }
        _ => true,
    }
}

fn can_apply(fix: &Fix, facts: &ProjectFacts) -> bool {
    match (&fix.action, fix.origin()) {
        (Action::ChangePlan(change), _) => facts.plan_changes.contains(change),
        (_, Some(origin @ (Origin::Cargo | Origin::Pypi))) => facts.user.can_pin.contains(&origin),
        // A release that passed on Debian's build of itself would not have been built.
        (Action::Install(package), Some(Origin::Debian))
            if facts.source.is_packed() && !facts.system.has_a_registry() =>
        {
            !is_made_of(&package.name, &facts.name)
        }
        _ => true,
    }
}

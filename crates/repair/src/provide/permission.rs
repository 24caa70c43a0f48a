//! Repair overrides nothing that the user chose.

use buildmend_build::Builder;
use buildmend_model::{Fix, Origin, Tool, Toolchain};

use crate::install_lists::is_made_of;
use crate::need::Offer;
use crate::strictness;

/// `offer` without the variables that the user has set; None if it would override their pins or toolchains.
pub(crate) fn permitted(mut offer: Offer, builder: &Builder<'_>) -> Option<Offer> {
    let given = builder.build_env.given();
    offer.retain(|fix| {
        let is_a_variable = fix.as_variable().is_some() && !fix.is_search_path();
        let is_secret = is_a_variable
            && builder
                .request
                .secret_env
                .names()
                .any(|name| fix.sets(name));
        !is_secret
            && !given
                .iter()
                .any(|own| own == fix || (own.same_target(fix) && is_a_variable))
    });
    let overrides = |fix: &Fix| {
        let is_held = given
            .iter()
            .any(|own| own.same_target(fix) && holds_a_value(own));
        let cannot_apply = matches!(fix.origin(), Some(origin @ (Origin::Cargo | Origin::Pypi)) if !builder.can_pin(origin));
        let changes_no_step =
            fix.changes_the_plan() && builder.plan(std::slice::from_ref(fix)) == builder.plan(&[]);
        // A release that passed on Debian's build of itself would not have been built.
        let is_the_project = builder.is_an_archive()
            && !builder.project.system.has_a_registry()
            && fix
                .package_from(Origin::Debian)
                .is_some_and(|package| is_made_of(&package.name, &builder.project.name));
        is_held
            || is_the_project
            || cannot_apply
            || changes_no_step
            || strictness::is_undone_by(fix, builder)
            || replaces_a_toolchain(fix, builder)
    };
    (!offer.is_empty()
        && offer
            .iter()
            .all(|fix| fix.is_well_formed() && !overrides(fix)))
    .then_some(offer)
}

/// Whether the user's `fix` settles a version, a day or a count.
fn holds_a_value(fix: &Fix) -> bool {
    fix.spec()
        .map_or(fix.is_a_pin(), |spec| !spec.versions.is_empty())
}

fn replaces_a_toolchain(fix: &Fix, builder: &Builder<'_>) -> bool {
    let request = &builder.request;
    let has_own = request
        .toolchains
        .iter()
        .any(|each| !matches!(each, Toolchain::Host | Toolchain::Pin(..)));
    let is_chosen = |tools: &[Tool]| {
        has_own
            || builder.compares_the_host()
            || tools.iter().any(|tool| request.pinned(*tool).is_some())
    };
    let Some(package) = fix.package_from(Origin::CondaForge) else {
        return false;
    };
    match package.name.as_str() {
        "rust" => is_chosen(&[Tool::Rust]),
        "python" => builder.build_env.python.is_some(),
        name => {
            ["gcc", "gxx"].iter().any(|start| name.starts_with(start))
                && is_chosen(&[Tool::Gcc, Tool::Clang])
        }
    }
}

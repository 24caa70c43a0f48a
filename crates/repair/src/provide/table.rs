//! The package of the base's archive that the table names for a well-known thing, as `explain` would advise.

use buildmend_explain::PackageManager;
use buildmend_model::{Fix, Origin, Result};
use buildmend_provision::in_the_table;

use super::context::Context;
use crate::need::{Evidence, Need, Offer};
use crate::variables::{Places, with_those_asked_for};

#[expect(
    clippy::unnecessary_wraps,
    reason = "it has the form of every provider"
)]
pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    let packages = context
        .file_for_the_archive(need)
        .and_then(|file| in_the_table(file, PackageManager::Apt));
    let Some(packages) = packages else {
        return Ok(Vec::new());
    };
    let fixes = packages
        .split(' ')
        .map(|name| Fix::package(Origin::Debian, name, ""))
        .collect();
    Ok(match need.evidence {
        Evidence::Diagnosed | Evidence::Guessed => with_those_asked_for(
            fixes,
            context.cause,
            &Places::of_debian(context.observation.resolved_env.platform),
        ),
        _ => vec![fixes],
    })
}

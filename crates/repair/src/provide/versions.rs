//! Offers that add nothing new: older dependencies, or fewer jobs.

use buildmend_model::{Fix, Result};

use super::context::Context;
use crate::need::{Need, Offer, Thing};

#[expect(
    clippy::unnecessary_wraps,
    reason = "it has the form of every provider"
)]
pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    Ok(match &need.thing {
        Thing::MoreMemory => {
            let half = context.builder.jobs(&context.observation.fixes) / 2;
            Vec::from_iter((half > 0).then(|| vec![Fix::jobs(half)]))
        }
        Thing::OlderDependencies(origin) => Vec::from_iter(
            context
                .builder
                .pin_to_release_day(*origin)
                .map(|pin| vec![pin]),
        ),
        _ => Vec::new(),
    })
}

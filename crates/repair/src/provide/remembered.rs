//! What mended the same fault in an earlier build of this home.

use buildmend_model::Result;

use super::context::Context;
use crate::memory;
use crate::need::{Need, Offer, Thing};

pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    if need.thing != Thing::Workaround {
        return Ok(Vec::new());
    }
    Ok(vec![memory::recall(
        context.build_store,
        &memory::key_of_a_fault(context.cause, context.builder),
    )?])
}

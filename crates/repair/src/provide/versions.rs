//! Offers that add nothing new: another version of what is there, or fewer jobs.

use buildmend_model::{Fix, Origin, Result, names};

use super::context::Context;
use crate::catalog;
use crate::constraint::constraint;
use crate::need::{Bound, Need, Offer, Thing};

#[expect(clippy::unnecessary_wraps, reason = "it has the form of every provider")]
pub(super) fn offers(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    Ok(match (&need.thing, &need.bound) {
        (Thing::MoreMemory, _) => {
            let half = context.builder.jobs(&context.observation.fixes) / 2;
            Vec::from_iter((half > 0).then(|| vec![Fix::jobs(half)]))
        }
        (Thing::OlderDependencies(origin), _) => {
            Vec::from_iter(context.builder.pin_to_release_day(*origin).map(|pin| vec![pin]))
        }
        (Thing::File(file), Some(Bound::Refused(required))) if file.name() == "cuda" => {
            other_cuda_releases(required.as_deref(), context)
        }
        _ => Vec::new(),
    })
}

/// A toolkit that is refused is nearly always too new, so each older release is tried, from the last major one down.
fn other_cuda_releases(required: Option<&str>, context: &Context<'_>) -> Vec<Offer> {
    let resolved_env = &context.observation.resolved_env;
    let installed =
        resolved_env.additions().find(|package| package.name == "cuda-version").map(|package| package.version.as_str());
    let refused = names::version_numbers(context.cause.found.as_deref().or(installed).unwrap_or("99"));
    let older = catalog::cuda_releases()
        .iter()
        .filter(|release| names::version_numbers(release)[..] < refused[..refused.len().min(2)]);
    // A toolkit of this machine's own has to be replaced as a whole, by this offer and by each that follows it.
    let pins_it = |fix: &Fix| fix.name == "cuda-version";
    let is_anothers = installed.is_some() && !context.observation.fixes.iter().any(pins_it);
    let mut toolkit = if is_anothers { Vec::new() } else { catalog::cuda_compiler(resolved_env.platform) };
    toolkit.retain(|fix| installed.is_none() || context.observation.fixes.contains(fix));
    let pinned =
        |versions: &String| [toolkit.clone(), vec![Fix::pin(Origin::CondaForge, "cuda-version", versions)]].concat();
    required.and_then(constraint).iter().chain(older).map(pinned).collect()
}

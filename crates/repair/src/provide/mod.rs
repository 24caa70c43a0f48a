//! Makes offers for needs.

pub(crate) mod conda_forge;
pub(crate) mod cuda;
pub(crate) mod foreign;
mod index;
mod installed;
mod lists;
mod permission;
mod substitutes;
mod table;

use buildmend_model::Result;
pub(crate) use installed::came_with_torch;
pub(crate) use lists::packages_for;
pub(crate) use permission::permitted;

use crate::catalog;
use crate::context::Context;
use crate::need::{Need, Offer, Source, Thing};
use crate::time::{libraries, patches, releases};

/// Its name in a sentence, and its offers for a need, the best first.
pub(crate) type Provider = (&'static str, fn(&Need, &Context<'_>) -> Result<Vec<Offer>>);

/// The one that knows most about a thing comes first, and the index, which knows only its name, last.
pub(crate) fn providers(source: Source) -> &'static [Provider] {
    match source {
        Source::Memory => &[("an earlier repair", of_the_need)],
        Source::Remedies | Source::Pins => &[("repair", of_the_need)],
        Source::Releases => &[
            ("the table of releases", releases::offers),
            ("a search of its releases", libraries::offers),
        ],
        Source::Patches => &[("repair", patches::offers)],
        Source::Lists => &[("the base's archive", lists::offers)],
        Source::CondaForge => &[("conda-forge", conda_forge::offers)],
        Source::Packages => &[
            (
                "the project's way to take an installed copy",
                substitutes::offers,
            ),
            ("what is installed", installed::offers),
            ("the table of CUDA's parts", cuda::offers),
            ("the catalog", |need, context| {
                Ok(catalog::for_the_file(need, context))
            }),
            ("the table of packages", |need, context| {
                Ok(table::offers(need, context))
            }),
            ("the index of the base's archive", index::offers),
        ],
    }
}

fn of_the_need(need: &Need, _: &Context<'_>) -> Result<Vec<Offer>> {
    match &need.thing {
        Thing::Remedy { offers, .. } => Ok(offers.clone()),
        _ => Ok(Vec::new()),
    }
}

//! Makes offers for needs, and says whether one may be taken.

mod conda_forge;
mod context;
mod cuda;
mod index;
mod lists;
mod permission;
mod remembered;
mod substitutes;
mod table;
mod versions;

use std::collections::HashMap;

use buildmend_build::Builder;
use buildmend_model::{BuildStore, Cause, Fix, Origin, ResolvedEnv, Result};
use context::Context;
pub(crate) use permission::permitted;

use crate::need::{Evidence, Need, Offer};
use crate::observation::Observation;
use crate::search::Providers;
use crate::workarounds::Withheld;
use crate::{catalog, workarounds};

/// Bytes. That a build looked for something, or lists it, is too little reason to download more than this.
const MOST_FOR_A_GUESS: u64 = 300_000_000;

pub(crate) struct Provider {
    pub(crate) name: &'static str,
    /// Whether it is asked only when the others have failed, even for what a trace shows.
    is_a_fallback: bool,
    offers: fn(&Need, &Context<'_>) -> Result<Vec<Offer>>,
}

/// The cheapest and surest first.
pub(crate) const PROVIDERS: [Provider; 9] = [
    Provider {
        name: "an earlier repair",
        is_a_fallback: false,
        offers: remembered::offers,
    },
    Provider {
        name: "the table of CUDA's parts",
        is_a_fallback: false,
        offers: cuda::offers,
    },
    Provider {
        name: "the catalog",
        is_a_fallback: false,
        offers: from_the_catalog,
    },
    Provider {
        name: "the table of packages",
        is_a_fallback: false,
        offers: table::offers,
    },
    Provider {
        name: "the index of the base's archive",
        is_a_fallback: false,
        offers: index::offers,
    },
    Provider {
        name: "conda-forge",
        is_a_fallback: true,
        offers: conda_forge::offers,
    },
    Provider {
        name: "another version",
        is_a_fallback: true,
        offers: versions::offers,
    },
    Provider {
        name: "the base's archive",
        is_a_fallback: false,
        offers: lists::offers,
    },
    Provider {
        name: "the project's way to take an installed copy",
        is_a_fallback: false,
        offers: substitutes::offers,
    },
];

#[expect(
    clippy::unnecessary_wraps,
    reason = "it has the form of every provider"
)]
fn from_the_catalog(need: &Need, context: &Context<'_>) -> Result<Vec<Offer>> {
    Ok(catalog::offers(need, context.cause, context.observation))
}

/// The real providers, for one build.
pub(crate) struct Supply<'a> {
    pub(crate) builder: &'a Builder<'a>,
    pub(crate) build_store: &'a dyn BuildStore,
    pub(crate) observation: &'a Observation,
    /// The latest cause of each fault, by its id.
    pub(crate) causes: &'a HashMap<String, Cause>,
    /// Bytes that may still be downloaded.
    pub(crate) allowance: Option<u64>,
    /// What could not be tried, and why.
    pub(crate) notes: &'a mut Vec<String>,
    /// The first workaround that was passed over.
    pub(crate) withheld: &'a mut Option<Withheld>,
}

impl Providers for Supply<'_> {
    fn are_fallbacks(&self) -> Vec<bool> {
        PROVIDERS
            .iter()
            .map(|provider| provider.is_a_fallback)
            .collect()
    }

    fn offers(&mut self, provider: usize, need: &Need) -> Result<Vec<Offer>> {
        let Self {
            builder,
            build_store,
            observation,
            ..
        } = *self;
        let Some(cause) = self.causes.get(&need.asked_by) else {
            return Ok(Vec::new());
        };
        let offers = (PROVIDERS[provider].offers)(
            need,
            &Context {
                builder,
                build_store,
                observation,
                cause,
            },
        )?;
        let mut allowed = Vec::new();
        for mut offer in offers
            .into_iter()
            .filter_map(|offer| permitted(offer, builder))
        {
            workarounds::mark(&mut offer);
            let mut withheld = None;
            for fix in offer.iter_mut().filter(|fix| fix.workaround) {
                *fix = fix.clone().hiding(&cause.text);
                withheld = withheld.or(workarounds::withheld(fix, cause, observation, builder)?);
            }
            match withheld {
                Some(withheld) => _ = self.withheld.get_or_insert(withheld),
                None => allowed.push(offer),
            }
        }
        Ok(allowed)
    }

    fn admit(&mut self, need: &Need, offer: &[Fix], all: &[Fix]) -> Result<bool> {
        if offer.iter().all(|fix| self.observation.fixes.contains(fix)) {
            return Ok(false);
        }
        let build_env = &self.builder.build_env;
        let named: Vec<String> = offer
            .iter()
            .filter(|fix| fix.as_variable().is_none())
            .map(ToString::to_string)
            .collect();
        let named = named.join(", ");
        let resolved_env = match build_env.resolve(all)? {
            Ok(resolved_env) => resolved_env,
            Err(why) => {
                let why = why.lines().take(3).collect::<Vec<_>>().join(" ");
                let is_unknown = [
                    "No candidates were found",
                    "Unable to locate",
                    "need a Debian",
                ]
                .iter()
                .any(|sign| why.contains(sign));
                return Ok(self.refuse(format!("{named} cannot be installed: {why}"), !is_unknown));
            }
        };
        let size = build_env.download_size(&resolved_env);
        let megabytes = size as f64 / 1e6;
        if self.allowance.is_some_and(|left| size > left) {
            return Ok(self.refuse(
                format!("{named} would take downloads past --max-download, with {megabytes:.1} MB"),
                true,
            ));
        }
        let added: u64 = resolved_env
            .additions()
            .filter(|new| !has(&self.observation.resolved_env, new))
            .map(|new| new.size)
            .sum();
        let is_a_guess = need.evidence == Evidence::Traced
            || (need.is_a_list() && need.evidence != Evidence::Diagnosed);
        if is_a_guess && added > MOST_FOR_A_GUESS {
            return Ok(self.refuse(
                format!("it may need {need}, but {named} is too large to try on a guess"),
                true,
            ));
        }
        Ok(offer.iter().any(|fix| {
            !self.observation.fixes.contains(fix) && self.is_a_change(fix, &resolved_env)
        }))
    }
}

impl Supply<'_> {
    /// A package that the base or another package has brought already is none.
    fn is_a_change(&self, fix: &Fix, resolved_env: &ResolvedEnv) -> bool {
        let before = &self.observation.resolved_env;
        let installed = resolved_env.additions().find(|new| {
            fix.as_package()
                .is_some_and(|package| package.name == new.name)
        });
        match (fix.origin(), installed) {
            (Some(Origin::CondaForge | Origin::Debian), Some(package)) => !has(before, package),
            (Some(Origin::CondaForge), None) => resolved_env.layers != before.layers,
            // It may be a name that another package provides.
            (Some(origin @ Origin::Debian), None) => {
                let Some(spec) = fix.spec() else { return false };
                let alone = self.builder.build_env.resolve_alone(origin, &spec.name);
                alone.is_ok_and(|alone| {
                    alone.is_ok_and(|packages| packages.iter().any(|new| !has(before, new)))
                })
            }
            _ => true,
        }
    }

    fn refuse(&mut self, why: String, is_worth_a_note: bool) -> bool {
        tracing::info!("{}", buildmend_model::text::sanitize(&why));
        if is_worth_a_note && !self.notes.contains(&why) {
            self.notes.push(why);
        }
        false
    }
}

pub(crate) fn has(resolved_env: &ResolvedEnv, package: &buildmend_model::Package) -> bool {
    resolved_env
        .additions()
        .any(|known| known.sha256 == package.sha256)
}

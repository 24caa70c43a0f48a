//! A trial's page: its two sides, next to each other.

use std::cmp::Ordering;

use buildmend_model::{BuildRecord, Error, Experiment, Result, Trial};
use minijinja::value::Serde;
use minijinja::{Value, context};
use serde::Serialize;

use super::{Site, first_shown, outcome};

/// A trial, and where it belongs.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct TrialContext<'a> {
    pub(crate) experiment: &'a Experiment,
    pub(crate) trial: &'a Trial,
}

impl Site<'_> {
    pub(crate) fn find_trial(self, name: &str, position: u64) -> Result<(Experiment, Trial)> {
        let experiment = self.store.experiment(name)?;
        let trial = self.store.trial(&experiment, position)?.ok_or_else(|| {
            Error::input(
                format!("`{name}` has no finished trial {position}"),
                "its page lists those that it has",
            )
        })?;
        Ok((experiment, trial))
    }

    /// Those of a trial's builds that the store still has.
    pub(crate) fn builds_of(self, trial: &Trial) -> Result<Vec<BuildRecord>> {
        self.builds_still_kept(trial.attempts.iter())
    }

    pub(super) fn builds_still_kept<'i>(
        self,
        ids: impl Iterator<Item = &'i String>,
    ) -> Result<Vec<BuildRecord>> {
        ids.map(|id| self.store.build(id))
            .filter(|build| !matches!(build, Err(Error::Input(_))))
            .collect()
    }

    pub(crate) fn trial_page(
        self,
        within: TrialContext<'_>,
        builds: &[BuildRecord],
    ) -> Result<String> {
        let phases = builds
            .iter()
            .flat_map(|build| &build.rounds)
            .flat_map(|round| &round.phases);
        let attempt = |build| {
            context! {
                build => Serde(build),
                number => first_shown(build),
                outcome => outcome::of(build),
                side => side_of(build, within.trial, builds),
            }
        };
        let page = context! {
            within => Serde(within),
            longest => phases.map(|phase| phase.seconds).fold(0.0, f64::max),
            attempts => builds.iter().map(attempt).collect::<Value>(),
        };
        self.render("trial.html", page)
    }
}

/// A trial names only the two builds that it compared. Any other is of the side whose toolchains and flags it shares.
pub(super) fn side_of(
    build: &BuildRecord,
    trial: &Trial,
    builds: &[BuildRecord],
) -> Option<&'static str> {
    let is_like = |other: &BuildRecord| {
        let (one, other) = (&build.request, &other.request);
        (
            &one.toolchains,
            &one.given,
            &one.cargo,
            &one.side_flags,
            &one.libraries,
        ) == (
            &other.toolchains,
            &other.given,
            &other.cargo,
            &other.side_flags,
            &other.libraries,
        )
    };
    let likeness = |id: &Option<String>| {
        let side = builds.iter().find(|side| Some(&side.id) == id.as_ref());
        side.map_or((false, false), |side| (side.id == build.id, is_like(side)))
    };
    match likeness(&trial.from).cmp(&likeness(&trial.to)) {
        Ordering::Greater => Some("before"),
        Ordering::Less => Some("after"),
        Ordering::Equal => None,
    }
}

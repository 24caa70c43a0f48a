//! A build's pages: one for each round, with that round's log.

use std::io::{self, BufRead, BufReader, Write};

use buildmend_explain::Explainer;
use buildmend_model::{BuildRecord, Error, Outcome, Result, Round};
use minijinja::context;
use minijinja::value::Serde;

use super::trial::side_of;
use super::{Site, TrialContext, outcome};
use crate::log::{self, Excerpt, Landmarks, Lines};

pub(crate) struct RoundPage {
    pub(crate) html: String,
    /// How many pieces of the log it may ask for. None if it has no log.
    pub(crate) pieces: Option<u64>,
}

/// The number of the round to show first. A build that has none still has a page for round 1.
pub(crate) fn first_shown(build: &BuildRecord) -> usize {
    build.last_round().map_or(1, |(number, _)| number)
}

fn round(build: &BuildRecord, number: usize) -> Result<&Round> {
    number
        .checked_sub(1)
        .and_then(|index| build.all_rounds().nth(index))
        .ok_or_else(|| {
            Error::input(
                format!("build {} has no log of round {number}", build.short_id()),
                "its page lists its rounds",
            )
        })
}

impl Site<'_> {
    /// The number of the round that is under way, if this site can follow it.
    pub(crate) fn running_round(self, build: &BuildRecord) -> Option<usize> {
        let is_running = self.live
            && build.outcome == Outcome::Unfinished
            && self.store.growing_log(build).is_some();
        is_running.then(|| build.all_rounds().count() + 1)
    }

    /// Whether it is running, and its next round has no log yet.
    pub(crate) fn is_between_rounds(self, build: &BuildRecord) -> bool {
        self.running_round(build).is_some() && self.store.partial_log(build).is_none()
    }

    /// The number of the round that is under way, or that was cut off with a log.
    pub(crate) fn partial_round(self, build: &BuildRecord) -> Option<usize> {
        let cut_off = || {
            self.store
                .partial_log(build)
                .filter(|_| self.live)
                .map(|_| build.all_rounds().count() + 1)
        };
        self.running_round(build).or_else(cut_off)
    }

    pub(crate) fn round_page(
        self,
        build: &BuildRecord,
        number: usize,
        within: Option<TrialContext<'_>>,
    ) -> Result<RoundPage> {
        let (running, partial) = (self.running_round(build), self.partial_round(build));
        // Until a build ends, its next round counts as running, though none may come.
        let never_came = number == build.all_rounds().count() + 1 && partial.is_none();
        let number = if never_came {
            first_shown(build)
        } else {
            number
        };
        let round = match round(build, number) {
            Err(_) if number == 1 || partial == Some(number) => None,
            finished => Some(finished?),
        };
        // A log that was lost does not take the causes with it.
        let has_an_excerpt = round.is_some() || (partial == Some(number) && running.is_none());
        let excerpt = has_an_excerpt
            .then(|| self.excerpt(build, number, round))
            .transpose();
        let lost = excerpt.as_ref().err().map(ToString::to_string);
        let excerpt = excerpt.ok().flatten();
        let bisection = build.bisection.as_ref().map(|found| self.bisection(found));
        let page = context! {
            build => Serde(build),
            outcome => outcome::of(build),
            bisection => bisection.transpose()?,
            is_between_rounds => self.is_between_rounds(build),
            rounds => Serde(build.all_rounds().collect::<Vec<_>>()),
            number,
            running,
            partial,
            side => within.map(|within| self.builds_of(within.trial).map(|builds| side_of(build, within.trial, &builds))).transpose()?.flatten(),
            excerpt => Serde(&excerpt),
            lost,
            within => Serde(within),
        };
        Ok(RoundPage {
            html: self.render("build.html", page)?,
            pieces: excerpt.map(|excerpt| excerpt.pieces),
        })
    }

    pub(crate) fn write_raw(
        self,
        build: &BuildRecord,
        number: usize,
        out: &mut dyn Write,
    ) -> Result<()> {
        Ok(log::write_raw(self.log(build, number)?, out)?)
    }

    pub(crate) fn lines(self, build: &BuildRecord, number: usize) -> Result<Lines<impl BufRead>> {
        Ok(Lines::uncut(self.log(build, number)?))
    }

    fn log(self, build: &BuildRecord, number: usize) -> Result<Box<dyn BufRead>> {
        match self
            .store
            .partial_log(build)
            .filter(|_| self.partial_round(build) == Some(number))
        {
            Some(file) => Ok(Box::new(BufReader::new(file))),
            None if self.running_round(build) == Some(number) => Ok(Box::new(io::empty())),
            None => Ok(Box::new(self.store.reader(&round(build, number)?.log)?)),
        }
    }

    fn excerpt(self, build: &BuildRecord, number: usize, round: Option<&Round>) -> Result<Excerpt> {
        // A record keeps its causes, but not what was dismissed.
        let (explainer, log) = (Explainer::new(), self.log(build, number)?);
        let has_failed = round.is_some_and(|round| round.outcome == Outcome::Failed);
        let explanation = if has_failed {
            explainer.explain_failure(log)
        } else {
            explainer.explain(log)
        }?;
        let (phases, causes) = round
            .map(|round| (&round.phases[..], &round.causes[..]))
            .unwrap_or_default();
        Ok(Excerpt::of(
            Lines::new(self.log(build, number)?),
            &Landmarks {
                phases,
                causes,
                explanation: &explanation,
            },
        )?)
    }
}

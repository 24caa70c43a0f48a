//! A build's pages: one for each round, with that round's log.

use std::io::{BufRead, Write};

use buildmend_explain::Explainer;
use buildmend_model::{BuildRecord, Error, Outcome, Result, Round};
use minijinja::context;
use minijinja::value::Serde;

use super::{Site, TrialContext};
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
    number.checked_sub(1).and_then(|index| build.all_rounds().nth(index)).ok_or_else(|| {
        Error::input(format!("build {} has no log of round {number}", build.short_id()), "its page lists its rounds")
    })
}

impl Site<'_> {
    /// The number of the round that is under way, if this site can follow it.
    pub(crate) fn running_round(self, build: &BuildRecord) -> Option<usize> {
        let is_running = self.live && build.outcome == Outcome::Unfinished && self.store.growing_log(build).is_some();
        is_running.then(|| build.all_rounds().count() + 1)
    }

    pub(crate) fn round_page(
        self,
        build: &BuildRecord,
        number: usize,
        within: Option<TrialContext<'_>>,
    ) -> Result<RoundPage> {
        let running = self.running_round(build);
        let round = match round(build, number) {
            Err(_) if number == 1 || running == Some(number) => None,
            finished => Some(finished?),
        };
        // A log that was lost does not take the causes with it.
        let excerpt = round.map(|round| self.excerpt(round)).transpose();
        let lost = excerpt.as_ref().err().map(ToString::to_string);
        let excerpt = excerpt.ok().flatten();
        let page = context! {
            build => Serde(build),
            work => build.work_in_words(),
            why_stopped => build.why_stopped(),
            rounds => Serde(build.all_rounds().collect::<Vec<_>>()),
            number,
            running,
            excerpt => Serde(&excerpt),
            lost,
            within => Serde(within),
        };
        Ok(RoundPage { html: self.render("build.html", page)?, pieces: excerpt.map(|excerpt| excerpt.pieces) })
    }

    pub(crate) fn write_raw(self, build: &BuildRecord, number: usize, out: &mut dyn Write) -> Result<()> {
        Ok(log::write_raw(self.store.reader(&round(build, number)?.log)?, out)?)
    }

    pub(crate) fn lines(self, build: &BuildRecord, number: usize) -> Result<Lines<impl BufRead>> {
        Ok(Lines::new(self.store.reader(&round(build, number)?.log)?))
    }

    fn excerpt(self, round: &Round) -> Result<Excerpt> {
        // A record keeps its causes, but not what was dismissed.
        let (explainer, log) = (Explainer::new(), self.store.reader(&round.log)?);
        let explanation =
            if round.outcome == Outcome::Failed { explainer.explain_failure(log) } else { explainer.explain(log) }?;
        let landmarks = Landmarks { phases: &round.phases, causes: &round.causes, explanation: &explanation };
        Ok(Excerpt::of(self.store.reader(&round.log)?, &landmarks)?)
    }
}

//! Every page, from the store. The addresses are the same in a folder and on the server:
//!
//! | under an experiment | holds |
//! |---|---|
//! | `index.html`, `trials.js` | its page, and the rows that the filter works on |
//! | `trials/POSITION/index.html` | a trial |
//! | `trials/POSITION/ID-ROUND.html`, `.txt`, `-PIECE.js` | a round of one of its builds, and that round's log |
//!
//! A build by itself is a folder like a trial's.

mod bisection;
mod build;
mod experiment;
mod farm;
mod front;
mod outcome;
mod pasted;
mod round_file;
mod trial;

pub(crate) use build::first_shown;
use buildmend_model::{Result, Trial, Verdict};
use buildmend_store::Store;
pub(crate) use farm::Farm;
pub use farm::FarmSource;
use minijinja::{Value, context};
pub(crate) use pasted::Upload;
pub(crate) use round_file::{RoundFile, RoundPart};
pub(crate) use trial::TrialContext;

use crate::html;

#[derive(Clone, Copy)]
pub(crate) struct Site<'s> {
    pub(crate) store: &'s Store,
    /// Whether it is served, or written to a folder.
    pub(crate) live: bool,
    /// Whether the trials in which no build failed have pages.
    pub(crate) with_passes: bool,
    pub(crate) farm: Option<&'s Farm>,
}

impl Site<'_> {
    pub(crate) fn has_page(self, trial: &Trial) -> bool {
        let was_compared = |id: &String| {
            [&trial.from, &trial.to]
                .into_iter()
                .flatten()
                .any(|side| side == id)
        };
        let only_passed = trial.verdict == Verdict::SamePass
            && trial.repairs_in_words().is_none()
            && trial.attempts.iter().all(was_compared);
        !trial.attempts.is_empty() && (self.with_passes || !only_passed)
    }

    pub(crate) fn render(self, template: &str, context: Value) -> Result<String> {
        html::render(
            template,
            context! { live => self.live, has_farm => self.farm.is_some(), ..context },
        )
    }
}

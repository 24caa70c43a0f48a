//! A search as it went on a real project, to be run again in a test with no build and no registry.
//!
//! With `BUILDMEND_RECORD_SEARCH` set to a folder, each repair that passes leaves its recording there.

use buildmend_host::files;
use buildmend_model::{Fix, Result};
use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use crate::need::{Evidence, Need, Offer};
use crate::search::{Providers, Standing};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Recording {
    are_fallbacks: Vec<bool>,
    /// Each failed round with the fixes that it had. One that was traced afterwards is there twice.
    rounds: Vec<(Vec<Fix>, Standing)>,
    /// By provider and need.
    offers: Vec<(usize, Need, Vec<Offer>)>,
    refused: Vec<Offer>,
    passed_with: Vec<Fix>,
}

impl Recording {
    pub(crate) fn note_round(&mut self, fixes: &[Fix], standing: &Standing) {
        self.rounds.push((fixes.into(), standing.clone()));
    }

    pub(crate) fn keep(&mut self, name: &str, passed_with: &[Fix]) -> Result<()> {
        let folder = std::env::var("BUILDMEND_RECORD_SEARCH")
            .ok()
            .filter(|_| !self.rounds.is_empty());
        let Some(folder) = folder else { return Ok(()) };
        self.passed_with = passed_with.into();
        // Most of what was sought in vain is in no package.
        for fault in self
            .rounds
            .iter_mut()
            .flat_map(|(_, standing)| &mut standing.faults)
        {
            fault.needs.retain(|need| {
                (need.evidence == Evidence::Diagnosed && need.file().is_some())
                    || self.offers.iter().any(|(_, known, _)| known == need)
            });
        }
        Ok(files::write_json(
            &Utf8Path::new(&folder).join(format!("{name}.json")),
            self,
        )?)
    }
}

/// Providers whose answers are noted.
pub(crate) struct Recorded<'a>(
    pub(crate) &'a mut dyn Providers,
    pub(crate) &'a mut Recording,
);

impl Providers for Recorded<'_> {
    fn are_fallbacks(&self) -> Vec<bool> {
        self.0.are_fallbacks()
    }

    fn offers(&mut self, provider: usize, need: &Need) -> Result<Vec<Offer>> {
        let answer = (provider, need.clone(), self.0.offers(provider, need)?);
        self.1.are_fallbacks = self.0.are_fallbacks();
        if !answer.2.is_empty() && !self.1.offers.contains(&answer) {
            self.1.offers.push(answer.clone());
        }
        Ok(answer.2)
    }

    fn admit(&mut self, need: &Need, offer: &[Fix], all: &[Fix]) -> Result<bool> {
        let is_admitted = self.0.admit(need, offer, all)?;
        self.1.refused.retain(|refused| refused != offer);
        self.1.refused.extend((!is_admitted).then(|| offer.into()));
        Ok(is_admitted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::{Decision, Search};

    /// The recording, and the fixes of the round that failed.
    struct Played<'a>(&'a Recording, Vec<Fix>);

    impl Providers for Played<'_> {
        fn are_fallbacks(&self) -> Vec<bool> {
            self.0.are_fallbacks.clone()
        }

        fn offers(&mut self, provider: usize, need: &Need) -> Result<Vec<Offer>> {
            let answers = self
                .0
                .offers
                .iter()
                .filter(|(own, known, _)| (*own, known) == (provider, need));
            Ok(answers.flat_map(|(.., offers)| offers.clone()).collect())
        }

        fn admit(&mut self, _: &Need, offer: &[Fix], _: &[Fix]) -> Result<bool> {
            Ok(!covers(&self.1, offer)
                && (covers(&self.0.passed_with, offer)
                    || !self.0.refused.iter().any(|refused| refused == offer)))
        }
    }

    fn covers(all: &[Fix], some: &[Fix]) -> bool {
        some.iter().all(|fix| all.contains(fix))
    }

    /// A round with fixes that the real build never had is taken to go as the last one did that had only some of them.
    fn is_repaired(recording: &Recording) -> bool {
        let mut search = Search::default();
        for _ in 0..recording.rounds.len() {
            let fixes = search.fixes();
            let alike = recording
                .rounds
                .iter()
                .map(|(then, _)| then)
                .rfind(|then| covers(&fixes, then))
                .unwrap();
            let alike = recording
                .rounds
                .iter()
                .map(|(then, _)| then)
                .find(|then| **then == fixes)
                .unwrap_or(alike);
            let mut looks = recording
                .rounds
                .iter()
                .filter(|(then, _)| then == alike)
                .map(|(_, standing)| standing.clone());
            search.observe(looks.next().unwrap());
            let mut providers = Played(recording, fixes);
            while search.step(&mut providers).unwrap() == Decision::Trace {
                let Some(traced) = looks.next() else {
                    return false;
                };
                search.revise(traced);
            }
            if covers(&search.fixes(), &recording.passed_with) {
                return true;
            }
        }
        false
    }

    #[test]
    fn each_recorded_project_is_still_repaired_in_as_few_rounds() {
        let folder = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("recordings");
        let mut names = files::names_in(&folder);
        assert!(names.len() >= 15);
        names.retain(|name| !is_repaired(&files::read_json(&folder.join(name)).unwrap()));
        assert_eq!(names, [""; 0]);
    }
}

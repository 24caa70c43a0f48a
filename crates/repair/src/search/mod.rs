//! Picks the fixes of the next round. It does no I/O of its own.
//!
//! 1. An offer stays until the next offer for the same need replaces it, whatever the message says next.
//! 2. "Too old" or "too new" is a bound on the same need, so an offer for it replaces what met that need before.
//! 3. A round that gets less far than the best one is undone.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use buildmend_model::{Fix, PhaseKind, PhaseName, Result};
use serde::{Deserialize, Serialize};

use crate::need::{Bound, Evidence, Fault, Need, Offer, Thing, is_pkg_config};

/// With nothing new to go on. Past this, a fault is more likely misread than its fix is yet to be found.
const MOST_TRIES: usize = 8;
/// Most of what a build looks for in vain it can do without.
const MOST_TRACED_TRIES: usize = 3;

/// Where offers come from.
pub(crate) trait Providers {
    /// For each provider, whether it is asked only when the others have failed.
    fn are_fallbacks(&self) -> Vec<bool>;

    /// What the provider at that place has for `need`, the best first.
    fn offers(&mut self, provider: usize, need: &Need) -> Result<Vec<Offer>>;

    /// Whether `offer` changes anything, and `all`, which holds it, can be installed.
    fn admit(&mut self, need: &Need, offer: &[Fix], all: &[Fix]) -> Result<bool>;
}

/// A failed round.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standing {
    /// The last is the one that failed.
    pub(crate) phases: Vec<PhaseName>,
    pub(crate) faults: Vec<Fault>,
}

/// An offer that is in force.
#[derive(Debug, Clone)]
pub(crate) struct Choice {
    pub(crate) fault: String,
    pub(crate) need: Need,
    /// What its fault is chiefly about, where the offer is for the fault as a whole.
    pub(crate) subject: Need,
    pub(crate) offer: Offer,
    pub(crate) provider: usize,
    /// Whether its fault was gone in the very next round.
    pub(crate) has_helped: bool,
    /// Whether no round has had it yet.
    pub(crate) is_new: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Decision {
    Build,
    /// Repeat the best round with a trace, and say what that shows.
    Trace,
    Stop,
}

/// What has been done about one fault.
#[derive(Debug, Default)]
struct History {
    tried: Vec<Offer>,
    seen: Vec<Need>,
    /// The evidence of each try since the fault last showed a new need.
    tries: Vec<Evidence>,
    is_closed: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Search {
    /// The fixes that the build started with.
    inherited: Vec<Fix>,
    choices: Vec<Choice>,
    best: Standing,
    choices_of_best: Vec<Choice>,
    histories: HashMap<String, History>,
    /// The fixes of each round so far.
    rounds: Vec<Vec<Fix>>,
}

impl Search {
    pub(crate) fn starting_with(inherited: &[Fix]) -> Self {
        Self {
            inherited: inherited.into(),
            ..Self::default()
        }
    }

    pub(crate) fn fixes(&self) -> Vec<Fix> {
        self.fixes_with(&self.choices)
    }

    pub(crate) fn choices(&self) -> &[Choice] {
        &self.choices
    }

    pub(crate) fn faults(&self) -> &[Fault] {
        &self.best.faults
    }

    pub(crate) fn has_tried_anything(&self) -> bool {
        self.best.faults.iter().any(|fault| {
            self.histories
                .get(&fault.id)
                .is_some_and(|history| !history.tried.is_empty())
        })
    }

    /// Takes in the round that ran with the present fixes. False if that is undone.
    pub(crate) fn observe(&mut self, round: Standing) -> bool {
        self.rounds.push(self.fixes());
        let is_a_renewal =
            |choice: &&Choice| choice.is_new && matches!(choice.need.bound, Some(Bound::Newer(_)));
        let has_the_same_fault = self
            .best
            .faults
            .first()
            .is_some_and(|then| round.faults.iter().any(|now| now.id == then.id));
        // A newer library that changes nothing shows that age was not the trouble.
        let idle = self
            .choices
            .iter()
            .find(is_a_renewal)
            .filter(|_| has_the_same_fault)
            .map(|choice| choice.fault.clone());
        if idle.is_some() || self.is_behind(&round) {
            idle.and_then(|fault| self.histories.get_mut(&fault))
                .into_iter()
                .for_each(|history| history.is_closed = true);
            self.choices.clone_from(&self.choices_of_best);
            return false;
        }
        self.credit(&round.faults);
        self.choices_of_best.clone_from(&self.choices);
        self.revise(round);
        true
    }

    /// Takes in a closer look at the best round.
    pub(crate) fn revise(&mut self, round: Standing) {
        for fault in &round.faults {
            let history = self.histories.entry(fault.id.clone()).or_default();
            // One message may follow many probes. When one of them passes, the build gets as far as a new one.
            let last_sought = fault
                .needs
                .iter()
                .find(|need| need.evidence == Evidence::Traced);
            let mut telling = fault
                .needs
                .iter()
                .filter(|need| need.evidence == Evidence::Guessed)
                .chain(last_sought);
            if telling.any(|need| !history.seen.contains(need)) {
                history.tries.clear();
            }
            history.seen.extend(fault.needs.iter().cloned());
        }
        self.best = round;
    }

    pub(crate) fn observe_a_pass(&mut self) {
        self.credit(&[]);
    }

    fn credit(&mut self, left: &[Fault]) {
        for choice in self.choices.iter_mut().filter(|choice| choice.is_new) {
            (choice.has_helped, choice.is_new) =
                (left.iter().all(|fault| fault.id != choice.fault), false);
        }
    }

    fn is_behind(&self, round: &Standing) -> bool {
        let is_in_best = |fault: &Fault| self.best.faults.iter().any(|known| known.id == fault.id);
        let was_mended = |fault: &Fault| {
            self.choices_of_best
                .iter()
                .any(|choice| choice.fault == fault.id)
                && !is_in_best(fault)
        };
        let has_lost_its_fix = |fault: &Fault| {
            let mut its_own = self
                .choices_of_best
                .iter()
                .filter(|choice| choice.fault == fault.id);
            its_own.any(|then| !self.choices.iter().any(|now| now.offer == then.offer))
        };
        let passed = self
            .best
            .phases
            .split_last()
            .map_or(&[][..], |(_, passed)| passed);
        let fails_in_a_new_first_step = matches!(&round.phases[..], [only] if !self.best.phases.is_empty() && !self.best.phases.contains(only));
        let fails_sooner = fails_in_a_new_first_step
            || round
                .phases
                .last()
                .is_some_and(|failed| passed.contains(failed))
            || (round
                .phases
                .last()
                .is_some_and(|failed| failed.kind() == PhaseKind::Resolve)
                && !passed.is_empty());
        // With one thing supplied, a configure script may go on to insist on another.
        let names_a_new_lack = round.faults.first().is_some_and(|fault| {
            let names_a_file = fault
                .needs
                .iter()
                .any(|need| need.evidence == Evidence::Diagnosed && need.file().is_some());
            names_a_file && !self.histories.contains_key(&fault.id)
        });
        (fails_sooner && !names_a_new_lack)
            || round
                .faults
                .iter()
                .any(|fault| was_mended(fault) && has_lost_its_fix(fault))
    }

    pub(crate) fn step(&mut self, providers: &mut dyn Providers) -> Result<Decision> {
        let (lacks, others): (Vec<Fault>, Vec<Fault>) = self
            .best
            .faults
            .iter()
            .cloned()
            .partition(|fault| fault.is_a_lack);
        for group in [lacks, others] {
            let mut step = Decision::Stop;
            for fault in group {
                if fault.is_independent || step == Decision::Stop {
                    step = match (step, self.answer(&fault, providers)?) {
                        (Decision::Build, _) | (_, Decision::Build) => Decision::Build,
                        (Decision::Trace, _) | (_, Decision::Trace) => Decision::Trace,
                        _ => Decision::Stop,
                    };
                }
            }
            if step != Decision::Stop {
                return Ok(step);
            }
        }
        Ok(Decision::Stop)
    }

    /// Puts the next offer for one of the needs of `fault` in force.
    fn answer(&mut self, fault: &Fault, providers: &mut dyn Providers) -> Result<Decision> {
        // A package can be seen later to have gone unused. A pin or a flag that did not help goes now.
        let mut kept = self.choices.clone();
        kept.retain(|choice| {
            let cannot_be_traced = matches!(
                choice.need.thing,
                Thing::Workaround | Thing::OneJob | Thing::OlderDependencies(_)
            );
            let adds_a_flag = choice
                .offer
                .iter()
                .any(|fix| fix.adds_flags() || fix.changes_the_plan());
            let is_still_there = adds_a_flag
                && !choice.is_new
                && self
                    .best
                    .faults
                    .iter()
                    .any(|fault| fault.id == choice.fault);
            !(cannot_be_traced && (choice.fault == fault.id || is_still_there))
        });
        let history = self.histories.entry(fault.id.clone()).or_default();
        let (tries, is_closed) = (history.tries.clone(), history.is_closed);
        let traced_tries = tries
            .iter()
            .filter(|evidence| **evidence == Evidence::Traced)
            .count();
        for (lateness, need, provider) in in_order(&fault.needs, &providers.are_fallbacks()) {
            if fault.wants_a_trace && lateness > Lateness::Traced {
                break;
            }
            let is_due = match need.evidence {
                Evidence::Implied => kept.iter().any(|choice| choice.fault == fault.id),
                Evidence::Traced => traced_tries < MOST_TRACED_TRIES,
                _ => true,
            };
            if !is_due || is_closed || tries.len() >= MOST_TRIES {
                continue;
            }
            let in_force = kept
                .iter()
                .find(|choice| choice.fault == fault.id && choice.need.is_for_the_same_as(need));
            let first_guess = in_force
                .filter(|_| need.evidence == Evidence::Guessed && lateness == Lateness::Named);
            for offer in providers.offers(provider, need)? {
                if first_guess.is_some_and(|choice| choice.offer.first() != offer.first()) {
                    continue;
                }
                let choices = with_offer(kept.clone(), fault, need, provider, &offer);
                let is_tried = self
                    .histories
                    .get(&fault.id)
                    .is_some_and(|history| history.tried.contains(&offer));
                let all = self.fixes_with(&choices);
                // Many faults may have one offer, as each symbol that a link lacks has.
                let has_run = self.rounds.iter().any(|then| {
                    then.len() == all.len() && all.iter().all(|fix| then.contains(fix))
                });
                if !is_tried && !has_run && providers.admit(need, &offer, &all)? {
                    let history = self.histories.entry(fault.id.clone()).or_default();
                    history.tried.push(offer);
                    history.tries.push(need.evidence);
                    self.choices = choices;
                    return Ok(Decision::Build);
                }
            }
        }
        Ok(if fault.wants_a_trace {
            Decision::Trace
        } else {
            Decision::Stop
        })
    }

    fn fixes_with(&self, choices: &[Choice]) -> Vec<Fix> {
        Fix::merged(
            self.inherited
                .iter()
                .chain(choices.iter().flat_map(|choice| &choice.offer)),
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lateness {
    Implied,
    Named,
    Traced,
    /// Another package for a guess whose likeliest one did not help.
    SecondGuess,
    Fallback,
    Declared,
}

/// Each need with each provider: the surest evidence and the surest provider first.
fn in_order<'n>(needs: &'n [Need], are_fallbacks: &[bool]) -> Vec<(Lateness, &'n Need, usize)> {
    let mut pairs = Vec::new();
    for (place, need) in needs.iter().enumerate() {
        for (provider, &is_a_fallback) in are_fallbacks.iter().enumerate() {
            let lateness = match need.evidence {
                Evidence::Declared => Lateness::Declared,
                _ if is_a_fallback => Lateness::Fallback,
                Evidence::Implied => Lateness::Implied,
                Evidence::Diagnosed | Evidence::Guessed => Lateness::Named,
                Evidence::Traced => Lateness::Traced,
            };
            // What was looked for last matters more than who supplies it.
            let recency = if need.evidence == Evidence::Traced {
                place + 1
            } else {
                0
            };
            // A list that the log states is answered whole, before any one of its members.
            let is_whole = need.is_a_list() && need.evidence == Evidence::Diagnosed;
            pairs.push(((lateness, recency, !is_whole, provider, place), need));
            if need.evidence == Evidence::Guessed && !is_a_fallback {
                pairs.push(((Lateness::SecondGuess, 0, true, provider, place), need));
            }
        }
    }
    pairs.sort_by_key(|(order, _)| *order);
    pairs
        .into_iter()
        .map(|((lateness, .., provider, _), need)| (lateness, need, provider))
        .collect()
}

fn with_offer(
    mut choices: Vec<Choice>,
    fault: &Fault,
    need: &Need,
    provider: usize,
    offer: &Offer,
) -> Vec<Choice> {
    let is_replaced = |choice: &Choice| {
        let is_older = matches!(need.bound, Some(Bound::Newer(_))) && choice.need.bound.is_some();
        (choice.fault == fault.id || is_older) && choice.need.is_for_the_same_as(need)
    };
    choices.retain(|choice| !is_replaced(choice));
    if let Some(origin) = offer
        .iter()
        .find(|fix| fix.is_a_system_package())
        .map(Fix::origin)
        .filter(|_| need.bound.is_some())
    {
        for older in choices
            .iter_mut()
            .filter(|choice| choice.subject.is_for_the_same_as(need))
        {
            older.offer.retain(|fix| {
                !fix.is_a_system_package() || fix.origin() == origin || is_pkg_config(fix)
            });
        }
    }
    let named = fault
        .needs
        .iter()
        .find(|other| other.file().is_some())
        .filter(|_| need.thing == Thing::Workaround);
    choices.push(Choice {
        fault: fault.id.clone(),
        need: need.clone(),
        subject: named.unwrap_or(need).clone(),
        offer: offer.clone(),
        provider,
        has_helped: false,
        is_new: true,
    });
    choices
}

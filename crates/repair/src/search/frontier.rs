//! Every configuration so far, and what has been tried for each fault. The search may go back to any that is open.

use std::collections::HashMap;

use super::node::{Choice, Node, Trial};
use crate::configuration::Configuration;
use crate::fault::Fault;
use crate::need::{Evidence, Need, Offer, Thing};

/// With nothing new to go on. Past this, a fault is more likely misread than its fix is yet to be found.
const MOST_TRIES: usize = 8;
/// Most of what a build looks for in vain it can do without.
const MOST_TRACED_TRIES: usize = 3;
const MOST_SUSPECTS: usize = 1;

#[derive(Debug, Default)]
pub(super) struct Frontier {
    pub(super) nodes: Vec<Node>,
    /// The first node of the search that is going on. Those before it are of other setups, and have nothing left.
    pub(super) root: usize,
    histories: HashMap<String, History>,
}

/// What has been done about one fault.
#[derive(Debug, Default)]
struct History {
    tried: Vec<(Need, Offer)>,
    /// The evidence of each try since the fault last showed a new need.
    tries: Vec<Evidence>,
    seen: Vec<Thing>,
}

impl Frontier {
    pub(super) fn add(&mut self, node: Node) {
        let (place, parent) = (self.nodes.len(), node.trial.parent);
        self.nodes.push(node);
        match parent {
            Some(parent) => self.compare(place, parent),
            None => {
                self.root = place;
                self.histories.clear();
            }
        }
        self.note_new_needs(place);
    }

    /// Closes the nodes that the new one at `place` makes pointless, or that one itself.
    fn compare(&mut self, place: usize, parent: usize) {
        let (earlier, [node]) = self.nodes.split_at_mut(place) else {
            return;
        };
        let mut ancestor = Some(parent);
        while let Some(older) = ancestor.map(|place| &mut earlier[place]) {
            older.is_open &= !node.progress.has_outgrown(older.progress);
            ancestor = older.trial.parent;
        }
        let parent = &mut earlier[parent];
        let new: Vec<&Choice> = node
            .trial
            .choices
            .iter()
            .filter(|choice| choice.since == place)
            .collect();
        if node.progress >= parent.progress {
            let has_the_same_fault = parent
                .faults
                .first()
                .is_some_and(|fault| node.has(&fault.id));
            parent.is_open &= !has_the_same_fault && !node.is_surely_past(place);
            return;
        }
        // With one thing supplied, a configure script may go on to insist on another. Nothing else is pursued there.
        node.is_open = !new.iter().any(|choice| choice.adds_flags());
        for fault in &mut node.faults {
            fault.wants_a_trace = false;
            fault.needs.retain(|need| {
                need.is_sure() && !parent.has(&fault.id) && !self.histories.contains_key(&fault.id)
            });
        }
        if new.len() > 1 && !parent.tries_one_at_a_time {
            parent.tries_one_at_a_time = true;
            for choice in new {
                let history = self.histories.entry(choice.fault.clone()).or_default();
                history.tried.retain(|(_, offer)| *offer != choice.offer);
                history.tries.pop();
            }
        }
    }

    /// One message may follow many checks. When one of them passes, the build gets as far as a new one.
    pub(super) fn note_new_needs(&mut self, place: usize) {
        for fault in &self.nodes[place].faults {
            let history = self.histories.entry(fault.id.clone()).or_default();
            let last_sought = fault
                .needs
                .iter()
                .find(|need| need.evidence == Evidence::Traced);
            let guessed = fault
                .needs
                .iter()
                .filter(|need| need.evidence == Evidence::Guessed);
            if guessed
                .chain(last_sought)
                .any(|need| !history.seen.contains(&need.thing))
            {
                history.tries.clear();
            }
            history
                .seen
                .extend(fault.needs.iter().map(|need| need.thing.clone()));
        }
    }

    pub(super) fn note_tries(&mut self, trial: &Trial) {
        for choice in trial.untried() {
            let history = self.histories.entry(choice.fault.clone()).or_default();
            history
                .tried
                .push((choice.need.clone(), choice.offer.clone()));
            history.tries.push(choice.need.evidence);
        }
    }

    /// A probe runs every failed command, so a flag that it refutes is of no use for any of `faults`.
    pub(super) fn note_refuted(&mut self, trial: &Trial, faults: &[Fault]) {
        for choice in trial.untried().filter(|choice| choice.adds_flags()) {
            for fault in faults.iter().filter(|fault| fault.id != choice.fault) {
                let history = self.histories.entry(fault.id.clone()).or_default();
                history
                    .tried
                    .push((choice.need.clone(), choice.offer.clone()));
            }
        }
    }

    pub(super) fn may_try(&self, fault: &Fault, evidence: Evidence) -> bool {
        let tries = self
            .histories
            .get(&fault.id)
            .map_or(&[][..], |history| &history.tries);
        let most = match evidence {
            Evidence::Traced => MOST_TRACED_TRIES,
            Evidence::Suspected => MOST_SUSPECTS,
            _ => MOST_TRIES,
        };
        tries.len() < MOST_TRIES && tries.iter().filter(|each| **each == evidence).count() < most
    }

    pub(super) fn tried_for(&self, fault: &Fault) -> &[(Need, Offer)] {
        self.histories
            .get(&fault.id)
            .map_or(&[], |history| &history.tried)
    }

    pub(super) fn has_built(&self, configuration: &Configuration) -> bool {
        self.nodes
            .iter()
            .any(|node| node.trial.configuration() == *configuration)
    }

    /// The one of the project's first setup that got furthest, and of equals the latest.
    pub(super) fn best(&self) -> Option<usize> {
        let places = (0..self.nodes.len()).filter(|place| {
            self.nodes[*place].trial.start.setup == self.nodes[0].trial.start.setup
        });
        places.max_by_key(|place| self.nodes[*place].progress)
    }

    /// The same, unless that built nothing, and the project's own instructions did.
    pub(super) fn most_telling(&self) -> Option<usize> {
        let best = self.best()?;
        let is_instructed = |place: &usize| {
            let (node, setup) = (&self.nodes[*place], &self.nodes[*place].trial.start.setup);
            let has_failed_outright = node.observation.failed.shortfall.is_none();
            has_failed_outright
                && node.progress.built > 0
                && setup
                    .plan
                    .as_ref()
                    .is_some_and(|plan| plan.instructions.is_some())
        };
        let instructed = (0..self.nodes.len())
            .filter(is_instructed)
            .max_by_key(|place| self.nodes[*place].progress.built);
        Some(
            instructed
                .filter(|_| self.nodes[best].progress.built == 0)
                .unwrap_or(best),
        )
    }
}

/// Whether the trial's paths are worth tracing: to see what it seeks next, or which packages it does without.
pub(super) fn is_in_doubt(trial: &Trial) -> bool {
    let is_a_new_guess = |choice: &Choice| choice.need.evidence == Evidence::Traced;
    trial.choices.iter().any(Choice::may_be_spare) || trial.untried().any(is_a_new_guess)
}

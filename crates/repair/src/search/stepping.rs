//! What to do next.

use std::rc::Rc;

use buildmend_model::{Result, Stage};

use super::candidates::{Candidate, Picker};
use super::ending::Ending;
use super::frontier::is_in_doubt;
use super::node::Trial;
use super::state::Search;
use crate::configuration::Configuration;
use crate::lookups::{Lookups, World};

/// What a node's candidates are worth, if another node has got further.
const WORTH_OF_GOING_BACK: f64 = 0.3;

#[derive(Debug)]
pub enum Step {
    Build(Configuration),
    /// Run this again with its paths traced, and give them to [`Search::add_trace`]. The flag says that the workspace
    /// still holds its files.
    Trace(Configuration, bool),
    Stop(Box<Ending>),
}

impl Search {
    /// With no `rounds_left` it only says whether there was more to try.
    pub fn next(&mut self, world: Option<&dyn World>, rounds_left: bool) -> Result<Step> {
        let answers = Rc::clone(&self.answers);
        let lookups = Lookups {
            world,
            answers: &answers,
            limits_downloads: self.allowance.is_some(),
        };
        if self.is_over {
            return self.end(false, lookups).map(Step::Stop);
        }
        while let Some((place, candidate)) = self.most_promising(lookups)? {
            match candidate {
                _ if !rounds_left => return self.end(true, lookups).map(Step::Stop),
                Candidate::Trace(_) => {
                    let is_latest = std::mem::replace(&mut self.latest, place) == place;
                    return Ok(Step::Trace(
                        self.frontier.nodes[place].trial.configuration(),
                        is_latest,
                    ));
                }
                Candidate::Try(trial, _) => {
                    let Some(mut trial) = self.refine(trial, place, lookups)? else {
                        continue;
                    };
                    if !self.frontier.has_built(&trial.configuration()) {
                        self.look_ahead(&mut trial, place, lookups)?;
                        return Ok(self.build(trial));
                    }
                }
            }
        }
        if self.facts.user.runs_in_place {
            return self.end(false, lookups).map(Step::Stop);
        }
        if let Some(start) = self.another_setup(lookups)? {
            if !rounds_left {
                return self.end(true, lookups).map(Step::Stop);
            }
            return Ok(self.build(Trial {
                start,
                ..Trial::default()
            }));
        }
        // The last round of a record is what its log, its shell and its replay show, so that must be the best one.
        match self.frontier.most_telling() {
            Some(best)
                if rounds_left
                    && (best != self.latest || best + 1 != self.frontier.nodes.len()) =>
            {
                (self.latest, self.is_over) = (best, true);
                Ok(self.build(self.frontier.nodes[best].trial.clone()))
            }
            _ => self.end(false, lookups).map(Step::Stop),
        }
    }

    /// Whether the paths of the round that is to be built are worth tracing.
    pub fn wants_paths(&self) -> bool {
        !self.doubted.is_empty() || is_in_doubt(&self.trial)
    }

    fn build(&mut self, mut trial: Trial) -> Step {
        // Only a whole round shows what a choice is worth, whatever a probe made of it.
        for choice in trial
            .choices
            .iter_mut()
            .filter(|choice| choice.since == self.frontier.nodes.len())
        {
            choice.effect = None;
        }
        self.trial = trial;
        Step::Build(self.trial.configuration())
    }

    /// Of equals, that of the latest node.
    fn most_promising(&self, lookups: Lookups<'_>) -> Result<Option<(usize, Candidate)>> {
        let nodes = self
            .frontier
            .nodes
            .iter()
            .enumerate()
            .skip(self.frontier.root);
        let furthest = nodes.clone().map(|(_, node)| node.progress).max();
        let mut best: Option<(f64, usize, Candidate)> = None;
        for (place, node) in nodes.filter(|(_, node)| node.is_open) {
            let picker = Picker {
                search: self,
                lookups,
                node,
                place,
            };
            let Some(candidate) = picker.candidate()? else {
                continue;
            };
            let (Candidate::Try(_, mut rank) | Candidate::Trace(mut rank)) = candidate;
            // A fix that has `configure` made again adds a step before it, which may lack something of its own.
            let is_preparing = node.observation.failed_in(Stage::Autoreconf);
            if Some(node.progress) < furthest && !is_preparing {
                rank *= WORTH_OF_GOING_BACK;
            }
            if best.as_ref().is_none_or(|(best, ..)| rank >= *best) {
                best = Some((rank, place, candidate));
            }
        }
        Ok(best.map(|(_, place, candidate)| (place, candidate)))
    }
}

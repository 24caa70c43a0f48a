//! Tries a candidate on the failed commands alone, in seconds, and learns what the next round would fail on.

use std::rc::Rc;

use buildmend_facts::{Command, Observation, Symptom};
use buildmend_model::text::{counted, sanitize};
use buildmend_model::{Action, Fix, FlagVariable, Result};

use super::candidates::{Candidate, Picker, is_decided_by_a_probe};
use super::node::{Choice, Effect, Node, Trial};
use super::state::{Search, try_of};
use crate::lookups::Lookups;

const MOST_PROBES: usize = 16;

impl Search {
    /// `trial` with what the probes show that it needs besides. None if they show that it is of no use.
    pub(super) fn refine(
        &mut self,
        mut trial: Trial,
        place: usize,
        lookups: Lookups<'_>,
    ) -> Result<Option<Trial>> {
        let round = self.frontier.nodes[place].clone();
        // The last trial that a probe has borne out.
        let mut furthest: Option<Node> = None;
        for _ in 0..MOST_PROBES {
            self.frontier.note_tries(&trial);
            trial.untried().for_each(Choice::say_why);
            self.spend(
                trial
                    .untried()
                    .map(|choice| choice.quote.download)
                    .max()
                    .unwrap_or(0),
            );
            let node = furthest.as_ref().unwrap_or(&round);
            let Some(probed) = self.probe(&trial, node, place, lookups)? else {
                return Ok(Some(trial));
            };
            let new = probed
                .trial
                .choices
                .iter()
                .skip(trial.choices.len() - trial.untried().count());
            let stayed: Vec<&Choice> = new
                .filter(|choice| choice.effect == Some(Effect::FaultStayed))
                .collect();
            if probed.progress > node.progress {
                self.recording
                    .tries
                    .extend(stayed.iter().filter_map(|choice| try_of(choice, false)));
                furthest = Some(probed);
            } else if trial.untried().all(|choice| is_refuted(choice, &probed)) {
                tracing::info!("that got no further on the failed command, and is given no round");
                self.frontier.note_refuted(&trial, &probed.faults);
                self.recording
                    .tries
                    .extend(trial.untried().filter_map(|choice| try_of(choice, false)));
            } else {
                return Ok(Some(trial));
            }
            let Some(node) = furthest.as_ref().filter(|_| !round.tries_one_at_a_time) else {
                break;
            };
            let picker = Picker {
                search: self,
                lookups,
                node,
                place,
            };
            match picker.candidate()? {
                Some(Candidate::Try(next, _)) if may_follow_a_probe(&next, &round) => trial = next,
                _ => break,
            }
        }
        match furthest {
            Some(node) => self.without_spare_flags(&node, place, lookups).map(Some),
            None => Ok(None),
        }
    }

    /// How the commands that fail at `node` go with `trial`. None if they cannot tell.
    pub(super) fn probe(
        &mut self,
        trial: &Trial,
        node: &Node,
        place: usize,
        lookups: Lookups<'_>,
    ) -> Result<Option<Node>> {
        if place != self.latest || !trial.untried().all(can_be_probed) {
            return Ok(None);
        }
        let commands = commands_of(node);
        let Some(probed) = lookups.probe(&trial.configuration().fixes, &commands)? else {
            return Ok(None);
        };
        self.recording
            .probes
            .push(probed.seconds / node.observation.seconds.max(0.1));
        let still_failing = distinct(probed.output.symptoms.iter()).len();
        let observation = Observation {
            output: probed.output,
            built: node.observation.built + commands.len().saturating_sub(still_failing) as u64,
            ..(*node.observation).clone()
        };
        let result = match observation.output.symptoms.first() {
            Some(first) => format!(
                "{still_failing} failed, with: {}",
                sanitize(&first.cause.text)
            ),
            None => "all passed".into(),
        };
        tracing::info!(
            "tried on {} alone: {result}",
            counted(commands.len() as u64, "command")
        );
        let mut probed = Node::new(
            trial.clone(),
            Some(node),
            Rc::clone(&node.facts),
            Rc::new(observation),
            lookups,
        )?;
        probed
            .faults
            .iter_mut()
            .for_each(|fault| fault.wants_a_trace = false);
        Ok(Some(probed))
    }

    /// One forced header may bring another along. A flag goes if all the commands pass without it.
    fn without_spare_flags(
        &self,
        probed: &Node,
        place: usize,
        lookups: Lookups<'_>,
    ) -> Result<Trial> {
        let (mut trial, next) = (probed.successor(place), self.frontier.nodes.len());
        let is_a_new_flag = |choice: &Choice| choice.since == next && choice.adds_flags();
        if probed.faults.is_empty()
            && trial
                .choices
                .iter()
                .filter(|choice| is_a_new_flag(choice))
                .count()
                > 1
        {
            let all = commands_of(&self.frontier.nodes[place]);
            for position in (0..trial.choices.len()).rev() {
                let mut fewer = trial.clone();
                let choice = fewer.choices.remove(position);
                let passes = |commands: &[Command]| -> Result<bool> {
                    let probed = lookups.probe(&fewer.configuration().fixes, commands)?;
                    Ok(probed.is_some_and(|probed| probed.output.symptoms.is_empty()))
                };
                if is_a_new_flag(&choice) && passes(choice.command.as_slice())? && passes(&all)? {
                    trial = fewer;
                }
            }
        }
        Ok(trial)
    }
}

/// For a choice with which a probe got no further.
fn is_refuted(choice: &Choice, probed: &Node) -> bool {
    is_decided_by_a_probe(&choice.need) && (choice.adds_flags() || probed.has(&choice.fault))
}

fn commands_of(node: &Node) -> Vec<Command> {
    distinct(node.faults.iter().map(|fault| &fault.symptom))
}

fn distinct<'s>(symptoms: impl Iterator<Item = &'s Symptom>) -> Vec<Command> {
    let mut all: Vec<Command> = symptoms
        .filter_map(|symptom| symptom.command.clone())
        .collect();
    all.sort_by(|one, other| one.output.cmp(&other.output));
    all.dedup();
    all
}

/// A link cannot show what a flag would do to its objects, and no command what a variable would do to the build.
fn can_be_probed(choice: &Choice) -> bool {
    let Some(command) = &choice.command else {
        return false;
    };
    choice.offer.iter().all(|fix| match &fix.action {
        Action::AddFlags { variable, .. } => {
            command.compiles || matches!(variable, FlagVariable::LdFlags | FlagVariable::Libs)
        }
        _ => fix.is_a_system_package() || fix.is_search_path(),
    })
}

/// With a new package, the build may run another command than the probe did. Only a package for a file that is plainly
/// missing is then taken on the probe's word.
fn may_follow_a_probe(next: &Trial, round: &Node) -> bool {
    let is_new_package = |choice: &Choice| {
        choice.effect.is_some()
            && choice
                .offer
                .iter()
                .any(|fix| fix.is_a_system_package() && !round.fixes.contains(fix))
    };
    // A Makefile may ask `pkg-config`, or a library's own script, for its flags.
    let is_configured = !round.observation.passed.is_empty()
        || round.observation.output.log.contains("-config")
        || round
            .faults
            .iter()
            .any(|fault| fault.symptom.command.is_none());
    let is_plain = |choice: &Choice| {
        choice.need.is_sure() && choice.offer.iter().all(Fix::is_a_system_package)
    };
    !is_configured || !next.choices.iter().any(is_new_package) || next.untried().all(is_plain)
}

//! All that one build's search knows, and how it takes a round in.

use std::cell::RefCell;
use std::rc::Rc;

use buildmend_facts::{Observation, ProjectFacts};
use buildmend_model::text::sanitize;
use buildmend_model::{Fix, Result, Whose};
use buildmend_provision::SystemFile;
use camino::Utf8PathBuf;

use super::frontier::Frontier;
use super::node::{Choice, Effect, Node, Trial};
use crate::configuration::{Configuration, Setup};
use crate::lookups::{Answers, Lookups, World};
use crate::recording::{RecordedRound, Recording, Try};
use crate::workarounds::{Rule, Withheld};
use crate::{memory, up_front};

/// Each method's `world` is None while a recording is played.
pub struct Search {
    /// Those of the setup that is being built.
    pub(super) facts: Rc<ProjectFacts>,
    pub(super) frontier: Frontier,
    /// What is being built.
    pub(super) trial: Trial,
    /// The node whose files the workspace holds.
    pub(super) latest: usize,
    /// Whether the search has ended, and its best round is being run once more.
    pub(super) is_over: bool,
    /// Those of the first round's fixes that no round of this build has asked for.
    pub(super) doubted: Vec<Fix>,
    /// What to start again with, if the first round's fixes were remembered ones and lead nowhere.
    pub(super) fresh_start: Option<Vec<Fix>>,
    pub(super) tried_setups: Vec<Setup>,
    pub(super) surveys: usize,
    /// Bytes that may still be downloaded.
    pub(super) allowance: Option<u64>,
    /// What could not be tried, and why.
    pub(super) notes: RefCell<Vec<String>>,
    /// The workarounds that only the user may allow, each with the node that it was for.
    pub(super) withheld: RefCell<Vec<(usize, Option<Choice>, Withheld)>>,
    pub(super) answers: Rc<RefCell<Answers>>,
    pub(super) recording: Recording,
}

impl Search {
    pub fn new(facts: Rc<ProjectFacts>, max_download: Option<u64>) -> Self {
        Self {
            recording: Recording {
                facts: Rc::clone(&facts),
                rounds: Vec::new(),
                ending: None,
                answers: Answers::new(),
                tries: Vec::new(),
                probes: Vec::new(),
            },
            facts,
            frontier: Frontier::default(),
            trial: Trial::default(),
            latest: 0,
            is_over: false,
            doubted: Vec::new(),
            fresh_start: None,
            tried_setups: Vec::new(),
            surveys: 0,
            allowance: max_download,
            notes: RefCell::default(),
            withheld: RefCell::default(),
            answers: Rc::default(),
        }
    }

    /// One that has the answers of `recording`, and none of its rounds yet.
    pub fn playing(recording: &Recording) -> Self {
        let search = Self::new(Rc::clone(&recording.facts), None);
        search.answers.replace(recording.answers.clone());
        search
    }

    pub fn into_recording(self) -> Recording {
        Recording {
            answers: self.answers.take(),
            ..self.recording
        }
    }

    pub(super) fn lookups<'a>(&'a self, world: Option<&'a dyn World>) -> Lookups<'a> {
        Lookups {
            world,
            answers: &self.answers,
            limits_downloads: self.allowance.is_some(),
        }
    }

    /// The packages for what the project always requires, each with what it is for.
    pub fn declared_fixes(&self, world: Option<&dyn World>) -> Result<Vec<(Fix, SystemFile)>> {
        up_front::declared(&self.facts, self.lookups(world))
    }

    /// What turns on the features that were asked for, beside `in_force`.
    pub fn feature_fixes(&self, world: Option<&dyn World>, in_force: &[Fix]) -> Result<Vec<Fix>> {
        up_front::for_features(&self.facts, in_force, self.lookups(world))
    }

    /// Those of the `remembered` fixes that the project would be given now. `is_exact` says that they are of this very source.
    pub fn reusable(
        &self,
        world: Option<&dyn World>,
        remembered: Vec<Fix>,
        is_exact: bool,
    ) -> Result<Vec<Fix>> {
        let rule = Rule {
            facts: &self.facts,
            fixes: &[],
            lookups: self.lookups(world),
        };
        memory::reusable(remembered, is_exact, rule)
    }

    /// The first round has `fixes`, of which `doubted` may not be needed. `fresh_start` are those to fall back on.
    pub fn begin(&mut self, fixes: Vec<Fix>, doubted: Vec<Fix>, fresh_start: Option<Vec<Fix>>) {
        self.trial.start = Configuration {
            setup: Setup::default(),
            fixes,
        };
        self.doubted = doubted;
        self.fresh_start = fresh_start;
    }

    /// Says that the build has changed to the setup that was asked for.
    pub fn switch_to(&mut self, facts: Rc<ProjectFacts>) {
        self.facts = facts;
    }

    /// Says that the build has changed to another base, which has other files and packages.
    pub fn forget_answers(&mut self) {
        self.answers.borrow_mut().clear();
    }

    /// Counts what has been downloaded. Gives the bytes that are left.
    pub fn spend(&mut self, bytes: u64) -> Option<u64> {
        self.allowance = self.allowance.map(|left| left.saturating_sub(bytes));
        self.allowance
    }

    /// Takes in a failed round. False if it got less far than the one that it went on from.
    pub fn observe(
        &mut self,
        world: Option<&dyn World>,
        observation: Rc<Observation>,
    ) -> Result<bool> {
        self.record_round(Some(Rc::clone(&observation)));
        if self.is_over {
            return Ok(true);
        }
        let parent = self.trial.parent.map(|place| &self.frontier.nodes[place]);
        let node = Node::new(
            self.trial.clone(),
            parent,
            Rc::clone(&self.facts),
            observation,
            self.lookups(world),
        )?;
        let is_behind = parent.is_some_and(|parent| node.progress < parent.progress);
        self.latest = self.frontier.nodes.len();
        for choice in node
            .trial
            .choices
            .iter()
            .filter(|choice| choice.since == self.latest)
        {
            let helped = !is_behind && choice.effect != Some(Effect::FaultStayed);
            self.recording.tries.extend(try_of(choice, helped));
        }
        if let Some(fault) = node.faults.first() {
            // Only a remedy that works shows that time was at fault.
            let verb = if fault.attribution.whose == Whose::Time {
                "may be"
            } else {
                "is"
            };
            tracing::info!(
                "{}",
                sanitize(&format!("the fault {verb} {}", fault.attribution))
            );
        }
        if is_behind {
            tracing::info!(
                "that round got less far than the one before, so the search may go back"
            );
        }
        self.frontier.add(node);
        Ok(!is_behind)
    }

    /// Takes in the paths of the round that [`super::Step::Trace`] asked for.
    pub fn add_trace(
        &mut self,
        world: Option<&dyn World>,
        paths: Vec<(Utf8PathBuf, bool)>,
    ) -> Result<()> {
        let lookups = Lookups {
            world,
            answers: &self.answers,
            limits_downloads: self.allowance.is_some(),
        };
        let node = &mut self.frontier.nodes[self.latest];
        Rc::make_mut(&mut node.observation).output.paths = Some(paths);
        node.read_faults(lookups)?;
        let round = &mut self.recording.rounds[self.latest];
        round.observation = Some(Rc::clone(&node.observation));
        round.was_traced_again = true;
        self.frontier.note_new_needs(self.latest);
        Ok(())
    }

    /// Takes in a round that passed.
    pub fn observe_a_pass(&mut self) {
        self.record_round(None);
        for choice in self
            .trial
            .choices
            .iter_mut()
            .filter(|choice| choice.effect.is_none())
        {
            choice.effect = Some(Effect::Helped);
            self.recording.tries.extend(try_of(choice, true));
        }
    }

    fn record_round(&mut self, observation: Option<Rc<Observation>>) {
        let configuration = self.trial.configuration();
        let is_of_another_setup = configuration.setup != Setup::default();
        self.recording.rounds.push(RecordedRound {
            facts: is_of_another_setup.then(|| Rc::clone(&self.facts)),
            configuration,
            observation,
            was_traced_again: false,
        });
    }
}

/// None for a choice that was taken ahead: the fault that went was not its own.
pub(super) fn try_of(choice: &Choice, helped: bool) -> Option<Try> {
    if choice.is_ahead {
        return None;
    }
    Some(Try {
        kind: choice.kind,
        helped,
        bytes: choice.quote.added,
    })
}

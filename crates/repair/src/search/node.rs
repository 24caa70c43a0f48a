//! One configuration that has been built, and how it went.

use std::rc::Rc;

use buildmend_facts::{Command, Observation, ProjectFacts};
use buildmend_model::text::sanitize;
use buildmend_model::{Fix, Result};
use buildmend_provision::cuda::Part;

use crate::chances::{Kind, Odds};
use crate::configuration::Configuration;
use crate::context::Context;
use crate::detect::Supplied;
use crate::fault::{Fault, faults_of};
use crate::lookups::{Lookups, Quote};
use crate::need::{Evidence, Need, Offer, Source, Thing};
use crate::progress::{Progress, reach_of};

/// An offer that has been taken for a fault.
#[derive(Debug, Clone)]
pub(super) struct Choice {
    pub(super) fault: String,
    pub(super) command: Option<Command>,
    pub(super) need: Need,
    /// What its fault is chiefly about, where the offer is for the fault as a whole.
    pub(super) subject: Need,
    pub(super) offer: Offer,
    pub(super) provider: &'static str,
    pub(super) kind: Kind,
    pub(super) odds: Odds,
    pub(super) quote: Quote,
    /// Whether it was taken ahead of any round that failed for want of it.
    pub(super) is_ahead: bool,
    /// The place of the first node that has it.
    pub(super) since: usize,
    /// None until a round or a probe has had it.
    pub(super) effect: Option<Effect>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// Progress rose.
    Helped,
    /// Its fault is gone, and nothing shows that the build got further.
    FaultWent,
    FaultStayed,
}

impl Choice {
    pub(super) fn say_why(&self) {
        let Self {
            need,
            provider,
            odds,
            ..
        } = self;
        let offer: Vec<String> = self.offer.iter().map(ToString::to_string).collect();
        let why = format!(
            "it needs {need}, {}; {provider} offers {}",
            need.evidence.in_words(),
            offer.join(", ")
        );
        tracing::info!(
            "{} (chance {:.0}%, cost {:.1} rounds)",
            sanitize(&why),
            odds.chance * 100.0,
            odds.cost
        );
    }

    pub(super) fn adds_flags(&self) -> bool {
        self.offer.iter().any(Fix::adds_flags)
    }

    pub(super) fn stands_in_for_a_download(&self) -> bool {
        matches!(self.need.thing, Thing::Substitute(_))
            && self.offer.iter().any(Fix::is_a_system_package)
    }

    /// Whether a build that passes with it may have done without.
    pub(super) fn may_be_spare(&self) -> bool {
        if self.is_ahead {
            return self.need.evidence != Evidence::LookedUp;
        }
        self.need.is_a_list() || self.effect.is_some_and(|effect| effect != Effect::Helped)
    }

    /// A package that was not enough may still be needed, and a trace will tell. A flag or an older release goes at once.
    fn is_idle(&self) -> bool {
        let holds_jobs = self.offer.iter().any(|fix| fix.as_jobs().is_some());
        let is_undone_at_once = self.need.is_a_remedy() || self.kind.source == Source::Releases;
        self.effect == Some(Effect::FaultStayed) && is_undone_at_once && !holds_jobs
    }

    /// Whether it may be another thing than the build meant: a file of that name in a folder that the build does not
    /// search, or a second copy of a library.
    fn may_be_a_namesake(&self) -> bool {
        let is_out_of_the_way = self.kind.source == Source::Packages
            && self.offer.iter().any(|fix| fix.sets("CPATH"))
            && !self.stands_in_for_a_download()
            && self.need.file().and_then(Part::supplying).is_none();
        is_out_of_the_way || self.need.evidence == Evidence::Suspected
    }
}

/// A configuration that is yet to be built.
#[derive(Debug, Clone, Default)]
pub(super) struct Trial {
    /// None where a search starts afresh.
    pub(super) parent: Option<usize>,
    /// What that search started from.
    pub(super) start: Configuration,
    pub(super) choices: Vec<Choice>,
}

impl Trial {
    pub(super) fn configuration(&self) -> Configuration {
        let chosen = self.choices.iter().flat_map(|choice| &choice.offer);
        let fixes = Fix::merged(self.start.fixes.iter().chain(chosen));
        Configuration {
            setup: self.start.setup.with(&fixes),
            fixes,
        }
    }

    pub(super) fn untried(&self) -> impl Iterator<Item = &Choice> {
        self.choices.iter().filter(|choice| choice.effect.is_none())
    }
}

#[derive(Debug, Clone)]
pub(super) struct Node {
    pub(super) trial: Trial,
    pub(super) fixes: Vec<Fix>,
    pub(super) facts: Rc<ProjectFacts>,
    pub(super) observation: Rc<Observation>,
    pub(super) faults: Vec<Fault>,
    pub(super) progress: Progress,
    reach: u64,
    /// Whether it may still have a candidate worth trying.
    pub(super) is_open: bool,
    /// Several choices together have set it back, and one of them may still be right.
    pub(super) tries_one_at_a_time: bool,
}

impl Node {
    /// Measures how `trial` went against `parent`, and notes the effect of each of its untried choices.
    pub(super) fn new(
        trial: Trial,
        parent: Option<&Node>,
        facts: Rc<ProjectFacts>,
        observation: Rc<Observation>,
        lookups: Lookups<'_>,
    ) -> Result<Self> {
        let mut node = Self {
            fixes: trial.configuration().fixes,
            faults: Vec::new(),
            progress: Progress::of(&observation, 0),
            // A configure step that goes on from its cache repeats no check.
            reach: if facts.user.runs_in_place {
                0
            } else {
                reach_of(&observation)
            },
            is_open: true,
            tries_one_at_a_time: false,
            trial,
            facts,
            observation,
        };
        node.read_faults(lookups)?;
        if let Some(parent) = parent {
            node.progress.cleared = parent.progress.cleared + node.ground_gained(parent);
            node.note_effects(parent);
        }
        Ok(node)
    }

    pub(super) fn read_faults(&mut self, lookups: Lookups<'_>) -> Result<()> {
        let latest_first = self.trial.choices.iter().rev();
        let supplied: Vec<Supplied<'_>> = latest_first
            .map(|choice| Supplied {
                fault: &choice.fault,
                need: &choice.subject,
                offer: &choice.offer,
            })
            .collect();
        self.faults = faults_of(
            &self.facts,
            &self.observation,
            &self.fixes,
            &supplied,
            lookups,
        )?;
        Ok(())
    }

    pub(super) fn context<'c>(&'c self, fault: &'c Fault, lookups: Lookups<'c>) -> Context<'c> {
        Context {
            facts: &self.facts,
            observation: &self.observation,
            fixes: &self.fixes,
            symptom: &fault.symptom,
            lookups,
        }
    }

    pub(super) fn has(&self, fault: &str) -> bool {
        self.faults.iter().any(|own| own.id == fault)
    }

    /// What the next trial goes on from, if this node is at `place`.
    pub(super) fn successor(&self, place: usize) -> Trial {
        let mut trial = Trial {
            parent: Some(place),
            ..self.trial.clone()
        };
        trial.choices.retain(|choice| !choice.is_idle());
        trial
    }

    /// Whether its first fault is one that no other choice for the same need could have spared it.
    pub(super) fn is_surely_past(&self, place: usize) -> bool {
        let new = self
            .trial
            .choices
            .iter()
            .filter(|choice| choice.since == place);
        let mut helpful = new.filter(|choice| choice.effect == Some(Effect::Helped));
        helpful.any(|choice| choice.need.is_sure() && !choice.may_be_a_namesake())
    }

    /// 1 if it is seen to be past a fault of `parent`, and -1 if it has lost something that that had.
    fn ground_gained(&self, parent: &Node) -> i32 {
        let has_come_back = |earlier: &Choice| {
            let is_in_force = self
                .trial
                .choices
                .iter()
                .any(|choice| choice.offer == earlier.offer);
            !is_in_force && self.has(&earlier.fault) && !parent.has(&earlier.fault)
        };
        let lacks_more = self
            .faults
            .first()
            .is_some_and(|fault| fault.is_a_lack && !parent.has(&fault.id));
        // A flag for the wrong dialect takes one error away, and brings many.
        let is_flooded = self.trial.untried().any(Choice::adds_flags)
            && self.faults.len() > 2 * parent.faults.len() + 2;
        let is_misled = self
            .trial
            .untried()
            .any(|choice| choice.may_be_a_namesake() && !(lacks_more && choice.need.is_sure()));
        if self.reach < parent.reach
            || parent.trial.choices.iter().any(has_come_back)
            || is_flooded
            || is_misled
        {
            return -1;
        }
        // After a guess, another message alone shows nothing.
        let is_seen_to_go_on = self.reach > parent.reach || lacks_more;
        let is_past = |choice: &Choice| {
            parent.has(&choice.fault)
                && !self.has(&choice.fault)
                && (choice.need.is_sure() || choice.adds_flags() || is_seen_to_go_on)
        };
        i32::from(self.trial.untried().any(is_past))
    }

    fn note_effects(&mut self, parent: &Node) {
        let is_further = self.progress > parent.progress;
        // A flag may mend a fault in some files, and leave it in others.
        let has_built_more =
            self.progress.has_outgrown(parent.progress) && self.trial.untried().count() == 1;
        for choice in self
            .trial
            .choices
            .iter_mut()
            .filter(|choice| choice.effect.is_none())
        {
            let is_gone = self.faults.iter().all(|fault| fault.id != choice.fault);
            choice.effect = Some(match (is_gone, is_further) {
                _ if has_built_more => Effect::Helped,
                (false, _) => Effect::FaultStayed,
                (true, true) if !(choice.is_ahead && choice.need.is_a_list()) => Effect::Helped,
                (true, _) => Effect::FaultWent,
            });
        }
    }
}

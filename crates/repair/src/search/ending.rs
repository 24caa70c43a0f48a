//! What a search has to say when its build has passed, or has failed for good.

use buildmend_model::{Action, Attribution, Category, Fix, Result, Stop, Whose};

use super::node::{Choice, Effect};
use super::state::Search;
use super::too_new::WayOut;
use crate::attribution::to_its_author;
use crate::context::{fault_id, is_of_a_dependency};
use crate::lookups::Lookups;
use crate::memory;
use crate::need::Evidence;
use crate::provide::came_with_torch;
use crate::time::Overtaken;
use crate::workarounds::Withheld;

/// Each is a compile or a link.
const MOST_WITHHELD: usize = 6;

#[derive(Debug)]
pub struct Ending {
    pub stop: Stop,
    pub attribution: Attribution,
    /// The fixes in force that each raised progress.
    pub helped: Vec<Fix>,
    /// What the last round says that it lacks.
    pub needed: Vec<String>,
    /// What could not be tried, and why.
    pub notes: Vec<String>,
    /// A workaround for the last round that only the user may allow.
    pub withheld: Option<Withheld>,
    /// Where something is too new.
    pub ways_out: Vec<WayOut>,
}

/// What a pass may be able to do without.
#[derive(Debug, Default)]
pub struct Doubts {
    /// Each goes if the trace shows that none of its packages was used.
    pub unless_used: Vec<Vec<Fix>>,
    /// These stay, whatever the trace shows. Being in a folder's listing may be their use.
    pub sure: Vec<Fix>,
    /// Each goes if a package that was chosen later brings it along.
    pub unless_brought: Vec<Fix>,
    /// Guesses that got it no further. A build may run a tool only because that is there, so it takes a round to tell.
    pub unless_missed: Vec<Vec<Fix>>,
}

impl Search {
    pub(super) fn end(
        &mut self,
        had_more_to_try: bool,
        lookups: Lookups<'_>,
    ) -> Result<Box<Ending>> {
        let last = if self.is_over {
            self.latest
        } else {
            self.frontier.nodes.len() - 1
        };
        let (attribution, withheld) = self.verdict_on(last, lookups)?;
        let node = &self.frontier.nodes[last];
        let mut notes = self.notes.take();
        let first = node.faults.first();
        if let Some(own_file) = first.and_then(|fault| fault.symptom.own_file.as_ref()) {
            notes.push(format!(
                "{own_file}, so no package was put in its place: check the paths that its build files give, or name a package with --add-package"
            ));
        }
        let has_tried = |choice: &Choice| node.has(&choice.fault);
        let stop = match attribution.whose {
            _ if had_more_to_try => Stop::MaxRounds,
            _ if first.is_some_and(|fault| fault.symptom.cause.category == Category::NoGpu) => {
                Stop::NoGpu
            }
            Whose::Project => Stop::OwnCode,
            Whose::Time => Stop::TooNew,
            _ if self
                .frontier
                .nodes
                .iter()
                .flat_map(|node| &node.trial.choices)
                .any(has_tried) =>
            {
                Stop::NoProgress
            }
            _ => Stop::NoFixKnown,
        };
        let ways_out = match first {
            Some(fault) if stop == Stop::TooNew => Self::ways_out(node, fault, lookups)?,
            _ => Vec::new(),
        };
        self.recording.ending = Some((stop, attribution.clone()));
        let helpful = node
            .trial
            .choices
            .iter()
            .filter(|choice| choice.effect == Some(Effect::Helped));
        Ok(Box::new(Ending {
            stop,
            attribution,
            helped: Fix::merged(helpful.flat_map(|choice| &choice.offer)),
            needed: self.needed_by(last),
            notes,
            withheld,
            ways_out,
        }))
    }

    /// Whose fault it is that the node at `place` has no candidate left.
    pub(super) fn verdict_on(
        &mut self,
        place: usize,
        lookups: Lookups<'_>,
    ) -> Result<(Attribution, Option<Withheld>)> {
        let withheld = self.workaround_that_would_help(place, lookups)?;
        let node = &self.frontier.nodes[place];
        // A flag that only the user may allow would mend it with what is there.
        if let Some(fault) = node.faults.first().filter(|fault| {
            withheld.is_none() || fault.overtaken.as_ref().is_some_and(Overtaken::is_sure)
        }) && let Some(attribution) = self.what_is_too_new(node, fault, lookups)?
        {
            return Ok((attribution, withheld));
        }
        let attribution = match (node.faults.first(), &withheld) {
            (Some(fault), _) if fault.attribution.whose == Whose::Sandbox => {
                fault.attribution.clone()
            }
            (_, Some(withheld)) if self.needed_by(place).is_empty() => {
                Attribution::new(Whose::Project, &withheld.reason)
            }
            // Nothing that time might have done has been borne out.
            (Some(fault), _) if fault.attribution.whose == Whose::Time => {
                to_its_author(&fault.symptom)
            }
            (Some(fault), _)
                if fault.attribution.whose == Whose::Unknown
                    && fault.symptom.dependency.is_some() =>
            {
                to_its_author(&fault.symptom)
            }
            (Some(fault), _) => fault.attribution.clone(),
            (None, _) => Attribution::new(Whose::Unknown, "the log does not say"),
        };
        let mut choices = node.trial.choices.iter();
        if attribution.whose == Whose::Project
            && withheld.is_none()
            && let Some(choice) = choices.find(|choice| choice.stands_in_for_a_download())
        {
            let doubt = format!(
                "it was written for {}, and the packages in its place may be of another release",
                choice.need
            );
            return Ok((Attribution::new(Whose::Unknown, &doubt), None));
        }
        Ok((attribution, withheld))
    }

    /// One that a probe has refuted is not worth the user's while.
    fn workaround_that_would_help(
        &mut self,
        place: usize,
        lookups: Lookups<'_>,
    ) -> Result<Option<Withheld>> {
        let mut all = self.withheld.borrow().clone();
        all.retain(|(own, ..)| *own == place);
        let node = self.frontier.nodes[place].clone();
        let mut refuted: Vec<Vec<Fix>> = Vec::new();
        for (_, choice, withheld) in all {
            let Some(choice) = choice else {
                return Ok(Some(withheld));
            };
            if refuted.contains(&choice.offer) || refuted.len() == MOST_WITHHELD {
                continue;
            }
            refuted.push(choice.offer.clone());
            let mut trial = node.successor(place);
            trial.choices.push(choice);
            if self
                .probe(&trial, &node, place, lookups)?
                .is_none_or(|probed| probed.progress > node.progress)
            {
                return Ok(Some(withheld));
            }
        }
        Ok(None)
    }

    fn needed_by(&self, place: usize) -> Vec<String> {
        let needs = self.frontier.nodes[place]
            .faults
            .iter()
            .filter(|fault| !fault.overtaken.as_ref().is_some_and(Overtaken::is_sure))
            .flat_map(|fault| &fault.needs);
        let named = needs.filter(|need| {
            need.evidence == Evidence::Named && !need.is_a_remedy() && !need.is_of_time()
        });
        let mut needed: Vec<String> = named.map(ToString::to_string).collect();
        needed.dedup();
        needed
    }

    /// After a pass.
    pub fn doubts(&self) -> Doubts {
        let mut doubts = Doubts::default();
        let each_alone = |fixes: &[Fix]| Vec::from_iter(fixes.iter().map(|fix| vec![fix.clone()]));
        doubts.unless_used = each_alone(&self.doubted);
        let last = self.trial.choices.last().map(|choice| choice.since);
        for choice in &self.trial.choices {
            if !choice.may_be_spare() {
                doubts.sure.extend(choice.offer.clone());
            } else if choice.need.is_a_list() {
                doubts.unless_used.extend(each_alone(&choice.offer));
            } else {
                doubts.unless_used.push(choice.offer.clone());
            }
            if Some(choice.since) < last && !choice.need.is_a_list() {
                doubts.unless_brought.extend(
                    choice
                        .offer
                        .iter()
                        .filter(|fix| fix.is_a_system_package())
                        .cloned(),
                );
            }
            // A tool that it merely ran may print something, and so change the last words of a failure.
            let has_only_changed_the_words = choice.effect == Some(Effect::FaultWent)
                && choice.need.evidence == Evidence::Traced;
            let has_changed_nothing =
                choice.effect == Some(Effect::FaultStayed) && !choice.need.is_sure();
            if (has_changed_nothing || has_only_changed_the_words)
                && !choice.offer.iter().any(Fix::changes_the_setup)
            {
                doubts.unless_missed.push(choice.offer.clone());
            }
        }
        doubts
    }

    /// What mended each fault, by the key under which the next project will look for it. `verified` are the fixes with
    /// which the build passed.
    pub fn lessons(&self, verified: &[Fix]) -> Vec<(String, Vec<Fix>)> {
        let (choices, mut lessons) = (&self.trial.choices, Vec::new());
        for (place, choice) in choices.iter().enumerate() {
            let cause = &choice.need.cause;
            if choices[..place]
                .iter()
                .any(|earlier| fault_id(&earlier.need.cause) == fault_id(cause))
            {
                continue;
            }
            // What one dependency went on to ask for, it will ask of every project. A project's own next fault is its own.
            let belongs = |later: &&Choice| {
                let is_of_its_owner =
                    is_of_a_dependency(cause) && later.need.cause.owner == cause.owner;
                // What suits this project's age, source or Python may not suit the next one's.
                let is_for_any_project = !later.need.is_of_time()
                    && !Fix::variables(&later.offer)
                        .values()
                        .any(|value| came_with_torch(value))
                    && !later.offer.iter().any(is_of_this_project_alone);
                !later.is_ahead
                    && is_for_any_project
                    && (is_of_its_owner || fault_id(&later.need.cause) == fault_id(cause))
            };
            let mut fixes = Fix::merged(
                choices[place..]
                    .iter()
                    .filter(belongs)
                    .flat_map(|later| &later.offer),
            );
            fixes.retain(|fix| {
                verified.contains(fix) && fix.as_jobs().is_none() && fix.as_date().is_none()
            });
            if !fixes.is_empty() {
                lessons.push((memory::key_of(cause, &self.facts), fixes));
            }
        }
        lessons
    }
}

/// A script of its own, or a library for the machine that it is built for.
fn is_of_this_project_alone(fix: &Fix) -> bool {
    match &fix.action {
        Action::Install(package) => {
            package.name.contains(':') || package.name.ends_with("-mingw-w64-dev")
        }
        action => matches!(action, Action::RunFirst(_)),
    }
}

//! The best untried offers for one node's faults.

use buildmend_facts::install_lists::is_made_of;
use buildmend_model::text::sanitize;
use buildmend_model::{Category, Fix, Origin, Result};
use buildmend_provision::SystemFile;

use super::node::{Choice, Node, Trial};
use super::state::Search;
use crate::chances::{Kind, Odds};
use crate::fault::Fault;
use crate::lookups::{Lookups, Quote};
use crate::need::{Bound, Evidence, Need, Offer, Source, Thing, is_pkg_config};
use crate::provide::{foreign, permitted, providers};
use crate::workarounds::{self, Rule};

/// Bytes. That a build looked for something, or lists it, is too little reason to download more than this.
const MOST_FOR_A_GUESS: u64 = 300_000_000;

/// What a base, a compiler or a Python may take. They are laid whole, with no quote.
const BYTES_OF_A_SETUP: u64 = 300_000_000;

pub(super) enum Candidate {
    /// With the rank of its first new choice.
    Try(Trial, f64),
    /// The node's round is to be run again, with its paths traced.
    Trace(f64),
}

/// Looks for candidates at one node.
pub(super) struct Picker<'a> {
    pub(super) search: &'a Search,
    pub(super) lookups: Lookups<'a>,
    pub(super) node: &'a Node,
    /// That of the node, or of the round that it is a probe of.
    pub(super) place: usize,
}

/// A source that may have an offer for a need, before it has been asked. With no need, it stands for a trace.
struct Lead<'n> {
    need: Option<&'n Need>,
    kind: Kind,
    odds: Odds,
}

enum Answer {
    Chosen(Box<Choice>),
    Trace(f64),
    Nothing,
}

impl Picker<'_> {
    /// Lacks come first, since other faults may follow from them. Independent faults are answered together.
    pub(super) fn candidate(&self) -> Result<Option<Candidate>> {
        let mut trial = self.node.successor(self.place);
        for is_a_lack in [true, false] {
            let (mut rank, mut trace) = (None, None);
            for fault in self
                .node
                .faults
                .iter()
                .filter(|fault| fault.is_a_lack == is_a_lack)
            {
                if rank.is_some() && (!fault.is_independent || self.node.tries_one_at_a_time) {
                    continue;
                }
                // One dialect changes every compile, so only what a look-up has found joins it.
                let only_joins =
                    rank.is_some() && !is_a_lack && !fault.symptom.cause.in_build_script;
                match self.answer(fault, &trial, |need| {
                    !only_joins || need.evidence == Evidence::LookedUp
                })? {
                    Answer::Chosen(choice) => {
                        rank.get_or_insert(choice.odds.rank());
                        add(&mut trial, *choice);
                    }
                    Answer::Trace(rank) => trace = Some(rank),
                    Answer::Nothing => {}
                }
            }
            if let Some(rank) = rank {
                return Ok(Some(Candidate::Try(trial, rank)));
            }
            if trace.is_some() {
                return Ok(trace.map(Candidate::Trace));
            }
        }
        Ok(None)
    }

    /// Adds to `trial` the best first offer for `fault`, which no round has had yet.
    pub(super) fn add_ahead(&self, fault: &Fault, trial: &mut Trial) -> Result<()> {
        let is_new = |need: &Need| {
            trial
                .choices
                .iter()
                .all(|choice| !choice.need.is_for_the_same_as(need))
        };
        if let Answer::Chosen(choice) = self.answer(fault, trial, is_new)?
            && matches!(choice.kind.source, Source::Packages | Source::Lists)
            && !choice.kind.retry
        {
            add(
                trial,
                Choice {
                    is_ahead: true,
                    ..*choice
                },
            );
        }
        Ok(())
    }

    /// The same for all of `files` at once, beside the answer to the node's first fault.
    pub(super) fn add_all_ahead(
        &self,
        files: Vec<SystemFile>,
        evidence: Evidence,
        trial: &mut Trial,
    ) -> Result<()> {
        let Some(fault) = self.node.faults.first().filter(|_| !files.is_empty()) else {
            return Ok(());
        };
        let needs = vec![
            self.node
                .context(fault, self.lookups)
                .need(Thing::SomeOf(files), evidence),
        ];
        self.add_ahead(
            &Fault {
                needs,
                wants_a_trace: false,
                ..fault.clone()
            },
            trial,
        )
    }

    /// The best first. Of equals, the surer evidence and the earlier need come first.
    fn leads<'f>(&self, fault: &'f Fault, trial: &Trial) -> Vec<Lead<'f>> {
        let frontier = &self.search.frontier;
        let is_answered = trial.choices.iter().any(|choice| choice.fault == fault.id);
        let mut leads = Vec::new();
        for need in &fault.needs {
            if !frontier.may_try(fault, need.evidence)
                || (need.evidence == Evidence::Implied && !is_answered)
            {
                continue;
            }
            let is_alike =
                |tried: &Need| tried.evidence == need.evidence && tried.is_for_the_same_as(need);
            let retry = frontier
                .tried_for(fault)
                .iter()
                .any(|(tried, _)| is_alike(tried));
            for source in need.sources() {
                let kind = Kind {
                    evidence: need.evidence,
                    source,
                    retry,
                };
                let is_probed = self.place == self.search.latest
                    && fault.symptom.command.is_some()
                    && is_decided_by_a_probe(need);
                leads.push(Lead {
                    need: Some(need),
                    kind,
                    odds: Odds::of(kind, is_probed),
                });
            }
        }
        if fault.wants_a_trace {
            let kind = Kind {
                evidence: Evidence::Traced,
                source: Source::Packages,
                retry: false,
            };
            leads.push(Lead {
                need: None,
                kind,
                odds: Odds::of(kind, false),
            });
        }
        leads.sort_by_key(|lead| (lead.kind.evidence, lead.kind.source));
        leads.sort_by(|one, other| other.odds.rank().total_cmp(&one.odds.rank()));
        // A list that the build itself prints says more than any one name in its log.
        leads.sort_by_key(|lead| {
            lead.kind.source != Source::Lists || lead.kind.evidence == Evidence::Declared
        });
        // Whoever allows patches wants the code to work with what they have. Only a list of GPUs is better left as it is.
        let is_of_gpus = fault.symptom.cause.category == Category::UnsupportedArch;
        leads.sort_by_key(|lead| (lead.kind.source == Source::Patches) == is_of_gpus);
        // A second copy of a library may pass where a package was only missing, and would be the worse fix.
        leads.sort_by_key(|lead| lead.kind.evidence == Evidence::Suspected);
        leads
    }

    fn answer(
        &self,
        fault: &Fault,
        trial: &Trial,
        is_wanted: impl Fn(&Need) -> bool,
    ) -> Result<Answer> {
        let context = self.node.context(fault, self.lookups);
        for lead in self.leads(fault, trial) {
            let Some(need) = lead.need else {
                return Ok(Answer::Trace(lead.odds.rank()));
            };
            if !is_wanted(need) {
                continue;
            }
            for (provider, offers) in providers(lead.kind.source) {
                for offer in offers(need, &context)? {
                    let offer = foreign::for_the_target(offer, need, &context);
                    let Some(offer) = offer.and_then(|offer| self.if_untried(offer, fault)) else {
                        continue;
                    };
                    let named = fault
                        .needs
                        .iter()
                        .find(|other| need.is_a_remedy() && other.file().is_some());
                    let choice = Choice {
                        fault: fault.id.clone(),
                        command: fault.symptom.command.clone(),
                        need: need.clone(),
                        subject: named.unwrap_or(need).clone(),
                        offer,
                        provider,
                        kind: lead.kind,
                        odds: lead.odds,
                        quote: Quote::default(),
                        is_ahead: false,
                        since: self.search.frontier.nodes.len(),
                        effect: None,
                    };
                    if let Some(answer) = self.admit(choice, fault, trial)? {
                        return Ok(answer);
                    }
                }
            }
        }
        Ok(Answer::Nothing)
    }

    fn if_untried(&self, offer: Offer, fault: &Fault) -> Option<Offer> {
        let mut offer = permitted(offer, &self.node.facts)?;
        let is_tried = self
            .search
            .frontier
            .tried_for(fault)
            .iter()
            .any(|(_, tried)| *tried == offer);
        if is_tried {
            return None;
        }
        workarounds::mark(&mut offer);
        if self.node.facts.user.runs_in_place && !offer.iter().all(Fix::only_supplies) {
            return None;
        }
        for fix in offer.iter_mut().filter(|fix| fix.workaround) {
            *fix = fix.clone().hiding(&fault.symptom.cause.text);
        }
        Some(offer)
    }

    /// None where the next offer is to be looked at.
    fn admit(&self, mut choice: Choice, fault: &Fault, trial: &Trial) -> Result<Option<Answer>> {
        let rule = Rule {
            facts: &self.node.facts,
            fixes: &self.node.fixes,
            lookups: self.lookups,
        };
        for fix in choice.offer.iter().filter(|fix| fix.workaround) {
            if let Some(withheld) = rule.for_a_symptom(fix, &fault.symptom)? {
                self.search
                    .withheld
                    .borrow_mut()
                    .push((self.place, Some(choice), withheld));
                return Ok(None);
            }
        }
        let mut with_it = trial.clone();
        add(&mut with_it, choice.clone());
        let (before, after) = (trial.configuration(), with_it.configuration());
        let is_in_force = choice.offer.iter().all(|fix| self.node.fixes.contains(fix));
        if is_in_force || self.search.frontier.has_built(&after) {
            return Ok(None);
        }
        let without = |all: &[Fix], some: &[Fix]| {
            Vec::from_iter(all.iter().filter(|fix| !some.contains(fix)).cloned())
        };
        let (added, removed) = (
            without(&after.fixes, &before.fixes),
            without(&before.fixes, &after.fixes),
        );
        if added.iter().any(|fix| fix.spec().is_some()) {
            choice.quote = self.lookups.quote(&before.fixes, &added, &removed)?;
        }
        if let Some(why) = self.objection_to(&choice) {
            // A name that was only guessed is mostly no package at all.
            let is_a_guessed_name =
                choice.quote.refusal.is_some() && choice.kind.source == Source::CondaForge;
            if !is_a_guessed_name && !self.search.notes.borrow().contains(&why) {
                tracing::info!("{}", sanitize(&why));
                self.search.notes.borrow_mut().push(why);
            }
            return Ok(None);
        }
        if choice.quote.added > 0 || !added.iter().all(Fix::is_a_system_package) {
            return Ok(Some(Answer::Chosen(Box::new(choice))));
        }
        // It is installed already. If that is another new choice's doing, that one answers this fault too.
        Ok(trial.untried().next().map(|_| Answer::Nothing))
    }

    fn objection_to(
        &self,
        Choice {
            need, offer, quote, ..
        }: &Choice,
    ) -> Option<String> {
        let packages = offer.iter().filter(|fix| fix.as_variable().is_none());
        let named = packages
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ");
        if let Some(why) = &quote.refusal {
            return Some(format!("{named} cannot be installed: {why}"));
        }
        let is_tight = self
            .search
            .allowance
            .is_some_and(|left| left < BYTES_OF_A_SETUP);
        if is_tight && offer.iter().any(Fix::changes_the_setup) {
            return Some(format!("{named} might take downloads past --max-download"));
        }
        if self
            .search
            .allowance
            .is_some_and(|left| quote.download > left)
        {
            let megabytes = quote.download as f64 / 1e6;
            return Some(format!(
                "{named} would take downloads past --max-download, with {megabytes:.1} MB"
            ));
        }
        let is_a_guess = need.evidence == Evidence::Traced || (need.is_a_list() && !need.is_sure());
        (is_a_guess && quote.added > MOST_FOR_A_GUESS)
            .then(|| format!("it may need {need}, but {named} is too large to try on a guess"))
    }
}

/// A package may change what a configure step finds, and so the command itself. A flag cannot.
pub(super) fn is_decided_by_a_probe(need: &Need) -> bool {
    match &need.thing {
        Thing::Remedy { offers, .. } => offers.iter().flatten().any(Fix::adds_flags),
        _ => need.evidence == Evidence::Suspected,
    }
}

/// An offer replaces the earlier one for the same need. "Too old" or "too new" is a bound on the same need.
fn add(trial: &mut Trial, new: Choice) {
    let is_replaced = |choice: &Choice| {
        let is_older =
            matches!(new.need.bound, Some(Bound::Newer(_))) && choice.need.bound.is_some();
        let is_another_try =
            choice.fault == new.fault && (!choice.adds_flags() || choice.effect.is_none());
        (is_another_try || is_older) && choice.need.is_for_the_same_as(&new.need)
    };
    trial.choices.retain(|choice| !is_replaced(choice));
    // Those were for the newer compiler.
    if new.offer.iter().any(|fix| fix.as_base().is_some()) {
        trial.choices.retain(|choice| !choice.adds_flags());
    }
    let package = new
        .offer
        .iter()
        .find_map(|fix| fix.as_package().filter(|_| fix.is_a_system_package()));
    // Debian's copy of the library is of no more use.
    if let (Some(package), Thing::OlderLibrary) = (package, &new.need.thing) {
        let is_that_copy = |fix: &Fix| {
            fix.package_from(Origin::Debian)
                .is_some_and(|old| is_made_of(&old.name, &package.name))
        };
        for older in &mut trial.choices {
            older.offer.retain(|fix| !is_that_copy(fix));
        }
    }
    if let (Some(package), Some(_)) = (package, &new.need.bound) {
        for older in trial
            .choices
            .iter_mut()
            .filter(|choice| choice.subject.is_for_the_same_as(&new.need))
        {
            older.offer.retain(|fix| match fix.as_package() {
                Some(old) if fix.is_a_system_package() => {
                    old.origin == package.origin || is_pkg_config(&old.name)
                }
                _ => true,
            });
        }
    }
    trial.choices.push(new);
}

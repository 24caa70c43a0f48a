//! What a detector or a provider may look at.

use std::rc::Rc;

use buildmend_explain::Origin;
use buildmend_facts::{Observation, ProjectFacts, Symptom};
use buildmend_model::{Category, Cause, Fix};
use buildmend_provision::SystemFile;

use crate::lookups::Lookups;
use crate::need::{Evidence, Need, Offer, Source, Thing};

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) facts: &'a ProjectFacts,
    pub(crate) observation: &'a Observation,
    /// Those that the round had.
    pub(crate) fixes: &'a [Fix],
    /// One of the observation's.
    pub(crate) symptom: &'a Symptom,
    pub(crate) lookups: Lookups<'a>,
}

impl<'a> Context<'a> {
    pub(crate) fn cause(&self) -> &'a Cause {
        &self.symptom.cause
    }

    pub(crate) fn log(&self) -> &'a str {
        &self.observation.output.log
    }

    /// The cause's message, and the lines around it.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &'a str> {
        let around = self.cause().context.iter().map(|line| line.text.as_str());
        std::iter::once(self.cause().text.as_str()).chain(around)
    }

    /// The lines of the log from the cause's on, which hold a compiler's notes.
    pub(crate) fn notes(&self) -> String {
        let before = usize::try_from(self.cause().line)
            .unwrap_or(usize::MAX)
            .saturating_sub(1);
        self.log()
            .split('\n')
            .skip(before)
            .take(8)
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub(crate) fn is_the_first(&self) -> bool {
        let first = self.observation.output.symptoms.first();
        first.is_some_and(|first| first.cause == *self.cause())
    }

    pub(crate) fn need(&self, thing: Thing, evidence: Evidence) -> Need {
        Need {
            thing,
            evidence,
            bound: None,
            cause: Rc::new(self.cause().clone()),
        }
    }

    pub(crate) fn needs(
        &self,
        files: impl IntoIterator<Item = SystemFile>,
        evidence: Evidence,
    ) -> Vec<Need> {
        files
            .into_iter()
            .map(|file| self.need(Thing::File(file), evidence))
            .collect()
    }

    /// No need at all where there is no offer.
    pub(crate) fn remedy(
        &self,
        what: &str,
        evidence: Evidence,
        source: Source,
        offers: Vec<Offer>,
    ) -> Vec<Need> {
        if offers.iter().all(Vec::is_empty) {
            return Vec::new();
        }
        vec![self.need(
            Thing::Remedy {
                what: what.into(),
                source,
                offers,
            },
            evidence,
        )]
    }
}

pub(crate) fn is_of_a_dependency(cause: &Cause) -> bool {
    cause.owner.is_some() && cause.origin == Some(Origin::Dependency)
}

/// Two dependencies that miss one header may each want a variable of their own. The linker speaks for none.
pub(crate) fn fault_id(cause: &Cause) -> String {
    let what = match &cause.subject {
        // Each version that is refused is refused in other words.
        Some(refused) if cause.category == Category::VersionMismatch => refused,
        _ => &cause.signature,
    };
    match &cause.owner {
        Some(owner) if cause.in_build_script => format!("{what} {owner}"),
        _ => what.clone(),
    }
}

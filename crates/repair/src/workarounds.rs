//! A workaround makes a tool accept what it refused. It is for code that time has overtaken, and never for a new mistake.

use buildmend_facts::{ProjectFacts, Reading, Symptom};
use buildmend_model::{Category, Fix, Result};

use crate::catalog;
use crate::lookups::Lookups;

/// Why a workaround is not used unasked.
#[derive(Debug, Clone)]
pub struct Withheld {
    workaround: Fix,
    pub(crate) reason: String,
}

impl Withheld {
    pub fn note(&self) -> String {
        let Self { workaround, reason } = self;
        format!("the workaround `{workaround}` was not tried, as it could hide a mistake: {reason}")
    }
}

/// Marks the workarounds among fixes that a store or a lock has kept without the mark.
pub fn mark(fixes: &mut [Fix]) {
    for fix in fixes {
        fix.workaround |= catalog::is_always_a_workaround(fix);
    }
}

/// The rule, for one round's fixes.
#[derive(Clone, Copy)]
pub(crate) struct Rule<'a> {
    pub(crate) facts: &'a ProjectFacts,
    pub(crate) fixes: &'a [Fix],
    pub(crate) lookups: Lookups<'a>,
}

impl Rule<'_> {
    /// None if `workaround` may answer `symptom`.
    pub(crate) fn for_a_symptom(
        self,
        workaround: &Fix,
        symptom: &Symptom,
    ) -> Result<Option<Withheld>> {
        let (cause, tool) = (
            &symptom.cause,
            catalog::refusing_tool(workaround).unwrap_or("cc"),
        );
        // A dependency is a published source.
        let is_its_own = symptom.dependency.is_none();
        let is_of_one_compile = workaround.adds_flags() && cause.category != Category::LinkError;
        let is_a_switch =
            workaround.as_variable().is_some() && catalog::refusing_tool(workaround).is_none();
        let mut read = match &cause.file {
            // Each new source is compiled without the flag too.
            _ if (is_of_one_compile || is_a_switch) && !is_its_own => Vec::new(),
            Some(file) if is_of_one_compile => vec![Reading::Compile(file.clone())],
            _ if ["cc", "gfortran"].contains(&tool) && !workaround.changes_the_plan() => {
                vec![Reading::AllCode]
            }
            _ => Vec::new(),
        };
        if is_its_own {
            read.push(Reading::BuildFiles(cause.text.clone()));
        }
        self.unless_old(workaround, tool, &read)
    }

    /// None if `workaround` could hide nothing new, whichever file it is for. `tool` is what refuses the project.
    pub(crate) fn for_the_whole(self, workaround: &Fix, tool: &str) -> Result<Option<Withheld>> {
        let message = workaround.hides.clone().unwrap_or_default();
        self.unless_old(
            workaround,
            tool,
            &[Reading::BuildFiles(message), Reading::AllCode],
        )
    }

    fn unless_old(
        self,
        workaround: &Fix,
        tool: &str,
        read: &[Reading],
    ) -> Result<Option<Withheld>> {
        if self.facts.user.allows_any_workaround || read.is_empty() {
            return Ok(None);
        }
        let reason = self.lookups.newer_than(self.fixes, tool, read)?;
        Ok(reason.map(|reason| Withheld {
            workaround: workaround.clone(),
            reason,
        }))
    }
}

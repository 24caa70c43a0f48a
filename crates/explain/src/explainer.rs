//! The entry point.

use std::io::{self, Read};

use crate::advice::{Adviser, verification};
use crate::baseline::Baseline;
use crate::log::Log;
use crate::rank::Weights;
use crate::rules::RuleSet;
use crate::{Explanation, FileIndex, Outcome, PackageManager, RulesError, judge, read};

/// Explains logs. Making one costs nothing; keep it for many logs, since it compiles each rule once.
#[derive(Default)]
pub struct Explainer {
    /// `None` until a team's own rules are added.
    custom_rules: Option<RuleSet>,
    adviser: Adviser,
    baseline: Baseline,
}

impl Explainer {
    /// An explainer with the built-in rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds rules, written in TOML, that go before the built-in ones.
    ///
    /// # Errors
    /// If a rule is malformed, or does not treat its own `matches` and `ignores` as it says.
    pub fn with_rules(mut self, toml: &str) -> Result<Self, RulesError> {
        self.custom_rules
            .get_or_insert_with(RuleSet::built_in)
            .add_custom(toml)?;
        Ok(self)
    }

    /// Gives fixes for this package manager, whatever system the log comes from.
    #[must_use]
    pub fn with_package_manager(mut self, manager: PackageManager) -> Self {
        self.adviser.chosen = Some(manager);
        self
    }

    /// Gives fixes for this package manager when the log does not show its own. The default is apt.
    #[must_use]
    pub fn with_fallback_package_manager(mut self, manager: PackageManager) -> Self {
        self.adviser.fallback = Some(manager);
        self
    }

    /// Asks `index` about missing things that the built-in table does not know.
    #[must_use]
    pub fn with_file_index(mut self, index: impl FileIndex + 'static) -> Self {
        self.adviser.index = Some(Box::new(index));
        self
    }

    /// Learns from a run of the main branch. Lines that a good run printed count for less, and each cause is marked
    /// as new or already failing. Add rules first.
    ///
    /// # Errors
    /// If reading fails.
    pub fn add_baseline(&mut self, log: impl Read) -> io::Result<()> {
        let lines = read::read(log, self.rules())?;
        let log = Log::new(&lines, self.rules().mark(&lines));
        let run = Baseline::of(
            &log,
            &judge::judge(&log, None, Weights::shipped(), &Baseline::default()),
        );
        self.baseline.merge(run);
        Ok(())
    }

    /// Reads a log to its end, and says whether and why it failed.
    ///
    /// # Errors
    /// If reading fails. Any bytes at all are accepted.
    pub fn explain(&self, log: impl Read) -> io::Result<Explanation> {
        self.explain_as(log, None)
    }

    /// As [`explain`](Self::explain), for a command that is known to have failed. The outcome is always
    /// [`Outcome::Failed`], with at least one cause if the log holds any text.
    ///
    /// # Errors
    /// If reading fails.
    pub fn explain_failure(&self, log: impl Read) -> io::Result<Explanation> {
        self.explain_as(log, Some(Outcome::Failed))
    }

    fn explain_as(&self, log: impl Read, known: Option<Outcome>) -> io::Result<Explanation> {
        let lines = read::read(log, self.rules())?;
        let log = Log::new(&lines, self.rules().mark(&lines));
        let mut explanation = judge::judge(&log, known, Weights::shipped(), &self.baseline);
        self.baseline.compare(&mut explanation.causes);
        explanation.fault = self.adviser.advise(&mut explanation.causes, &lines);
        let step = explanation.step.as_deref();
        explanation.verify = explanation
            .causes
            .first()
            .and_then(|cause| verification::command(cause, step, &lines));
        Ok(explanation)
    }

    fn rules(&self) -> &RuleSet {
        self.custom_rules
            .as_ref()
            .unwrap_or_else(|| RuleSet::shared())
    }
}

impl std::fmt::Debug for Explainer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Explainer").finish_non_exhaustive()
    }
}

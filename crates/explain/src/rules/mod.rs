//! Rules are data: this loads them, and marks the lines that they match.

mod check;
mod hit;
mod pattern;
mod prefilter;
mod spec;

use std::collections::BTreeMap;

use memchr::memmem;

pub(crate) use self::hit::{Fields, Hit, Rule};
use self::pattern::{AnyOf, shortest};
use self::prefilter::Prefilter;
use self::spec::RuleFile;
pub(crate) use self::spec::{Role, Strength};
use crate::read::Line;

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/rule_files.rs"));

/// Why a file of rules was refused.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RulesError(String);

impl RulesError {
    fn in_rule(rule: &Rule, fault: &str) -> Self {
        Self(format!("rule `{}`: {fault}", rule.spec.id))
    }
}

/// One pattern of one rule, with the fixed text that it needs.
#[derive(Debug)]
struct Trigger {
    rule: usize,
    pattern: usize,
    needs: Vec<AnyOf>,
}

#[derive(Debug)]
pub(crate) struct RuleSet {
    rules: Vec<Rule>,
    triggers: Vec<Trigger>,
    prefilter: Prefilter,
    /// Triggers with too little fixed text for the prefilter, which are tried on every line.
    unfiltered: Vec<usize>,
}

/// The winning rules of a log's lines, in the order of the lines.
#[derive(Debug)]
pub(crate) struct Marks<'r> {
    /// Causes, echoes and noise.
    pub(crate) findings: Vec<Hit<'r>>,
    /// Where commands and steps start and end.
    pub(crate) boundaries: Vec<Hit<'r>>,
}

impl RuleSet {
    fn empty() -> Self {
        Self { rules: Vec::new(), triggers: Vec::new(), prefilter: Prefilter::new(), unfiltered: Vec::new() }
    }

    pub(crate) fn built_in() -> Self {
        let mut set = Self::empty();
        for (name, text) in BUILT_IN {
            let loaded = set.load(text, false);
            debug_assert!(loaded.is_ok(), "{name}: {loaded:?}");
        }
        set
    }

    /// Adds a team's own rules, and checks them as the tests check the built-in ones.
    pub(crate) fn add_custom(&mut self, text: &str) -> Result<(), RulesError> {
        let first = self.rules.len();
        self.load(text, true)?;
        if self.rules.len() == first {
            return Err(RulesError("it holds no [[rule]]".into()));
        }
        self.rules[first..].iter().try_for_each(|rule| {
            let checked = rule.check_form().and_then(|()| self.check_examples(rule));
            checked.map_err(|fault| RulesError::in_rule(rule, &fault))
        })
    }

    fn load(&mut self, text: &str, custom: bool) -> Result<(), RulesError> {
        let file: RuleFile = toml::from_str(text).map_err(|error| RulesError(error.to_string().trim_end().into()))?;
        for spec in file.rule {
            let rule = Rule::new(spec, custom);
            let literals: Result<Vec<_>, _> = rule.patterns.iter().map(pattern::Pattern::literals).collect();
            let literals = literals.map_err(|fault| RulesError::in_rule(&rule, &fault))?;
            for (pattern, needs) in literals.into_iter().enumerate() {
                let key = self.triggers.len();
                match needs.first().filter(|any_of| shortest(any_of) >= Prefilter::MIN_LITERAL) {
                    Some(any_of) => any_of.iter().for_each(|literal| self.prefilter.add(literal, key)),
                    None => self.unfiltered.push(key),
                }
                self.triggers.push(Trigger { rule: self.rules.len(), pattern, needs });
            }
            self.rules.push(rule);
        }
        Ok(())
    }

    pub(crate) fn mark(&self, lines: &[Line]) -> Marks<'_> {
        let mut winners: [BTreeMap<usize, Hit>; 2] = Default::default();
        let mut keys = Vec::new();
        for (index, line) in lines.iter().enumerate().filter(|(_, line)| !line.text.is_empty()) {
            keys.clear();
            self.prefilter.scan(line.text.as_bytes(), |key, _| keys.push(key));
            keys.sort_unstable();
            keys.dedup();
            for &key in keys.iter().chain(&self.unfiltered).filter(|&&key| self.pattern_matches(key, &line.text)) {
                let trigger = &self.triggers[key];
                let Some(mut hit) = self.rules[trigger.rule].apply(trigger.pattern, lines, index) else { continue };
                hit.specificity = trigger.needs.iter().map(shortest).sum();
                let winners = &mut winners[usize::from(hit.role().is_boundary())];
                if winners.get(&hit.index).is_none_or(|winner| hit.precedence() > winner.precedence()) {
                    winners.insert(hit.index, hit);
                }
            }
        }
        let [findings, boundaries] = winners.map(|winners| winners.into_values().collect());
        Marks { findings, boundaries }
    }

    /// How many patterns there are. Their keys count from zero.
    pub(crate) fn pattern_count(&self) -> usize {
        self.triggers.len()
    }

    /// Calls `found` with the key of each pattern whose fixed text is in `text`, and where.
    pub(crate) fn skim(&self, text: &[u8], found: impl FnMut(usize, usize)) {
        self.prefilter.skim(text, found);
    }

    /// Whether a pattern matches a line, whatever lies around it.
    pub(crate) fn pattern_matches(&self, key: usize, text: &str) -> bool {
        let trigger = &self.triggers[key];
        let pattern = &self.rules[trigger.rule].patterns[trigger.pattern];
        // Looking for the rest of its fixed text first spares compiling a pattern that cannot match.
        let holds_fixed_text = || {
            let lower_case = text.as_bytes().to_ascii_lowercase();
            trigger.needs.iter().all(|any_of| any_of.iter().any(|text| memmem::find(&lower_case, text).is_some()))
        };
        (pattern.is_compiled() || holds_fixed_text()) && pattern.is_match(text)
    }
}

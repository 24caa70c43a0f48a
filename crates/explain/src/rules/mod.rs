//! Rules are data: this loads them, and finds those whose patterns a text may match.

mod check;
mod fields;
mod hit;
mod literals;
mod marks;
mod pattern;
mod prefilter;
mod spec;

use std::sync::{LazyLock, OnceLock};

pub(crate) use self::fields::Fields;
pub(crate) use self::hit::{Hit, Rule};
use self::literals::{AnyOf, Needs, shortest, start_bit};
pub(crate) use self::marks::Marks;
use self::prefilter::Prefilter;
use self::spec::RuleFile;
pub(crate) use self::spec::{Role, Strength};

/// A rule as the build script left it.
struct BuiltIn {
    toml: &'static str,
    needs: &'static [StaticNeeds],
}

/// The fields of `Needs`, for one pattern.
type StaticNeeds = (u128, &'static [&'static [&'static [u8]]]);

const BUILT_IN: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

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
    needs: Needs,
}

#[derive(Debug)]
pub(crate) struct RuleSet {
    /// The built-in rules, each parsed when a log first needs it, and then the custom ones.
    rules: Vec<OnceLock<Option<Box<Rule>>>>,
    triggers: Vec<Trigger>,
    prefilter: Prefilter,
    /// Triggers with too little fixed text for the prefilter, which are tried on every line.
    unfiltered: Vec<usize>,
}

impl RuleSet {
    /// The built-in rules, which all explainers without rules of their own compile once between them.
    pub(crate) fn shared() -> &'static Self {
        static SHARED: LazyLock<RuleSet> = LazyLock::new(RuleSet::built_in);
        &SHARED
    }

    pub(crate) fn built_in() -> Self {
        let mut set = Self {
            rules: Vec::new(),
            triggers: Vec::new(),
            prefilter: Prefilter::new(),
            unfiltered: Vec::new(),
        };
        for rule in BUILT_IN {
            let owned = |any_of: &&[&[u8]]| any_of.iter().map(|text| text.to_vec()).collect();
            set.add(
                OnceLock::new(),
                rule.needs.iter().map(|&(starts, texts)| Needs {
                    texts: texts.iter().map(owned).collect(),
                    starts,
                }),
            );
        }
        set
    }

    /// Adds a team's own rules, and checks them as the tests check the built-in ones.
    pub(crate) fn add_custom(&mut self, text: &str) -> Result<(), RulesError> {
        let file: RuleFile = toml::from_str(text)
            .map_err(|error| RulesError(error.to_string().trim_end().into()))?;
        if file.rule.is_empty() {
            return Err(RulesError("it holds no [[rule]]".into()));
        }
        let first = self.rules.len();
        for spec in file.rule {
            let rule = Rule::new(spec, true);
            let needs = rule.check_form().and_then(|()| {
                rule.spec
                    .pattern
                    .as_slice()
                    .iter()
                    .map(|pattern| literals::of(pattern))
                    .collect()
            });
            let needs: Vec<_> = needs.map_err(|fault| RulesError::in_rule(&rule, &fault))?;
            self.add(Some(Box::new(rule)).into(), needs.into_iter());
        }
        let mut added = (first..self.rules.len()).filter_map(|place| self.rule(place));
        added.try_for_each(|rule| {
            self.check_examples(rule)
                .map_err(|fault| RulesError::in_rule(rule, &fault))
        })
    }

    fn add(&mut self, rule: OnceLock<Option<Box<Rule>>>, needs: impl Iterator<Item = Needs>) {
        for (pattern, needs) in needs.enumerate() {
            let key = self.triggers.len();
            match needs
                .texts
                .first()
                .filter(|any_of| shortest(any_of) >= Prefilter::MIN_LITERAL)
            {
                Some(any_of) => any_of
                    .iter()
                    .for_each(|literal| self.prefilter.add(literal, key)),
                None => self.unfiltered.push(key),
            }
            self.triggers.push(Trigger {
                rule: self.rules.len(),
                pattern,
                needs,
            });
        }
        self.rules.push(rule);
    }

    /// `None` only for a malformed built-in rule, which the tests refuse.
    fn rule(&self, place: usize) -> Option<&Rule> {
        let parse = || {
            Some(Box::new(Rule::new(
                toml::from_str(BUILT_IN.get(place)?.toml).ok()?,
                false,
            )))
        };
        self.rules[place].get_or_init(parse).as_deref()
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
        if text
            .bytes()
            .next()
            .is_none_or(|first| trigger.needs.starts & start_bit(first) == 0)
        {
            return false;
        }
        let is_match = |rule: &Rule| rule.patterns[trigger.pattern].is_match(text);
        match self.rules[trigger.rule].get().and_then(Option::as_deref) {
            Some(rule) if rule.patterns[trigger.pattern].is_compiled() => is_match(rule),
            // Looking for the rest of its fixed text first spares compiling a pattern that cannot match.
            _ => {
                trigger
                    .needs
                    .texts
                    .iter()
                    .all(|any_of| holds_any(text, any_of))
                    && self.rule(trigger.rule).is_some_and(is_match)
            }
        }
    }
}

fn holds_any(text: &str, literals: &AnyOf) -> bool {
    let text = text.as_bytes();
    literals.iter().any(|literal| {
        let mut starts = memchr::memchr2_iter(literal[0], literal[0].to_ascii_uppercase(), text);
        starts.any(|at| {
            text.get(at..at + literal.len())
                .is_some_and(|there| there.eq_ignore_ascii_case(literal))
        })
    })
}

//! One rule, and what it takes from the lines that it matches.

use super::fields::Fields;
use super::pattern::Pattern;
use super::spec::{Patterns, Report, Role, Spec, Strength, SubjectStyle};
use crate::Category;
use crate::line::Line;

const DEFAULT_WITHIN: u8 = 3;

#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) spec: Spec,
    /// A team's own rule, which goes before every built-in one.
    pub(crate) custom: bool,
    pub(super) patterns: Vec<Pattern>,
    unless: Option<Pattern>,
    after: Option<Pattern>,
    maybe_after: Option<Pattern>,
    then: Option<Pattern>,
    maybe_then: Vec<Pattern>,
    unless_then: Option<Pattern>,
    until: Option<Pattern>,
}

/// A rule's match.
#[derive(Debug, Clone)]
pub(crate) struct Hit<'r> {
    pub(crate) rule: &'r Rule,
    /// The index of the line to report.
    pub(crate) index: usize,
    /// The index of the line above that announced it, where the rule reports a message under a heading.
    pub(crate) heading: Option<usize>,
    /// Where in that line the match starts.
    pub(crate) column: usize,
    pub(crate) fields: Fields,
    /// Whether a rule for failed tests matched the line too, and lost.
    pub(crate) in_test_report: bool,
    /// How much fixed text the pattern holds: of two equal rules, the more specific wins.
    pub(super) specificity: usize,
}

impl Hit<'_> {
    pub(crate) fn role(&self) -> Role {
        self.rule.spec.role
    }

    /// Whether it is a cause, and more than a generic message.
    pub(crate) fn is_fault(&self) -> bool {
        self.role() == Role::Cause && self.rule.spec.strength > Strength::Weak
    }

    pub(crate) fn is_failed_test(&self) -> bool {
        self.is_fault() && self.rule.spec.category == Some(Category::TestFailure)
    }

    pub(super) fn precedence(&self) -> (bool, u8, usize) {
        let spec = &self.rule.spec;
        let rank = match (spec.role, spec.strength) {
            (Role::Noise, _) => 4,
            (Role::Cause, Strength::Strong) => 3,
            (Role::Cause, Strength::Normal) => 1,
            (Role::Cause, Strength::Weak) => 0,
            _ => 2,
        };
        (
            self.rule.custom,
            rank,
            self.specificity + 2 * usize::from(spec.after.is_some()),
        )
    }
}

impl Rule {
    pub(super) fn new(spec: Spec, custom: bool) -> Self {
        let optional = |source: &Option<String>| source.as_deref().map(Pattern::new);
        let each = |sources: &Patterns| {
            sources
                .as_slice()
                .iter()
                .map(|source| Pattern::new(source))
                .collect()
        };
        Self {
            custom,
            patterns: each(&spec.pattern),
            unless: optional(&spec.unless),
            after: optional(&spec.after),
            maybe_after: optional(&spec.maybe_after),
            then: optional(&spec.then),
            maybe_then: spec.maybe_then.as_ref().map(each).unwrap_or_default(),
            unless_then: optional(&spec.unless_then),
            until: optional(&spec.until),
            spec,
        }
    }

    /// Whether it reports the message under a heading, rather than the heading.
    pub(crate) fn reports_message(&self) -> bool {
        self.spec.report == Report::Then
    }

    /// Whether `follows` lets it match below these findings, given nearest first.
    pub(super) fn may_follow<'a>(&self, mut above: impl Iterator<Item = &'a Hit<'a>>) -> bool {
        self.spec.follows.as_ref().is_none_or(|leader| {
            let last = above.find(|hit| hit.is_fault() || hit.role() == Role::Echo);
            last.is_some_and(|last| [leader, &self.spec.id].contains(&&last.rule.spec.id))
        })
    }

    pub(super) fn every_pattern(&self) -> impl Iterator<Item = &Pattern> {
        let conditions = [
            &self.unless,
            &self.after,
            &self.maybe_after,
            &self.then,
            &self.unless_then,
            &self.until,
        ];
        self.patterns
            .iter()
            .chain(&self.maybe_then)
            .chain(conditions.into_iter().flatten())
    }

    /// Tries one of the rule's patterns on `lines[index]`, then its conditions on the lines around.
    pub(super) fn apply(&self, pattern: usize, lines: &[Line], index: usize) -> Option<Hit<'_>> {
        let text = &lines[index].text;
        let mut fields = Fields::default();
        let column = self.patterns[pattern].capture(text, &mut fields)?;
        if self
            .unless
            .as_ref()
            .is_some_and(|unless| unless.is_match(text))
        {
            return None;
        }
        let mut hit = Hit {
            rule: self,
            index,
            heading: None,
            column,
            fields,
            in_test_report: false,
            specificity: 0,
        };
        let within = usize::from(self.spec.within.unwrap_or(DEFAULT_WITHIN));
        let preceding = || lines[..index].iter().rev().take(within);
        if let Some(after) = &self.after {
            let distance = preceding()
                .position(|line| after.capture(&line.text, &mut hit.fields).is_some())?;
            if hit
                .fields
                .subject
                .as_ref()
                .is_some_and(|subject| names_another_header(text, subject))
            {
                return None;
            }
            if self.spec.report == Report::After {
                (hit.index, hit.column) = (index - 1 - distance, 0);
            }
        }
        if let Some(maybe_after) = &self.maybe_after {
            preceding().find_map(|line| maybe_after.capture(&line.text, &mut hit.fields));
        }
        let following = &lines[index + 1..lines.len().min(index + 1 + within)];
        let end = self
            .until
            .as_ref()
            .and_then(|until| following.iter().position(|line| until.is_match(&line.text)));
        let following = &following[..end.unwrap_or(following.len())];
        if self
            .unless_then
            .as_ref()
            .is_some_and(|unless| search(unless, following, &mut Fields::default()).is_some())
        {
            return None;
        }
        let mut then_line = None;
        if let Some(then) = &self.then {
            then_line = Some(search(then, following, &mut hit.fields)?);
        }
        for maybe_then in &self.maybe_then {
            then_line = then_line.or(search(maybe_then, following, &mut hit.fields));
        }
        if let (Report::Then, Some(offset)) = (self.spec.report, then_line) {
            (hit.index, hit.heading, hit.column) = (index + 1 + offset, Some(index), 0);
        }
        let subject = hit
            .fields
            .subject
            .take()
            .or_else(|| self.spec.subject.clone());
        if self.spec.required_is_ceiling {
            hit.fields.required = hit.fields.required.map(|version| format!("<= {version}"));
        }
        hit.fields.subject = subject.map(|subject| match self.spec.subject_style {
            Some(SubjectStyle::KebabCase) => subject.to_lowercase().replace('_', "-"),
            Some(SubjectStyle::Lowercase) => subject.to_lowercase(),
            None => subject,
        });
        Some(hit)
    }
}

/// A check that failed just before an error need not be what that is about.
fn names_another_header(error: &str, subject: &str) -> bool {
    let is_a_header = |word: &str| word.ends_with(".h");
    let name = subject.rsplit('/').next().unwrap_or(subject);
    let mut words = error.split([' ', ',', '<', '>', '`', '\'', '"']);
    is_a_header(name) && !error.contains(name) && words.any(is_a_header)
}

/// The first of `lines` that matches; else, for tools that wrap their messages, where a match of them all starts.
fn search(pattern: &Pattern, lines: &[Line], fields: &mut Fields) -> Option<usize> {
    if let Some(offset) = lines
        .iter()
        .position(|line| pattern.capture(&line.text, fields).is_some())
    {
        return Some(offset);
    }
    let (mut joined, mut ends) = (String::new(), Vec::new());
    for line in lines {
        if !line.text.is_empty() {
            joined.push_str(&line.text);
            joined.push(' ');
        }
        ends.push(joined.len());
    }
    let start = pattern.capture(joined.trim_end(), fields)?;
    ends.iter().position(|&end| start < end)
}

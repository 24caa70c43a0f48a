//! Checks that a rule is well formed, and that it does to its own examples what it says.

use super::RuleSet;
use super::fields::Fields;
use super::hit::Rule;
use super::spec::{Example, Role};
use crate::line::Line;
use crate::read;

impl Rule {
    pub(super) fn check_form(&self) -> Result<(), String> {
        for pattern in self.every_pattern() {
            if let Some(name) = pattern
                .group_names()?
                .find(|name| Fields::default().slot(name).is_none())
            {
                return Err(format!(
                    "the group `{name}` means nothing; use subject, found, required, message, file, detail, code, owner, owner_version or command"
                ));
            }
        }
        match self.spec.role {
            _ if self.patterns.is_empty() => Err("it needs a `pattern`".into()),
            _ if self.patterns.iter().any(|pattern| pattern.is_match("")) => {
                Err("its pattern matches an empty line".into())
            }
            Role::Cause if self.spec.category.is_none() => Err("a cause needs a `category`".into()),
            Role::Noise if self.spec.reason.is_none() => Err("noise needs a `reason`".into()),
            _ => Ok(()),
        }
    }
}

impl RuleSet {
    /// A rule must win on each line of `matches`, among all the rules, and match no line of `ignores`.
    pub(super) fn check_examples(&self, rule: &Rule) -> Result<(), String> {
        if let Some(leader) = &rule.spec.follows
            && (0..self.rules.len())
                .filter_map(|place| self.rule(place))
                .all(|other| other.spec.id != *leader)
        {
            return Err(format!("it follows `{leader}`, but no rule has that id"));
        }
        for example in &rule.spec.matches {
            let (text, expected) = match example {
                Example::Text(text) => (text, [&None; 3]),
                Example::Checked {
                    text,
                    subject,
                    found,
                    required,
                } => (text, [subject, found, required]),
            };
            let lines = read::lines_of(text);
            let marks = self.mark(&lines);
            let mut winners = marks.findings.iter().chain(&marks.boundaries);
            let Some(hit) = winners.clone().find(|hit| std::ptr::eq(hit.rule, rule)) else {
                return Err(
                    match winners.next().filter(|_| self.matches_any(rule, &lines)) {
                        Some(winner) => {
                            format!("`{}` goes before it on {text:?}", winner.rule.spec.id)
                        }
                        None => format!("it does not match {text:?}"),
                    },
                );
            };
            let taken = [&hit.fields.subject, &hit.fields.found, &hit.fields.required];
            for ((name, expected), taken) in ["subject", "found", "required"]
                .into_iter()
                .zip(expected)
                .zip(taken)
            {
                if let Some(expected) = expected.as_deref().filter(|_| expected != taken) {
                    let taken = taken.as_deref().unwrap_or_default();
                    return Err(format!(
                        "its {name} is {taken:?}, not {expected:?}, in {text:?}"
                    ));
                }
            }
        }
        match rule
            .spec
            .ignores
            .iter()
            .find(|text| self.matches_any(rule, &read::lines_of(text)))
        {
            Some(text) => Err(format!("it matches {text:?}, which it should ignore")),
            None => Ok(()),
        }
    }

    fn matches_any(&self, rule: &Rule, lines: &[Line]) -> bool {
        let findings = self.mark(lines).findings;
        let above = |index: usize| findings.iter().rev().filter(move |hit| hit.index < index);
        let mut places = (0..lines.len()).filter(|&index| rule.may_follow(above(index)));
        places.any(|index| {
            (0..rule.patterns.len()).any(|pattern| rule.apply(pattern, lines, index).is_some())
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::rules::BUILT_IN;
    use crate::rules::spec::Spec;

    #[test]
    fn every_built_in_rule_is_true_to_its_examples() {
        let set = RuleSet::built_in();
        let unparsed = BUILT_IN
            .iter()
            .filter_map(|rule| toml::from_str::<Spec>(rule.toml).err());
        let mut faults: Vec<String> = unparsed.map(|error| error.to_string()).collect();
        let mut ids = HashSet::new();
        for rule in (0..BUILT_IN.len()).filter_map(|place| set.rule(place)) {
            let id = &rule.spec.id;
            if !ids.insert(id) {
                faults.push(format!("{id}: the id is taken"));
            }
            if rule.spec.matches.is_empty()
                || (rule.spec.role == Role::Cause && rule.spec.ignores.is_empty())
            {
                faults.push(format!(
                    "{id}: it needs `matches`, and a cause needs `ignores` too"
                ));
            }
            let checked = rule.check_form().and_then(|()| set.check_examples(rule));
            faults.extend(checked.err().map(|fault| format!("{id}: {fault}")));
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

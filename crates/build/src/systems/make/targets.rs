//! Which of the usual targets a Makefile has, from make's own database.

use std::collections::BTreeMap;

use crate::runner::{Flow, Runner};

const FOR_TESTS: [&str; 3] = ["check", "test", "tests"];
const FOR_EVERYTHING: [&str; 2] = ["all", "build"];
/// A Makefile for many platforms may want to be told which.
pub(super) const LINUX: &str = "linux";
/// The goal is one that no Makefile has, so that no recipe runs. The whole database can be very large.
const ASK: &str = r#"make -pq "$@" .buildmend 2>/dev/null | sed -n -e '/^\.DEFAULT_GOAL :=/p' -e '/^# Implicit Rules/,/^# Finished Make/p' |
    grep -E '^(# Not a target|[^#	]*:|	)' | cut -c-20000"#;

#[derive(Debug, Default)]
pub(super) struct Targets {
    default: String,
    /// Each target's prerequisites.
    rules: BTreeMap<String, Vec<String>>,
    has_a_catch_all: bool,
}

impl Targets {
    pub(super) fn of(runner: &mut Runner<'_>, arguments: &[&str]) -> Flow<Self> {
        let job = runner.job([&["sh", "-c", ASK, "sh"], arguments].concat());
        Ok(Self::parse(&runner.ask(job)?.text()))
    }

    fn parse(database: &str) -> Self {
        let (mut targets, lines) = (Self::default(), database.lines().collect::<Vec<_>>());
        for (place, line) in lines
            .iter()
            .enumerate()
            .filter(|(_, line)| !line.starts_with(['#', '\t']))
        {
            let Some((name, rest)) = line.split_once(':') else {
                continue;
            };
            let is_a_target = place == 0 || !lines[place - 1].starts_with("# Not a target");
            let prerequisites = rest
                .trim_start_matches(':')
                .split_whitespace()
                .map(String::from);
            match name.trim() {
                ".DEFAULT_GOAL" => targets.default = rest.trim_start_matches('=').trim().into(),
                "%" | ".DEFAULT" => {
                    let has_a_recipe = lines
                        .get(place + 1)
                        .is_some_and(|next| next.starts_with('\t'));
                    targets.has_a_catch_all |= has_a_recipe && !rest.contains('%');
                }
                // With `=`, the line sets a variable for the target.
                name if is_a_target && !rest.contains('=') => {
                    targets
                        .rules
                        .entry(name.into())
                        .or_default()
                        .extend(prerequisites);
                }
                _ => {}
            }
        }
        targets
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.rules.contains_key(name)
    }

    fn needs(&self, target: &str, prerequisite: &str) -> bool {
        self.rules
            .get(target)
            .is_some_and(|all| all.iter().any(|each| each == prerequisite))
    }

    /// The target that builds everything, where the default is another that does not lead to it.
    pub(super) fn beyond_the_default(&self) -> Option<&'static str> {
        let whole = FOR_EVERYTHING.into_iter().find(|name| self.has(name))?;
        let is_an_alias = self.rules[whole] == [self.default.as_str()];
        (whole != self.default && !self.needs(&self.default, whole) && !is_an_alias)
            .then_some(whole)
    }

    /// Without those that another of them runs anyway.
    pub(super) fn for_tests(&self) -> Vec<&'static str> {
        let mut names: Vec<&str> = FOR_TESTS
            .into_iter()
            .filter(|name| self.has(name))
            .collect();
        for name in FOR_TESTS {
            if names
                .iter()
                .any(|other| *other != name && self.needs(other, name))
            {
                names.retain(|other| *other != name);
            }
        }
        if names.is_empty() && self.has_a_catch_all {
            vec!["test"]
        } else {
            names
        }
    }
}

/// Whether the user has said what to make.
pub(super) fn names_a_goal(arguments: &[&str]) -> bool {
    const TAKE_A_VALUE: [&str; 6] = ["-C", "-f", "-I", "-j", "-l", "-o"];
    let before = std::iter::once(&"").chain(arguments);
    arguments.iter().zip(before).any(|(word, before)| {
        !word.starts_with('-') && !word.contains('=') && !TAKE_A_VALUE.contains(before)
    })
}

pub(super) fn has_a_rule_for_linux(makefile: &str) -> bool {
    let rules = makefile
        .lines()
        .filter(|line| !line.starts_with(['#', '\t']))
        .filter_map(|line| line.split_once(':'));
    rules
        .flat_map(|(targets, _)| targets.split_whitespace())
        .any(|target| target == LINUX)
}

/// Whether a Makefile has a rule for `all` that may not be its default.
pub(super) fn may_leave_all_out(makefile: &str) -> bool {
    let is_a_rule = |line: &&str| !line.starts_with(['#', '.', '\t']) && !line.contains('=');
    let mut targets = makefile
        .lines()
        .filter(is_a_rule)
        .filter_map(|line| Some(line.split_once(':')?.0.trim()));
    let first = if makefile.contains(".DEFAULT_GOAL") {
        None
    } else {
        targets.next()
    };
    first != Some("all") && targets.any(|name| name == "all")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_folder_an_alias_and_a_built_in_rule_are_not_run_as_tests() {
        let for_tests = |database: &str| Targets::parse(database).for_tests();
        assert_eq!(
            for_tests("check:\n\tlint\ntest: main\n\t./main\n"),
            ["check", "test"]
        );
        assert_eq!(
            for_tests("# Not a target:\ncheck:\ntests: X = 1\ntest: main\n"),
            ["test"]
        );
        assert_eq!(for_tests("check: test\ntest: check\n"), ["test"]);
        assert_eq!(
            for_tests("%: %.c\n\tcc\n# Not a target:\n.DEFAULT:\nmain:\n"),
            [""; 0]
        );
        assert_eq!(for_tests("%:\n\tninja $@\n"), ["test"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_makefile_with_a_target_for_tests_runs_one(database in "((check|test|tests|all|é|%):{1,2}( check| test| tests){0,3}\n){0,6}") {
            let targets = Targets::parse(&database);
            prop_assert_eq!(targets.for_tests().is_empty(), !FOR_TESTS.iter().any(|name| targets.has(name)));
        }
    }
}

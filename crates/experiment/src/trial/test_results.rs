//! Which tests passed and which failed, from the output of the usual runners.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

/// Each captures a `name`, and `pass` where it passed. Some runners name only their failures.
const RUNNERS: [(&str, Names); 8] = [
    // A program that crashes names no test.
    (
        r"^error: (?:doc)?test failed, to rerun pass [`'](?<name>.+)[`']",
        Names::Failures,
    ),
    (
        r"^ *\d+/\d+ +Test +#\d+: (?<name>.+?) \.+(?: +(?<pass>Passed)|\*\*\*(?:Failed|Exception)|Subprocess)",
        Names::All,
    ),
    (
        r"^ *\d+/\d+ +(?<name>.+?) +(?:(?<pass>OK|EXPECTEDFAIL)|FAIL|ERROR|UNEXPECTEDPASS) +[\d.]+s",
        Names::All,
    ),
    (r"^(?:FAIL|ERROR): (?<name>\w+ \([\w.]+\))", Names::Failures),
    (
        r"^(?:(?<pass>PASS|XFAIL)|FAIL|XPASS|ERROR): (?<name>.+)",
        Names::All,
    ),
    (r"^(?:FAILED|ERROR) (?<name>\S+\.py\S*)", Names::Failures),
    (
        r"^\[ +(?:(?<pass>OK)|FAILED) +\] (?<name>[\w/]+\.[\w/]+)",
        Names::All,
    ),
    (
        r"^(?:(?<pass>ok)|not ok) \d+ (?:- )?(?<name>[^#]+)$",
        Names::All,
    ),
];

#[derive(Clone, Copy, PartialEq)]
enum Names {
    All,
    Failures,
}

static LIBTEST: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^test (?<name>.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (?:(?<pass>ok)|FAILED)$").ok()
});
static PATTERNS: LazyLock<Option<(RegexSet, Vec<Regex>)>> = LazyLock::new(|| {
    let patterns = RUNNERS.map(|(pattern, _)| pattern);
    Some((
        RegexSet::new(patterns).ok()?,
        patterns
            .into_iter()
            .map(Regex::new)
            .collect::<Result<_, _>>()
            .ok()?,
    ))
});

/// A test's own name, and the place of its program among Cargo's, from 1. That is 0 where the name is enough.
pub(crate) type Test = (String, usize);

/// A runner's word on a whole program says less than a test's name, and comes last.
pub(crate) fn names_of(tests: &BTreeSet<Test>) -> Vec<String> {
    let mut names: Vec<String> = tests.iter().map(|(name, _)| name.clone()).collect();
    names.dedup();
    names.sort_by_key(|name| name.starts_with('-'));
    names
}

#[derive(Debug, Default, Clone)]
pub(crate) struct TestResults {
    passed: HashSet<Test>,
    pub(crate) failed: BTreeSet<Test>,
    /// Those among the failed whose runner would have said nothing had they passed.
    silent_if_passed: HashSet<Test>,
    /// The programs that ran to their end, and named only their failures.
    quiet_programs: HashSet<usize>,
}

impl TestResults {
    pub(crate) fn read(output: &str) -> Self {
        let mut results = Self::default();
        results.read_libtest(output);
        let Some((any, each)) = &*PATTERNS else {
            return results;
        };
        for line in output.lines() {
            let Some(runner) = any.matches(line).iter().next() else {
                continue;
            };
            let Some(found) = each[runner].captures(line) else {
                continue;
            };
            let test = (found["name"].trim().to_owned(), 0);
            if RUNNERS[runner].1 == Names::Failures {
                results.silent_if_passed.insert(test.clone());
            }
            results.note(test, found.name("pass").is_some());
        }
        results
    }

    /// Cargo runs several programs, whose tests may share names. It names a program only if it is not quiet, and by a
    /// path that changes with its layout, so they are told apart by their order.
    fn read_libtest(&mut self, output: &str) {
        let Some(pattern) = &*LIBTEST else { return };
        let (mut program, mut names_each, mut is_in_the_list) = (0, false, false);
        // A doctest's name says where it is, and newer editions run them in more programs.
        let test = |name: &str, program| {
            (
                name.to_owned(),
                if name.contains("(line ") { 0 } else { program },
            )
        };
        for line in output.lines() {
            if line.starts_with("running ") && (line.ends_with(" test") || line.ends_with(" tests"))
            {
                (program, names_each) = (program + 1, false);
            } else if let Some(found) = pattern.captures(line) {
                names_each = true;
                self.note(test(&found["name"], program), found.name("pass").is_some());
            } else if let Some(name) = line.strip_prefix("    ").filter(|_| is_in_the_list) {
                self.note(test(name, program), false);
                continue;
            } else if line.starts_with("test result: ")
                && !names_each
                && !line.contains(" 0 passed")
            {
                self.quiet_programs.extend([0, program]);
            }
            is_in_the_list = line == "failures:";
        }
    }

    fn note(&mut self, test: Test, has_passed: bool) {
        if has_passed {
            self.passed.insert(test)
        } else {
            self.failed.insert(test)
        };
    }

    /// The tests that fail here and passed in `other`, whose runner got to its end if `is_whole`.
    pub(crate) fn failing_unlike(&self, other: &Self, is_whole: bool) -> BTreeSet<Test> {
        let has_passed = |test: &&Test| {
            other.passed.contains(test)
                || other.quiet_programs.contains(&test.1)
                || (is_whole && self.silent_if_passed.contains(test))
        };
        self.failed
            .difference(&other.failed)
            .filter(has_passed)
            .cloned()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn newly_failing(old: &str, new: &str) -> Vec<String> {
        TestResults::read(new)
            .failing_unlike(&TestResults::read(old), true)
            .into_iter()
            .map(|(name, _)| name)
            .collect()
    }

    #[test]
    fn each_runner_is_understood() {
        for (old, new, name) in [
            ("test a::b ... ok", "test a::b ... FAILED", "a::b"),
            (
                "test src/lib.rs - f (line 3) - compile ... ok",
                "test src/lib.rs - f (line 3) ... FAILED",
                "src/lib.rs - f (line 3)",
            ),
            (
                "",
                "error: test failed, to rerun pass `--test io`",
                "--test io",
            ),
            (
                "1/2 Test #1: adds .....   Passed    0.01 sec",
                "2/2 Test #1: adds .....***Exception: SegFault  0.1 sec",
                "adds",
            ),
            (
                "1/2 p:suite / adds   OK     0.01s",
                "2/2 p:suite / adds   FAIL   0.01s   exit status 1",
                "p:suite / adds",
            ),
            ("", "FAIL: test_x (m.Case.test_x)", "test_x (m.Case.test_x)"),
            ("PASS: t/adds.sh", "FAIL: t/adds.sh", "t/adds.sh"),
            (
                "",
                "FAILED tests/test_a.py::test_b[1] - assert 0",
                "tests/test_a.py::test_b[1]",
            ),
            (
                "[       OK ] Sum.Adds (0 ms)",
                "[  FAILED  ] Sum.Adds (1 ms)",
                "Sum.Adds",
            ),
            ("ok 1 - adds", "not ok 1 - adds", "adds"),
        ] {
            assert_eq!(newly_failing(old, new), [name], "{new}");
        }
    }

    #[test]
    fn a_test_that_never_ran_or_lies_in_another_program_has_not_passed() {
        let run = |first: &str, second: &str| {
            format!("running 1 test\ntest {first}\nrunning 1 test\ntest {second}\n")
        };
        assert!(
            newly_failing(
                &run("t ... ok", "t ... ignored"),
                &run("t ... ok", "t ... FAILED")
            )
            .is_empty()
        );
        assert_eq!(
            newly_failing(
                &run("t ... FAILED", "t ... ok"),
                &run("t ... FAILED", "t ... FAILED")
            ),
            ["t"]
        );
    }

    #[test]
    fn a_quiet_cargo_compares_with_one_that_names_every_test() {
        let end = |failed: &str| {
            format!("\nfailures:\n    {failed}\n\ntest result: FAILED. 1 passed; 1 failed\n")
        };
        let named = format!(
            "running 2 tests\ntest a ... ok\ntest b ... FAILED\n{}",
            end("b")
        );
        let quiet = |failed: &str| format!("running 2 tests\n.F\n{}", end(failed));
        assert_eq!(
            TestResults::read(&named).failed,
            TestResults::read(&quiet("b")).failed
        );
        assert_eq!(newly_failing(&named, &quiet("a")), ["a"]);
        assert_eq!(newly_failing(&quiet("a"), &named), ["b"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_output_is_worse_than_itself(output in r"((test |FAIL: |PASS: |not ok 1 |FAILED a.py)[aé ]{0,3}( \.\.\. (ok|FAILED)|)\n){0,8}") {
            prop_assert!(newly_failing(&output, &output).is_empty());
        }
    }
}

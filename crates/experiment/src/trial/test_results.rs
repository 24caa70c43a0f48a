//! Which tests passed and which failed, from the output of the usual runners.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

/// Each captures a `name`, and `pass` where it passed. Some runners name only their failures.
const RUNNERS: [(&str, Names); 9] = [
    (r"^test (?<name>.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (?:(?<pass>ok)|FAILED)$", Names::All),
    // A program that crashes names no test.
    (r"^error: (?:doc)?test failed, to rerun pass [`'](?<name>.+)[`']", Names::Failures),
    (
        r"^ *\d+/\d+ +Test +#\d+: (?<name>.+?) \.+(?: +(?<pass>Passed)|\*\*\*(?:Failed|Exception)|Subprocess)",
        Names::All,
    ),
    (r"^ *\d+/\d+ +(?<name>.+?) +(?:(?<pass>OK|EXPECTEDFAIL)|FAIL|ERROR|UNEXPECTEDPASS) +[\d.]+s", Names::All),
    (r"^(?:FAIL|ERROR): (?<name>\w+ \([\w.]+\))", Names::Failures),
    (r"^(?:(?<pass>PASS|XFAIL)|FAIL|XPASS|ERROR): (?<name>.+)", Names::All),
    (r"^(?:FAILED|ERROR) (?<name>\S+\.py\S*)", Names::Failures),
    (r"^\[ +(?:(?<pass>OK)|FAILED) +\] (?<name>[\w/]+\.[\w/]+)", Names::All),
    (r"^(?:(?<pass>ok)|not ok) \d+ (?:- )?(?<name>[^#]+)$", Names::All),
];

#[derive(Clone, Copy, PartialEq)]
enum Names {
    All,
    Failures,
}

/// Cargo runs several programs, whose tests may share names.
static PROGRAM: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^ +(?:Running|Doc-tests) (.+?)(?:-[0-9a-f]{16}\)?)?$").ok());
static PATTERNS: LazyLock<Option<(RegexSet, Vec<Regex>)>> = LazyLock::new(|| {
    let patterns = RUNNERS.map(|(pattern, _)| pattern);
    Some((RegexSet::new(patterns).ok()?, patterns.into_iter().map(Regex::new).collect::<Result<_, _>>().ok()?))
});

/// A test's own name, and the program that it is in.
pub(crate) type Test = (String, String);

#[derive(Debug, Default, Clone)]
pub(crate) struct TestResults {
    passed: HashSet<Test>,
    pub(crate) failed: BTreeSet<Test>,
    /// Those among the failed whose runner would have said nothing had they passed.
    silent_if_passed: HashSet<Test>,
}

impl TestResults {
    pub(crate) fn read(output: &str) -> Self {
        let (mut results, mut program) = (Self::default(), "");
        let (Some((any, each)), Some(start)) = (&*PATTERNS, &*PROGRAM) else { return results };
        for line in output.lines() {
            program = start.captures(line).and_then(|found| found.get(1)).map_or(program, |found| found.as_str());
            let Some(runner) = any.matches(line).iter().next() else { continue };
            let Some(found) = each[runner].captures(line) else { continue };
            let test = (found["name"].trim().to_owned(), program.to_owned());
            if RUNNERS[runner].1 == Names::Failures {
                results.silent_if_passed.insert(test.clone());
            }
            if found.name("pass").is_some() {
                results.passed.insert(test)
            } else {
                results.failed.insert(test)
            };
        }
        results
    }

    /// The tests that fail here and passed in `other`, whose runner got to its end if `is_whole`.
    pub(crate) fn failing_unlike(&self, other: &Self, is_whole: bool) -> BTreeSet<Test> {
        let has_passed =
            |test: &&Test| other.passed.contains(test) || (is_whole && self.silent_if_passed.contains(test));
        self.failed.difference(&other.failed).filter(has_passed).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn newly_failing(old: &str, new: &str) -> Vec<String> {
        TestResults::read(new).failing_unlike(&TestResults::read(old), true).into_iter().map(|(name, _)| name).collect()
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
            ("", "error: test failed, to rerun pass `--test io`", "--test io"),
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
            ("", "FAILED tests/test_a.py::test_b[1] - assert 0", "tests/test_a.py::test_b[1]"),
            ("[       OK ] Sum.Adds (0 ms)", "[  FAILED  ] Sum.Adds (1 ms)", "Sum.Adds"),
            ("ok 1 - adds", "not ok 1 - adds", "adds"),
        ] {
            assert_eq!(newly_failing(old, new), [name], "{new}");
        }
    }

    #[test]
    fn a_test_that_never_ran_or_lies_in_another_program_has_not_passed() {
        let run = |program: &str, hash: char, ending: &str| {
            format!(
                "     Running tests/{program}.rs (/out/{program}-{})\ntest t ... {ending}\n",
                hash.to_string().repeat(16)
            )
        };
        assert!(newly_failing(&run("a", '1', "ok"), &run("b", '2', "FAILED")).is_empty());
        assert_eq!(newly_failing(&run("a", '1', "ok"), &run("a", '2', "FAILED")), ["t"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_output_is_worse_than_itself(output in r"((test |FAIL: |PASS: |not ok 1 |FAILED a.py)[aé ]{0,3}( \.\.\. (ok|FAILED)|)\n){0,8}") {
            prop_assert!(newly_failing(&output, &output).is_empty());
        }
    }
}

//! How many tests ran, from what their runner printed. A skipped test did not run.

use buildmend_model::BuildSystem;
use buildmend_model::text::sanitize;
use regex::Regex;

/// In each pattern, the numbers that a match captures add up. A match with none counts as one test.
const LIBTEST: &str = r"test result: \w+\. (\d+) passed; (\d+) failed";
const CTEST: &str =
    r"^ *\d+/\d+ +Test +#\d+: .*(?: Passed|\*\*\*(?:Failed|Exception|Timeout)|Subprocess)";
const MESON: &str = r"^(?:Ok|Fail|Expected Fail|Unexpected Pass|Timeout): +(\d+)";
const AUTOMAKE: &str = r"^# (?:PASS|XFAIL|FAIL|XPASS|ERROR): +(\d+)";
/// unittest's, which the helper that runs pytest prints too.
const UNITTEST: &str = r"^Ran (\d+) tests?\b";
const OTHERS: [&str; 5] = [
    r"^=* ?(?:(\d+) failed, )?(\d+) passed\b.* in [\d.]+s",
    r"^\[=+\] (\d+) tests? from .* ran\.",
    r"^Files=\d+, Tests=(\d+)",
    r"^(?:not )?ok \d+\b[^#\n]*$",
    r"^All tests passed \(\d+ assertions? in (\d+) test cases?\)",
];

/// With no `system`, the command may have used any runner, and None means that it gave no count.
pub(crate) fn count(output: &str, system: Option<BuildSystem>) -> Option<u64> {
    let output = sanitize(output);
    let total = |pattern: &str| {
        let pattern = Regex::new(&format!("(?m){pattern}")).ok()?;
        let each = pattern.captures_iter(&output).map(|found| {
            let numbers = found
                .iter()
                .skip(1)
                .flatten()
                .map(|number| number.as_str().parse().unwrap_or(0));
            numbers.reduce(u64::saturating_add).unwrap_or(1)
        });
        each.reduce(u64::saturating_add)
    };
    let of = |pattern: &str| total(pattern).unwrap_or_default();
    match system {
        Some(BuildSystem::Cargo) => {
            // A program with `harness = false` prints what it likes, and is one test.
            let plain =
                of(r"^ +(?:Running|Doc-tests) ").saturating_sub(of(r"^running \d+ tests?$"));
            Some(of(LIBTEST).saturating_add(plain))
        }
        Some(BuildSystem::Cmake) => Some(of(CTEST)),
        Some(BuildSystem::Meson) => Some(of(MESON)),
        Some(BuildSystem::Python) => Some(total(UNITTEST).unwrap_or_default()),
        // One runner may start another, so their counts do not add up.
        _ => {
            let others = [LIBTEST, CTEST, MESON, UNITTEST]
                .into_iter()
                .chain(OTHERS)
                .map(of);
            others
                .filter(|&count| count > 0)
                .chain(total(AUTOMAKE))
                .max()
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn each_runner_is_counted_without_its_skipped_tests() {
        for (output, expected) in [
            (
                "test result: ok. 2 passed; 0 failed; 4 ignored\ntest result: FAILED. 0 passed; 1 failed;",
                Some(3),
            ),
            (
                "1/2 Test #1: a ....   Passed    0.01 sec\n2/2 Test #2: b ....***Skipped   0.01 sec",
                Some(1),
            ),
            (
                "Ok:                 2   \nExpected Fail:      1   \nFail: 0\nSkipped: 5",
                Some(3),
            ),
            (
                "# TOTAL: 3\n\x1b[32m# PASS:  2\x1b[m\n# SKIP:  1\n# FAIL:  0",
                Some(2),
            ),
            ("# TOTAL: 1\n# PASS:  0\n# SKIP:  1", Some(0)),
            (
                "===== 1 failed, 2 passed, 1 skipped in 0.12s =====",
                Some(3),
            ),
            ("ok 1 - adds\nok 2 # SKIP no network\nnot ok 3", Some(2)),
            ("all is well", None),
        ] {
            assert_eq!(count(output, None), expected, "{output}");
        }
    }

    #[test]
    fn a_cargo_test_with_no_harness_is_one_test() {
        let empty = "     Running unittests src/lib.rs\n\nrunning 0 tests\n\ntest result: ok. 0 passed; 0 failed;\n";
        assert_eq!(count(empty, Some(BuildSystem::Cargo)), Some(0));
        assert_eq!(
            count(
                &format!("{empty}     Running tests/own.rs\n"),
                Some(BuildSystem::Cargo)
            ),
            Some(1)
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn more_output_never_lowers_a_count(output in r"((# PASS: |Ran |ok )[0-9]{1,22}( tests|é|)\n){0,6}") {
            prop_assert!(count(&(output.clone() + "# FAIL: 1\n"), None) >= count(&output, None).max(Some(1)));
        }
    }
}

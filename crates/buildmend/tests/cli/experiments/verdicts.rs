//! Each verdict, and what may and may not decide one.

use super::{C_SIDES, attempts, trial_of};
use crate::support::{Place, each};

const ERROR: &str = "{ echo \"a.c:1:1: error: 'x' undeclared\"; exit 1; }";
const OTHER_ERROR: &str = "{ echo \"a.c:1:1: error: expected ';' before '}' token\"; exit 1; }";
const CRASH: &str =
    "{ echo 'a.c:1:1: internal compiler error: in expand, at expr.cc:12'; exit 1; }";
const NO_GPU: &str = "echo 'CUDA error: no CUDA-capable device is detected'; exit 1";

/// Runs projects given as name, build script and test script, and checks each one's verdict and number of builds.
#[track_caller]
fn judge(cases: &[(&str, &str, &str, &str, usize)], options: &[&str]) -> serde_json::Value {
    let place = Place::new();
    for (name, build, test, ..) in cases {
        place.sided_project(name, build, test);
    }
    let names: Vec<&str> = cases.iter().map(|case| case.0).collect();
    let has_regressed = cases.iter().any(|case| case.3 == "regressed");
    let ran = place.run_experiment(
        "x",
        &names,
        &[&C_SIDES, options, &["--mode=test", "--no-cache"]].concat(),
    );
    let experiment = ran.exits(has_regressed.into()).json();
    for (name, _, _, verdict, builds) in cases {
        let trial = trial_of(&experiment, name);
        assert_eq!(
            (trial["verdict"].as_str().unwrap(), attempts(trial).len()),
            (*verdict, *builds),
            "{trial:#}"
        );
    }
    experiment
}

#[test]
fn a_compile_failure_is_confirmed_once_and_a_test_failure_three_times_a_side() {
    let (on_new, on_old) = (format!("old || {ERROR}"), format!("new || {ERROR}"));
    let experiment = judge(
        &[
            ("passes", "", "", "same-pass", 2),
            ("fails", ERROR, "", "same-fail", 2),
            (
                "differs",
                &format!("{on_old}; {OTHER_ERROR}"),
                "",
                "fails-differently",
                2,
            ),
            ("breaks", &on_new, "", "regressed", 3),
            ("mends", &on_old, "", "fixed", 3),
            (
                "test-breaks",
                "",
                "old || { echo 'FAIL: adds'; exit 1; }",
                "regressed",
                8,
            ),
            ("crashes", &format!("{on_old}; {CRASH}"), "", "regressed", 3),
        ],
        &["--no-repair"],
    );
    assert_eq!(experiment["counts"]["regressed"], 3);
    assert_eq!(
        trial_of(&experiment, "crashes")["cause"]["category"],
        "compiler-crash"
    );
    assert_eq!(trial_of(&experiment, "breaks")["root"], "breaks");
}

#[test]
fn an_old_side_that_fails_later_or_lacks_a_gpu_hides_no_regression() {
    let one_more = "echo 'FAIL: a'; if old; then echo 'PASS: b'; else echo 'FAIL: b'; fi";
    judge(
        &[
            (
                "later",
                &format!("old || {ERROR}"),
                "echo 'FAIL: a'; exit 1",
                "regressed",
                3,
            ),
            (
                "one-more",
                "",
                &format!("{one_more}; exit 1"),
                "regressed",
                8,
            ),
            (
                "gpu-later",
                &format!("old || {ERROR}"),
                NO_GPU,
                "regressed",
                3,
            ),
            (
                "gpu-one-more",
                "",
                &format!("{one_more}; {NO_GPU}"),
                "regressed",
                8,
            ),
            ("gpu", "", NO_GPU, "inconclusive", 2),
        ],
        &["--no-repair"],
    );
}

#[test]
fn a_limit_is_tried_again_with_more_room_and_only_one_that_was_met_excuses_a_failure() {
    let hog =
        |megabytes: u32| format!("old || perl -e 'vec($x, {megabytes} << 20, 8) = 1; sleep 1'");
    let full = "old || { echo 'cp: error writing x: No space left on device'; exit 1; }";
    judge(
        &[
            ("needs-more", &hog(130), "", "same-pass", 3),
            ("hog", &hog(400), "", "inconclusive", 3),
            ("sleeps", "old || sleep 600", "", "inconclusive", 3),
            ("says-full", full, "", "regressed", 3),
        ],
        &["--no-repair", "--memory=100MiB", "--silence=3s"],
    );
}

#[test]
fn both_sides_get_one_repair_and_a_fix_for_one_alone_is_a_difference() {
    needs_namespaces!();
    let needs = "echo '#include <sodium.h>' > a.c; cc -c a.c";
    let experiment = judge(
        &[
            ("both", needs, "", "same-pass", 2),
            (
                "then-breaks",
                &format!("{needs} && {{ old || {ERROR}; }}"),
                "",
                "regressed",
                4,
            ),
            (
                "new-alone",
                &format!("old || {{ {needs}; }}"),
                "",
                "regressed",
                3,
            ),
            (
                "old-alone",
                &format!("new || {{ {needs}; }}"),
                "",
                "fixed",
                4,
            ),
        ],
        &[crate::support::BOOKWORM],
    );
    assert_eq!(
        trial_of(&experiment, "both")["repairs"][0],
        "libsodium-dev (Debian)"
    );
    assert_eq!(
        trial_of(&experiment, "new-alone")["cause"]["subject"],
        "sodium.h"
    );
    assert_eq!(
        trial_of(&experiment, "then-breaks")["cause"]["category"],
        "compile-error"
    );
}

/// A coin toss is called a difference once in 128 times, and without confirmation once in two. These bounds fail by
/// chance once in 30,000 runs.
#[test]
fn tests_that_are_coin_tosses_are_flaky() {
    let place = Place::new();
    let names: Vec<String> = (0..24).map(|number| format!("coin{number}")).collect();
    for name in &names {
        place.sided_project(
            name,
            "",
            "[ $(od -An -N1 -tu1 /dev/urandom) -lt 128 ] || { echo 'FAIL: toss'; exit 1; }",
        );
    }
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let options = [&C_SIDES[..], &["--mode=test", "--no-repair", "--no-cache"]].concat();
    let experiment = place.run_experiment("x", &names, &options).json();
    let count = |wanted: &[&str]| {
        each(&experiment["trials"], "verdict")
            .iter()
            .filter(|v| wanted.contains(v))
            .count()
    };
    assert!(
        count(&["regressed", "fixed"]) <= 3 && count(&["flaky"]) > 0,
        "{}",
        experiment["counts"]
    );
}

#[test]
fn a_project_that_cannot_be_read_or_is_skipped_stops_no_other() {
    let place = Place::new();
    place
        .sided_project("good", "", "")
        .sided_project("untested", "", "exit 1")
        .sided_project("left", "exit 1", "");
    place.write(&[
        ("empty/README", ""),
        ("bad.toml", "source = ["),
        ("manifest/Cargo.toml", "[package]\n"),
    ]);
    place.write(&[(
        "overrides.toml",
        "[left]\nskip = true\n['./untested/']\nskip-tests = true\ntimeout = 90\n[typo]\nskip = true\n",
    )]);
    let projects = [
        "missing", "empty", "bad.toml", "manifest", "left", "untested", "good",
    ];
    let options = [&C_SIDES[..], &["--mode=test", "--overrides=overrides.toml"]].concat();
    let ran = place.run_experiment("x", &projects, &options).exits(0);
    assert!(
        ran.stderr.contains("the overrides name `typo`"),
        "{}",
        ran.stderr
    );
    let verdicts = [
        "broken",
        "broken",
        "broken",
        "broken",
        "skipped",
        "same-pass",
        "same-pass",
    ];
    assert_eq!(each(&ran.json()["trials"], "verdict"), verdicts);

    place
        .run_experiment("none", &["missing"], &C_SIDES)
        .refused(3, "no trial got as far as a comparison");
}

#[test]
fn regressions_only_builds_the_old_side_only_where_the_new_one_fails() {
    let cases = [
        ("passes", "", "", "same-pass", 1),
        ("breaks", &*format!("old || {ERROR}"), "", "regressed", 3),
    ];
    let experiment = judge(&cases, &["--regressions-only"]);
    assert!(
        trial_of(&experiment, "passes")["from"].is_null()
            && trial_of(&experiment, "breaks")["from"].is_string()
    );
}

#[test]
fn gcc_14_refuses_an_implicit_declaration_that_gcc_13_lets_through() {
    let place = Place::new();
    place.write(&[
        ("old/Makefile", "a: a.c\n"),
        (
            "old/a.c",
            "#include <errno.h>\nint main() { return puts(\"x\") < 0; }\n",
        ),
    ]);
    let experiment = place
        .run_experiment("x", &["old"], &["--from=gcc=13", "--to=gcc=14"])
        .failed();
    assert!(
        experiment["findings"][0]["cause"]["text"]
            .as_str()
            .unwrap()
            .contains("implicit declaration")
    );
}

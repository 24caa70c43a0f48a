//! What an experiment's pages say of its trials.

use serde_json::json;

use super::{fits_a_phone, in_folder, run_offered};
use crate::browser::Browser;
use crate::experiments::{C_SIDES, trial_of};
use crate::support::Place;

/// Links only with `-lm`, which repair can add with no download.
const NEEDS_LIBM: &str =
    "printf '#include <math.h>\\nint main(int n) { return cos(n); }' >m.c; cc m.c -o waves";

/// Opens the trial of `source` from the experiment's page at `index`.
fn open(browser: &Browser, index: &str, source: &str) {
    browser.go("about:blank");
    browser.go(&format!("{index}#trials?words={source}"));
    browser.sees("#shown", "1 of ");
    browser.click("#rows a");
    browser.sees("h1", source);
}

#[test]
fn trials_are_found_by_each_test_and_fix_and_tell_one_story() {
    let place = Place::new();
    let two_tests = "old && exit; echo 'FAIL: adds'; echo 'FAIL: carries'; exit 1";
    place
        .sided_project("two-tests", "", two_tests)
        .sided_project("both-need-it", NEEDS_LIBM, "echo 'PASS: runs'")
        .sided_project("fails-alike", NEEDS_LIBM, "echo 'FAIL: rounds'; exit 1")
        .sided_project(
            "twice-broken",
            &format!("old || {{ {NEEDS_LIBM}; }}"),
            "old || { echo 'FAIL: waves'; exit 1; }",
        );
    let options = ["--mode=test", "--workarounds", "--regressions-only"];
    let projects = ["two-tests", "both-need-it", "fails-alike", "twice-broken"];
    let experiment = place
        .run_experiment("x", &projects, &[&C_SIDES[..], &options].concat())
        .failed();
    let index = in_folder(&place, "x");
    let browser = Browser::at(&index);

    assert_eq!(
        trial_of(&experiment, "two-tests")["failed_tests"],
        json!(["adds", "carries"])
    );
    for file in ["report.md", "junit.xml", "results.json"] {
        let text = std::fs::read_to_string(place.path("x").join(file)).unwrap();
        assert!(text.contains("carries"), "{file}: {text}");
    }
    browser.press("/carries");
    browser.sees("#shown", "1 of 4 trials");
    browser.sees("#rows", "fails adds, carries");
    browser.go(&format!("{index}#trials?words=repaired"));
    browser.sees("#shown", "3 of 4 trials");

    // `--regressions-only` builds the old side of a project that needs a fix.
    open(&browser, &index, "both-need-it");
    browser.sees(".side:first-child .badge", "passed");
    browser.sees(".side:first-child .warning", "hides");
    browser.sees(".side:last-child", "It made waves");
    assert_eq!(
        browser.eval("main.textContent.includes('not built')"),
        false
    );

    open(&browser, &index, "twice-broken");
    browser.sees(".lead .sentence", "the new side fails in build");
    browser.sees(".lead .sentence", "it then fails in test");
    browser.sees(".side:last-child .badge", "failed in build");
    browser.sees(".side:last-child .afterwards", "then failed in test");
}

#[test]
fn a_sides_commands_fail_as_it_did_and_its_label_fits_a_phone() {
    let place = Place::new();
    // Its Makefile overrides CFLAGS, so only the side itself can give it a flag.
    let code = "#include <stdio.h>\n#include <stdlib.h>\nint main(void) {\n\
        puts(\"testing the error path\"); fflush(stdout);\n#ifdef NEW\nabort();\n#endif\n}\n";
    place.write(&[
        ("p/Makefile", "CFLAGS = -O1\nt: t.c\ncheck: t\n\t./t\n"),
        ("p/t.c", code),
    ]);
    let new = "--to=host+cflags=-DNEW -fno-omit-frame-pointer -fstack-protector-strong -fno-strict-aliasing";
    let experiment = place
        .run_experiment("x", &["p"], &["--from=host", new, "--mode=test"])
        .failed();
    let index = in_folder(&place, "x");
    let browser = Browser::at(&index);
    browser.sees(".finding .quote", "Aborted");
    fits_a_phone(&browser);
    browser.click(".finding h3 a");
    browser.sees(".side:last-child", "The fault is ");
    fits_a_phone(&browser);
    browser.click(".list li:last-child a");
    browser.sees(".lead .tag", "before");
    browser.go(&index);
    browser.click(".finding .quote a");
    browser.sees(".lead .tag", "-fno-strict-aliasing");
    fits_a_phone(&browser);

    let offers = "/buildmend build|dockerfile/.test(document.querySelector('.lead').textContent)";
    assert_eq!(browser.eval(offers), false);
    let lock = run_offered(&place, &browser, "export").exits(0).stdout;
    place.write(&[("side.lock", &lock)]);
    // The last run of the new side only confirmed it, with repair off.
    let attempts = experiment["trials"][0]["attempts"].as_array().unwrap();
    let confirming = attempts[attempts.len() - 2].as_str().unwrap();
    let next = place.run(&["--json", "show", confirming]).json()["next"].clone();
    assert_eq!(next, format!("buildmend replay {}", &confirming[..8]));
    for again in [
        run_offered(&place, &browser, "replay"),
        place.run(&["replay", "side.lock", "--source=p"]),
    ] {
        let said = again.exits(1).stdout;
        assert!(
            said.contains("Aborted") && !said.contains("buildmend build"),
            "{said}"
        );
    }
}

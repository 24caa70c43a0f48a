//! Jobs of GitHub Actions, as its runner writes them.

use buildmend_explain::{Category, Confidence, Explainer, Explanation, Origin, Outcome};

const END: &str = "Post job cleanup.\nCleaning up orphan processes\n";

fn explain(log: &str) -> Explanation {
    let stamped: String = log
        .lines()
        .map(|line| format!("2026-01-02T03:04:05.1234567Z {line}\n"))
        .collect();
    Explainer::new()
        .explain(stamped.as_bytes())
        .expect("reading memory cannot fail")
}

fn script(text: &str, output: &str) -> String {
    format!(
        "##[group]Run make\n{text}\nshell: /usr/bin/bash -e {{0}}\nenv:\n  ON_ERROR: fail\n##[endgroup]\n{output}\n"
    )
}

fn action(output: &str) -> String {
    format!("##[group]Run some/action@v1\nwith:\n  fail-on-error: true\n##[endgroup]\n{output}\n")
}

fn failing(output: &str) -> String {
    script(
        "make",
        &format!("{output}\n##[error]Process completed with exit code 1."),
    )
}

#[test]
fn an_annotation_fails_an_action_a_set_up_or_a_clean_up() {
    let noisy = script(
        "make",
        "a.c:1:10: fatal error: probe.h: No such file or directory",
    );
    let message = "##[error]The label is not allowed";
    for log in [
        noisy.clone() + &action(message) + END,
        format!("{message}\n"),
        format!("{noisy}Post job cleanup.\n{message}\n"),
    ] {
        let explanation = explain(&log);
        assert_eq!(
            (explanation.outcome, explanation.causes[0].text.as_str()),
            (Outcome::Failed, &message[9..]),
            "{log}"
        );
    }
}

#[test]
fn a_job_passed_only_if_nothing_in_its_last_step_says_otherwise() {
    let header = "a.c:1:10: fatal error: zlib.h: No such file or directory";
    for (log, outcome) in [
        (script("make || true", header) + END, Outcome::Passed),
        (action("done") + END, Outcome::Passed),
        (action(header) + END, Outcome::Failed),
        (
            script("make", "##[error]a.c:1:1: a problem matcher's find") + END,
            Outcome::Incomplete,
        ),
        (
            script("make", "##[error]The operation was canceled.") + END,
            Outcome::Failed,
        ),
        (script("make", "compiling"), Outcome::Incomplete),
    ] {
        assert_eq!(explain(&log).outcome, outcome, "{log}");
    }
}

#[test]
fn the_echoed_script_and_a_printed_diff_are_never_the_cause() {
    let log = script(
        "echo 'error: make: command not found'",
        "nothing to publish\n##[error]Process completed with exit code 1.",
    );
    assert_eq!(
        explain(&log)
            .causes
            .iter()
            .map(|cause| cause.text.as_str())
            .collect::<Vec<_>>(),
        ["nothing to publish"]
    );

    let hunk = "@@ -1,2 +1,2 @@\n a.c:1:10: fatal error: zlib.h: No such file or directory\n-raise Failure('cannot')\n+raise Failure(\"cannot\")\n";
    let log = failing(&format!(
        "format.....Failed\n- hook id: format\ndiff --git a/a b/a\n--- a/a\n+++ b/a\n{}",
        hunk.repeat(40)
    ));
    let causes = explain(&log).causes;
    assert!(
        causes[0].text == "format.....Failed" && causes.iter().all(|cause| cause.line < 12),
        "{causes:?}"
    );
}

#[test]
fn each_failure_of_a_large_log_has_its_cause() {
    let filler =
        "compiling one more of very many files, none of which has anything wrong with it\n"
            .repeat(80_000);
    let (early, late) = (
        failing("a.c:1:10: fatal error: zlib.h: No such file or directory"),
        "/usr/bin/ld: cannot find -lpng",
    );
    for end in [failing(late), format!("{late}\nmake: *** [a] Error 1\n")] {
        let causes = explain(&format!("{early}{filler}{end}")).causes;
        assert!(
            ["zlib.h", "png"].iter().all(|name| causes
                .iter()
                .any(|cause| cause.subject.as_deref() == Some(name))),
            "{causes:?}"
        );
    }
}

#[test]
fn advice_is_sure_only_where_nothing_speaks_against_it() {
    let first = |log: &str| explain(&failing(log)).causes.remove(0);
    let missing = |name: &str| format!("a.c:1:10: fatal error: {name}: No such file or directory");
    let plain = first(&missing("zlib.h"));
    assert_eq!(
        (plain.fixes[0].name.as_str(), plain.advice_confidence),
        ("zlib1g-dev", Some(Confidence::High))
    );
    let cross = first(&format!(
        "clang --target=aarch64-linux-gnu -c a.c\n{}",
        missing("bits/libc-header-start.h")
    ));
    assert!(
        cross.fixes[0].name.ends_with("libc6-dev-arm64-cross")
            && cross.verb_for_fixes() == "likely"
    );
    let old = first(
        "a.c:3:1: error: implicit declaration of function 'f' [-Wimplicit-function-declaration]",
    );
    assert!(
        old.advice
            .is_some_and(|advice| advice.contains("-Wno-error=implicit-function-declaration"))
    );

    assert!(!first("curl: (22) The requested URL returned error: 404").retry);
    assert!(first("curl: (22) The requested URL returned error: 503").retry);
    let panic = "thread 'main' panicked at build.rs:9:5:\nFailed to GET `https://a.example`: Dns Failed: resolve dns name";
    assert_eq!(first(panic).category, Category::Network);
    let under_uv = first(&format!(
        "  × Failed to build `blocks==0.1`\n  ├─▶ The build backend returned an error\n      {}",
        missing("zlib.h")
    ));
    assert_eq!(
        (under_uv.owner.as_deref(), under_uv.origin),
        (Some("blocks 0.1"), Some(Origin::Dependency))
    );
}

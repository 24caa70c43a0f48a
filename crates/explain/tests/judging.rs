//! How a log's parts add up to an outcome, causes and dismissals.

use buildmend_explain::{
    Category, Cause, Confidence, Explainer, Explanation, FileIndex, Novelty, Outcome,
    PackageManager,
};

const MISSING_ZLIB: &str =
    "gz.c:2:10: fatal error: zlib.h: No such file or directory\nmake: *** [gz.o] Error 1\n";

fn explain_with(explainer: &Explainer, log: &str) -> Explanation {
    explainer
        .explain(log.as_bytes())
        .expect("reading memory cannot fail")
}

fn explain(log: &str) -> Explanation {
    explain_with(&Explainer::new(), log)
}

fn first(log: &str) -> Cause {
    explain(log).causes.remove(0)
}

fn with_baseline(log: &str) -> Explainer {
    let mut explainer = Explainer::new();
    explainer
        .add_baseline(log.as_bytes())
        .expect("reading memory cannot fail");
    explainer
}

#[test]
fn the_cause_is_in_the_step_that_failed() {
    let explanation = explain(
        "##[group]Run ./setup.sh\n./setup.sh: line 3: ccache: command not found\n\
         ##[group]Run make\nsum.c:3:5: error: unknown type name 'uint'\n##[error]Process completed with exit code 2.\n\
         ##[group]Run ./upload.sh\n./upload.sh: line 1: aws: command not found\n",
    );
    assert_eq!(explanation.step.as_deref(), Some("make"));
    assert_eq!(
        explanation
            .causes
            .iter()
            .map(|cause| cause.line)
            .collect::<Vec<_>>(),
        [4]
    );
    assert_eq!(
        explanation
            .dismissed
            .iter()
            .map(|dismissed| dismissed.line)
            .collect::<Vec<_>>(),
        [2, 7]
    );
}

#[test]
fn outcomes_are_told_apart() {
    for (log, outcome) in [
        ("", Outcome::Incomplete),
        ("   Compiling error-chain v0.12.4\n", Outcome::Incomplete),
        (
            "-- Build files have been written to: /b\n",
            Outcome::Incomplete,
        ),
        ("checked 9 files, 0 failed\n", Outcome::Incomplete),
        (
            "/bin/sh: 1: ccache: not found\n    Finished `dev` profile [unoptimized] target(s) in 1s\n",
            Outcome::Passed,
        ),
        (
            "test a ... FAILED\ntest result: ok. 1 passed; 0 failed\n",
            Outcome::Failed,
        ),
        ("tuning\nthe tuning failed\n", Outcome::Failed),
        ("error: flat\nJob succeeded\n", Outcome::Passed),
    ] {
        let explanation = explain(log);
        assert_eq!(
            (explanation.outcome, explanation.causes.is_empty()),
            (outcome, outcome != Outcome::Failed),
            "{log}"
        );
    }
}

#[test]
fn an_unknown_tools_message_is_found_with_low_confidence() {
    let cause = first(include_str!("logs/unknown-tool.log"));
    assert_eq!((cause.line, cause.confidence), (6, Confidence::Low));
}

#[test]
fn each_failed_test_is_named_once_with_its_message() {
    for (log, confidence, expected) in [
        (
            include_str!("logs/cargo-test.log"),
            Confidence::High,
            [
                ("third_string", "assertion `left"),
                ("second_string", "assertion `left"),
            ],
        ),
        (
            include_str!("logs/pytest.log"),
            Confidence::Medium,
            [
                ("test_second", "assert 220 == 147"),
                ("TestStrings.test_third", "assert 330 == 196"),
            ],
        ),
    ] {
        let causes = explain(log).causes;
        assert_eq!(causes.len(), 2, "{causes:#?}");
        assert_eq!(causes[0].confidence, confidence);
        for (cause, (name, message)) in causes.iter().zip(expected) {
            assert_eq!(cause.subject.as_deref(), Some(name));
            assert!(cause.text.contains(message), "{}", cause.text);
        }
    }
}

#[test]
fn repeats_fold_into_one_cause() {
    let causes = explain(&MISSING_ZLIB.repeat(4)).causes;
    assert_eq!((causes.len(), causes[0].line, causes[0].repeats), (1, 1, 3));
}

#[test]
fn what_a_good_run_printed_is_discounted() {
    let noise = "./build.sh: line 9: ccache: command not found\n";
    let log = format!(
        "{noise}engrave: bar 41 is too long\n##[error]Process completed with exit code 1.\n"
    );
    assert_eq!(first(&log).line, 1);
    let explanation = explain_with(
        &with_baseline(&format!("{noise}engraved\nJob succeeded\n")),
        &log,
    );
    assert_eq!(
        (explanation.causes[0].line, explanation.causes[0].novelty),
        (2, Some(Novelty::New))
    );
    assert_eq!(explanation.dismissed[0].reason, "a good run printed it too");
}

#[test]
fn only_a_specific_cause_is_excused_as_already_failing() {
    let novelty =
        |baseline: &str, log: &str| explain_with(&with_baseline(baseline), log).causes[0].novelty;
    assert_eq!(
        novelty(MISSING_ZLIB, MISSING_ZLIB),
        Some(Novelty::AlreadyFailing)
    );
    assert_eq!(
        novelty(MISSING_ZLIB, &MISSING_ZLIB.replace("zlib", "lzma")),
        Some(Novelty::New)
    );
    assert_eq!(
        novelty("error: something broke\n", "error: something broke\n"),
        Some(Novelty::New)
    );
    assert_eq!(first(MISSING_ZLIB).novelty, None);
}

#[test]
fn the_package_manager_is_the_chosen_one_then_the_logs_then_the_fallback() {
    let command = |explainer: Explainer, log: &str| {
        explain_with(&explainer, log).causes[0].fixes[0]
            .command
            .clone()
    };
    let in_nix = format!("building '/nix/store/abc-gz.drv'...\n{MISSING_ZLIB}");
    let on_fedora = || Explainer::new().with_fallback_package_manager(PackageManager::Dnf);
    assert_eq!(
        command(on_fedora(), MISSING_ZLIB),
        "sudo dnf install zlib-devel"
    );
    assert_eq!(command(on_fedora(), &in_nix), "nix-shell -p zlib");
    assert_eq!(
        command(
            on_fedora().with_package_manager(PackageManager::Brew),
            &in_nix
        ),
        "brew install zlib"
    );
}

#[test]
fn a_file_index_fills_gaps_in_the_table_but_cannot_supply_a_command() {
    struct Always(&'static str);
    impl FileIndex for Always {
        fn debian_package(&self, _: &Cause) -> Option<String> {
            Some(self.0.into())
        }
    }
    let names = |answer, log: &str| -> Vec<String> {
        explain_with(&Explainer::new().with_file_index(Always(answer)), log)
            .causes
            .remove(0)
            .fixes
            .into_iter()
            .map(|fix| fix.name)
            .collect()
    };
    let unknown = MISSING_ZLIB.replace("zlib", "tuner");
    assert_eq!(names("libtuner-dev", &unknown), ["libtuner-dev"]);
    assert_eq!(names("libtuner-dev", MISSING_ZLIB), ["zlib1g-dev"]);
    assert_eq!(names("x; reboot", &unknown), [""; 0]);
}

#[test]
fn a_cause_far_from_the_end_of_a_large_log_keeps_its_line_number() {
    let routine = format!("[12/900] Building C object {}.c.o\n", "src/part".repeat(20));
    let (before, after) = (routine.repeat(3_000), routine.repeat(25_000));
    let log = format!(
        "{before}\x1b[1mgz.c:2:10: \x1b[31mfatal error: \x1b[0mzlib.h: No such file or directory\n{after}ninja: build stopped: subcommand failed.\n"
    );
    let cause = first(&log);
    assert_eq!(
        (cause.line, cause.category),
        (3_001, Category::MissingHeader)
    );
    assert_eq!(
        first(&log.replace('\n', " ")).subject.as_deref(),
        Some("zlib.h")
    );
}

#[test]
fn no_part_of_an_explanation_holds_a_secret() {
    let log = "##[group]Run deploy --token s3cr3tvalue\nexport API_TOKEN=s3cr3tvalue\n\
               fatal: repository 'https://ann:s3cr3tvalue@git.example/x' not found\n##[error]Process completed with exit code 1.\n";
    let json = serde_json::to_string(&explain(log)).unwrap();
    assert!(
        json.contains("ann:***@git.example") && !json.contains("s3cr3t"),
        "{json}"
    );
}

#[test]
fn a_message_that_ends_in_a_colon_takes_the_line_under_it_masked() {
    assert_eq!(
        first("error: no such tuning:\n\n  drop-d").text,
        "error: no such tuning: drop-d"
    );
    assert_eq!(
        first(&format!("error: bad signer:\n  {}", "a1B2".repeat(16))).text,
        "error: bad signer: ***"
    );
}

#[test]
fn a_program_that_dies_is_not_blamed_on_its_last_words_unless_they_say_why() {
    let first = |output: String| {
        let explanation = Explainer::new().explain_failure(output.as_bytes());
        explanation.unwrap().causes.remove(0).text
    };
    let gave_up = "make: *** [Makefile:3: check] Error 134";
    for (death, after) in [
        ("make: *** [Makefile:3: check] Aborted", ""),
        ("make[1]: *** [Makefile:3: check] Illegal instruction", ""),
        ("Aborted", gave_up),
        ("Aborted", ""),
        ("Aborted (core dumped)", gave_up),
        ("Floating point exception", gave_up),
        ("run.sh: line 2:    41 Aborted                 ./t", gave_up),
    ] {
        let output = format!("./t\ntesting the error path\n{death}\n{after}\n");
        assert_eq!(first(output), death);
    }
    for reason in [
        "t: t.c:3: main: Assertion `sum == 2' failed.",
        "terminate called after throwing an instance of 'Flat'\n  what():  flat string",
    ] {
        for death in [&format!("Aborted\n{gave_up}"), "make: *** [check] Aborted"] {
            assert!(reason.ends_with(&first(format!("{reason}\n{death}\n"))));
        }
    }
}

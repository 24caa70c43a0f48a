//! What a caller that mends Cargo builds relies on.

use buildmend_explain::{Category, Cause, Ecosystem, Explainer, Outcome};

/// Captured from `cargo build --keep-going` of six packages, each broken in its own way.
const KEEP_GOING: &str = include_str!("logs/cargo-keep-going.log");

fn causes(log: &str) -> Vec<Cause> {
    Explainer::new()
        .explain_failure(log.as_bytes())
        .expect("reading memory cannot fail")
        .causes
}

#[test]
fn each_failed_package_has_its_own_cause() {
    let mut headlines: Vec<String> = causes(KEEP_GOING).iter().map(Cause::headline).collect();
    headlines.sort();
    assert_eq!(
        headlines,
        [
            "compile error: E0308, in d-sys 0.1.0",
            "failure, in the build script of c-sys 0.1.0",
            "missing header io.h, needed by the build script of b-sys 0.1.0",
            "missing library nobar, needed by e-sys 0.1.0",
            "missing library nofoo, needed by e-sys 0.1.0",
            "missing package tonegen (needs >= 1.0), needed by the build script of a-sys 0.1.0",
            "missing tool nvccx, needed by the build script of f-sys 0.1.0",
        ]
    );
}

#[test]
fn a_cause_carries_what_repair_needs() {
    let causes = causes(KEEP_GOING);
    let of = |category| {
        causes
            .iter()
            .find(|cause| cause.category == category)
            .unwrap()
    };
    assert_eq!(
        of(Category::MissingHeader).path.as_deref(),
        Some("wave/io.h")
    );
    assert_eq!(
        of(Category::MissingPackage).ecosystem,
        Some(Ecosystem::PkgConfig)
    );
    assert_eq!(
        of(Category::Other).text,
        "the frobnicator is out of tune; set FROB_DIR"
    );
    assert_eq!(of(Category::Other).variables, ["FROB_DIR", "FROB_HOME"]);
}

#[test]
fn a_known_failure_always_has_a_cause() {
    let explanation = Explainer::new()
        .explain_failure("tuning\nthe string snapped\n".as_bytes())
        .unwrap();
    assert_eq!(explanation.outcome, Outcome::Failed);
    assert_eq!(explanation.causes[0].text, "the string snapped");
}

#[test]
fn a_cause_survives_storage() {
    let causes = causes(KEEP_GOING);
    assert_eq!(
        serde_json::from_str::<Vec<Cause>>(&serde_json::to_string(&causes).unwrap()).unwrap(),
        causes
    );
}

#[test]
fn a_denied_lint_is_a_lint_however_far_its_note_stands() {
    let code = "4 | |     step();\n".repeat(60);
    for note in [
        "  = note: `#[deny(unconditional_recursion)]` on by default",
        "  = note: `-D clippy::too-many-lines` implied by `-D warnings`",
        "note: the lint level is defined here",
    ] {
        let log =
            format!("error: this function is unwise\n --> src/a.rs:3:1\n  |\n{code}  |\n{note}\n");
        assert_eq!(causes(&log)[0].category, Category::Lint, "{note}");
        let after_an_error = format!("error: unexpected token\n --> src/b.rs:1:1\n\n{log}");
        assert_eq!(
            causes(&after_an_error)[0].category,
            Category::CompileError,
            "{note}"
        );
    }
}

#[test]
fn a_lint_that_fires_again_is_folded_into_the_first() {
    let lint = "error: usage of an `unsafe` block\n --> src/a.rs:3:1\n";
    let causes = causes(&format!(
        "{lint}  = note: requested on the command line with `-F unsafe-code`\n\n{lint}"
    ));
    assert_eq!(
        (causes.len(), causes[0].category, causes[0].repeats),
        (1, Category::Lint, 1)
    );
}

#[test]
fn the_notes_under_an_error_are_never_causes() {
    let notes = "  = help: the call failed: expected `u8`, but cannot find it\n  = warning: it will become a hard error\n";
    let progress = "   Compiling tuner v1.0.0\n".repeat(30);
    let log = format!(
        "error[E0308]: mismatched types\n --> src/a.rs:3:1\n  |\n3 | fail(\"error: flat\");\n  |\n{notes}\n{progress}\
         warning: unused result\n --> src/a.rs:9:1\n  |\n{notes}\nerror: could not compile `demo` (lib)\n"
    );
    assert_eq!(
        causes(&log)
            .iter()
            .map(|cause| cause.line)
            .collect::<Vec<_>>(),
        [1]
    );
}

#[test]
fn a_panic_is_told_by_its_message_however_mild() {
    let log = "   Compiling tuner-sys v2.0.0\nerror: failed to run custom build command for `tuner-sys v2.0.0`\n\n\
        Caused by:\n  process didn't exit successfully: `/t/build-script-build` (exit status: 101)\n  --- stdout\n  \
        Using feature static=true\n\n  --- stderr\n\n  \
        thread 'main' (67) panicked at /c/registry/src/index-1949cf8c6b5b557f/tuner-sys-2.0.0/build.rs:113:9:\n  \
        frob is required to compile tuner-sys with the selected set of features\n  \
        note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace\n";
    assert!(
        causes(log)[0].text.starts_with("frob is required"),
        "{:?}",
        causes(log)[0]
    );
}

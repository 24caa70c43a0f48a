//! Whole logs, each with the lines that state its cause. All are model-labelled.

use std::fs::{self, File};
use std::path::Path;

use buildmend_explain::{Cause, Ecosystem, Explainer, Outcome};
use serde::Deserialize;

/// What is left out, or empty, is not checked.
#[derive(Deserialize)]
struct Case {
    log: String,
    /// `none` where nothing failed.
    category: String,
    /// Other fair categories.
    #[serde(default)]
    also: Vec<String>,
    /// Every line that states the cause.
    lines: Vec<u64>,
    /// Every fair name, in lower case.
    subject: Vec<String>,
    ecosystem: Option<Ecosystem>,
    found: Option<String>,
    required: Option<String>,
}

impl Case {
    fn is_met_by(&self, cause: &Cause) -> bool {
        let subject = cause.subject.as_deref().unwrap_or_default().to_lowercase();
        let name = subject.rsplit('/').next().unwrap_or_default();
        self.lines.contains(&cause.line)
            && self
                .also
                .iter()
                .chain([&self.category])
                .any(|fair| fair == cause.category.as_str())
            && (self.subject.is_empty()
                || self
                    .subject
                    .iter()
                    .any(|fair| *fair == subject || fair == name))
            && (self.ecosystem.is_none() || self.ecosystem == cause.ecosystem)
            && (self.found.is_none() || self.found == cause.found)
            && (self.required.is_none() || self.required == cause.required)
    }
}

fn check(folder: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests")
        .join(folder);
    let cases = fs::read_to_string(folder.join("cases.jsonl")).expect("a list of cases");
    let logs = fs::read_dir(&folder).expect("a folder of logs").count() - 1;
    assert_eq!(cases.lines().count(), logs, "each log needs a case");

    let mut misses = Vec::new();
    for row in cases.lines() {
        let case: Case = serde_json::from_str(row).expect(row);
        let explanation = File::open(folder.join(&case.log))
            .and_then(|log| Explainer::new().explain(log))
            .expect(row);
        match explanation.causes.first() {
            Some(cause) if case.is_met_by(cause) => {}
            None if case.category == "none" && explanation.outcome == Outcome::Passed => {}
            Some(cause) => misses.push(format!(
                "{}: line {}, {}",
                case.log,
                cause.line,
                cause.headline()
            )),
            None => misses.push(format!(
                "{}: {:?}, with no cause",
                case.log, explanation.outcome
            )),
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

/// Model-written, each with lines that mislead.
#[test]
fn native_gpu_and_packaging_builds() {
    check("native_logs");
}

/// Model-written, each after the public bug report that it names.
#[test]
fn bug_reports() {
    check("reports");
}

/// Captured from small builds with the real tools, each broken in one way, or noisy and passing.
#[test]
fn captured_builds() {
    check("captured");
}

//! Whole logs of native, GPU and packaging builds, each with lines that mislead. The logs in `native_logs/` are
//! model-written and model-labelled.

use std::fs::{self, File};
use std::path::Path;

use buildmend_explain::{Cause, Ecosystem, Explainer, Outcome};
use serde::Deserialize;

/// What is left out, or empty, is not checked.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    log: String,
    /// `none` where nothing failed.
    category: String,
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
        self.lines.contains(&cause.line)
            && self.category == cause.category.as_str()
            && (self.subject.is_empty() || self.subject.contains(&subject))
            && (self.ecosystem.is_none() || self.ecosystem == cause.ecosystem)
            && (self.found.is_none() || self.found == cause.found)
            && (self.required.is_none() || self.required == cause.required)
    }
}

#[test]
fn each_log_gets_its_line_category_and_names() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/native_logs");
    let cases = fs::read_to_string(folder.join("cases.jsonl")).unwrap();
    let logs = fs::read_dir(&folder).unwrap().count() - 1;
    assert_eq!(cases.lines().count(), logs, "each log needs a case");

    let explainer = Explainer::new();
    let mut misses = Vec::new();
    for row in cases.lines() {
        let case: Case = serde_json::from_str(row).unwrap();
        let explanation = explainer.explain(File::open(folder.join(&case.log)).unwrap()).unwrap();
        match explanation.causes.first() {
            Some(cause) if case.is_met_by(cause) => {}
            None if case.category == "none" && explanation.outcome == Outcome::Passed => {}
            Some(cause) => misses.push(format!("{}: line {}, {}", case.log, cause.line, cause.headline())),
            None => misses.push(format!("{}: {:?}, with no cause", case.log, explanation.outcome)),
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

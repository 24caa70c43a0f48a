//! The logs in `reports/` are model-written and model-labelled, each after the public bug report that it names.

use std::fs::{self, File};
use std::path::Path;

use buildmend_explain::Explainer;
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    log: String,
    lines: Vec<u64>,
    category: String,
    also: Vec<String>,
}

#[test]
fn each_report_gets_its_line_and_category() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reports");
    let cases = fs::read_to_string(folder.join("cases.jsonl")).unwrap();
    let is_missed = |case: &Case| {
        let explanation = Explainer::new().explain(File::open(folder.join(&case.log)).unwrap()).unwrap();
        let Some(cause) = explanation.causes.first() else { return case.category != "none" };
        let mut fair = case.also.iter().chain([&case.category]);
        !(case.lines.contains(&cause.line) && fair.any(|category| category == cause.category.as_str()))
    };
    let cases = cases.lines().map(|row| serde_json::from_str::<Case>(row).unwrap());
    assert_eq!(cases.filter(is_missed).map(|case| case.log).collect::<Vec<_>>(), [""; 0]);
}

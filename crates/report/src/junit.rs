//! `junit.xml`: a case for each trial. Only a confirmed regression is a failure, as with the exit status.

use std::io::{self, Write};
use std::time::Duration;

use buildmend_model::text::{one_line, sanitize};
use buildmend_model::{BuildRecord, Experiment, Outcome, Result, Trial, Verdict};
use buildmend_store::Store;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

const WIDEST: usize = 1000;

pub(crate) fn write_experiment(
    store: &Store,
    experiment: &Experiment,
    out: &mut dyn Write,
) -> Result<()> {
    let name = one_line(&experiment.name, WIDEST);
    let mut suite = TestSuite::new(&name);
    for (key, side) in [
        ("from", &experiment.config.from),
        ("to", &experiment.config.to),
    ] {
        suite.add_property((key, sanitize(&side.to_string()).as_str()));
    }
    for found in Verdict::ALL
        .into_iter()
        .flat_map(|verdict| store.each_trial(experiment, verdict))
    {
        let (_, trial) = found?;
        let mut case = case(&name, &trial.source, status(&trial), trial.seconds);
        let details = details(&trial);
        if !details.is_empty() {
            case.set_system_out(details.join("\n"));
        }
        suite.add_test_case(case);
    }
    write(suite, out)
}

pub(crate) fn write_build(build: &BuildRecord, out: &mut dyn Write) -> Result<()> {
    let mut status = match build.outcome {
        Outcome::Passed => TestCaseStatus::success(),
        Outcome::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Outcome::Unfinished => TestCaseStatus::skipped(),
    };
    let causes = build.causes();
    if let Some(first) = causes.first() {
        let lines: Vec<_> = causes
            .iter()
            .map(|cause| numbered(cause.line, &cause.text))
            .collect();
        status
            .set_type(first.category.as_str())
            .set_message(one_line(&first.headline(), WIDEST));
        status.set_description(lines.join("\n"));
    }
    let mut suite = TestSuite::new("buildmend");
    suite.add_test_case(case("buildmend", &build.source, status, build.seconds));
    write(suite, out)
}

/// What its message leaves out, a line each.
fn details(trial: &Trial) -> Vec<String> {
    let tests = trial.failed_tests.iter();
    let mut lines = Vec::from_iter(trial.reason.clone());
    lines.extend(tests.map(|name| format!("failed test: {name}")));
    lines.extend(trial.repairs_in_words());
    lines.iter().map(|line| one_line(line, WIDEST)).collect()
}

fn status(trial: &Trial) -> TestCaseStatus {
    let mut status = match trial.verdict {
        Verdict::SamePass | Verdict::Fixed => return TestCaseStatus::success(),
        Verdict::Regressed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::skipped(),
    };
    let why = trial
        .cause
        .as_ref()
        .map(|cause| cause.text.as_str())
        .or(trial.reason.as_deref());
    let message: Vec<_> = [Some(trial.verdict.name()), trial.root.as_deref(), why]
        .into_iter()
        .flatten()
        .collect();
    status.set_message(one_line(&message.join(": "), WIDEST));
    if let Some(cause) = trial
        .cause
        .as_ref()
        .filter(|_| trial.verdict == Verdict::Regressed)
    {
        status.set_type(cause.category.as_str());
        status.set_description(format!(
            "{}\nreproduce: buildmend replay {}",
            numbered(cause.line, &cause.text),
            cause.build
        ));
    }
    status
}

fn numbered(line: u64, text: &str) -> String {
    format!("line {line}: {}", one_line(text, WIDEST))
}

fn case(class: &str, source: &str, status: TestCaseStatus, seconds: f64) -> TestCase {
    let mut case = TestCase::new(one_line(source, WIDEST), status);
    case.set_classname(class)
        .set_time(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    case
}

fn write(suite: TestSuite, out: &mut dyn Write) -> Result<()> {
    let mut report = Report::new("buildmend");
    report.add_test_suite(suite);
    Ok(report.serialize(out).map_err(io::Error::other)?)
}

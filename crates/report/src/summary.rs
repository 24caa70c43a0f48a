//! An experiment's `report.md`.

use buildmend_format::markdown::{Comment, code, quotation};
use buildmend_model::text::{self, counted, grouped};
use buildmend_model::{Experiment, Result, State, Trial, Verdict};
use buildmend_store::Store;

use crate::findings::{Finding, MOST_REPAIRS, findings};

/// Further findings get a line each.
const FINDINGS_IN_FULL: usize = 20;
const MOST_OF_A_VERDICT: usize = 50;
/// Of one project. `results.json` has the others.
const MOST_TESTS: usize = 20;
const LISTED: [Verdict; 5] = [
    Verdict::Fixed,
    Verdict::FailsDifferently,
    Verdict::Flaky,
    Verdict::Inconclusive,
    Verdict::Broken,
];

pub(crate) fn of(store: &Store, experiment: &Experiment) -> Result<String> {
    let (state, counts) = (store.state(experiment)?, store.counts(experiment)?);
    let count = |verdict| counts.get(&verdict).copied().unwrap_or_default();
    let findings = findings(store, experiment)?;
    let mut comment = Comment::default();

    let headline = match count(Verdict::Regressed) {
        0 if !counts.keys().any(|verdict| verdict.is_a_comparison()) => {
            "nothing was compared".into()
        }
        0 => "no confirmed regression".into(),
        regressed => counted(regressed, "confirmed regression"),
    };
    comment.add(&format!("## {}: {headline}", code(&experiment.name)));
    let [from, to] =
        [&experiment.config.from, &experiment.config.to].map(|side| code(&side.to_string()));
    let so_far = match state {
        State::Finished => String::new(),
        State::OnFarm => format!(
            " **It is on a farm, with {} collected.**",
            grouped(counts.values().sum())
        ),
        _ => format!(
            " **It is {}, with {} done.**",
            state.name(),
            grouped(counts.values().sum())
        ),
    };
    comment.add(&format!(
        "From {from} to {to}, over {}.{so_far}",
        counted(experiment.total, "project")
    ));
    for note in store.notes(experiment)? {
        comment.add(&code(&note));
    }
    let rows = counts
        .iter()
        .map(|(verdict, &count)| format!("\n| {} | {} |", verdict.name(), grouped(count)));
    comment.add(&format!(
        "| verdict | trials |\n|---|--:|{}",
        rows.collect::<String>()
    ));

    let (largest, smaller) = findings.split_at(findings.len().min(FINDINGS_IN_FULL));
    for finding in largest {
        comment.add(&in_full(finding));
    }
    comment.list(
        "Smaller findings",
        smaller.len() as u64,
        smaller.iter().map(in_brief),
    );
    let trials = |verdict| {
        store
            .each_trial(experiment, verdict)
            .map(|found| found.map(|(_, trial)| trial))
    };
    let ungrouped = count(Verdict::Regressed)
        .saturating_sub(findings.iter().map(|finding| finding.count).sum());
    let has_no_root = |found: &Result<Trial>| {
        !matches!(
            found,
            Ok(Trial {
                root: Some(_),
                cause: Some(_),
                ..
            })
        )
    };
    let rootless = trials(Verdict::Regressed)
        .filter(has_no_root)
        .take(ungrouped as usize);
    comment.list(
        "Regressions with no known root",
        ungrouped,
        listed(rootless)?,
    );
    let with_tests = with_failed_tests(trials(Verdict::Regressed))?;
    comment.list(
        "Failed tests of the regressed projects",
        with_tests.len() as u64,
        with_tests,
    );
    for verdict in LISTED {
        comment.list(verdict.name(), count(verdict), listed(trials(verdict))?);
    }
    let repairs = store.common_repairs(experiment, MOST_REPAIRS)?;
    let described = repairs
        .iter()
        .map(|(package, count)| format!("{}: {}", code(package), counted(*count, "project")));
    comment.list(
        "Packages that repair added most often",
        repairs.len() as u64,
        described,
    );
    Ok(comment.finish())
}

fn in_full(
    Finding {
        root,
        cause,
        count,
        projects,
        bisect,
        ..
    }: &Finding,
) -> String {
    let mut names: Vec<_> = projects.iter().map(|(_, source)| code(source)).collect();
    let others = count.saturating_sub(names.len() as u64);
    names.extend((others > 0).then(|| format!("and {} more", grouped(others))));
    format!(
        "### {}: {}\n\n{}\n\nProjects: {}\n\nReproduce: {}{}",
        code(root),
        counted(*count, "project"),
        quotation([(cause.line, true, cause.text.as_str())]),
        names.join(", "),
        code(&format!("buildmend replay {}", cause.build)),
        bisect
            .as_ref()
            .map(|command| format!("\n\nSince when: {}", code(command)))
            .unwrap_or_default(),
    )
}

fn in_brief(finding: &Finding) -> String {
    format!(
        "{} ({}): {}",
        code(&finding.root),
        counted(finding.count, "project"),
        code(&finding.cause.text)
    )
}

fn with_failed_tests(trials: impl Iterator<Item = Result<Trial>>) -> Result<Vec<String>> {
    let mut items = Vec::new();
    for trial in trials {
        let trial = trial?;
        if !trial.failed_tests.is_empty() {
            items.push(format!("{}: {}", code(&trial.source), failed_tests(&trial)));
        }
    }
    Ok(items)
}

fn failed_tests(trial: &Trial) -> String {
    let names = Vec::from_iter(trial.failed_tests.iter().map(|name| code(name)));
    text::listed(&names, MOST_TESTS)
}

fn listed(trials: impl Iterator<Item = Result<Trial>>) -> Result<Vec<String>> {
    let item = |trial: Trial| {
        let mut item = code(&trial.source);
        let message = trial.cause.as_ref().map(|cause| &cause.text);
        if let Some(why) = message.or(trial.reason.as_ref()) {
            item += &format!(": {}", code(why));
        }
        if !trial.failed_tests.is_empty() {
            item += &format!("; failed tests: {}", failed_tests(&trial));
        }
        item
    };
    trials
        .take(MOST_OF_A_VERDICT)
        .map(|found| found.map(item))
        .collect()
}

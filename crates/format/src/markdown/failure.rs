//! Why a build or some logs failed.

use buildmend_explain::{Attribution, Cause, Explanation, Novelty};
use buildmend_model::text::{counted, duration, one_line};
use buildmend_model::{BuildRecord, Outcome, Round, Work};

use super::{Comment, code, quotation};

/// Further causes get a line each.
const CAUSES_IN_FULL: usize = 3;

/// Logs under their names. Those that failed come first, and of several, each has one cause in full.
pub fn explanations(logs: &[(String, Explanation)]) -> String {
    let (failed, others): (Vec<_>, Vec<_>) =
        logs.iter().partition(|(_, log)| !log.causes.is_empty());
    let in_full = if failed.len() > 1 { 1 } else { CAUSES_IN_FULL };
    let mut comment = Comment::default();
    for (name, log) in failed.iter().chain(&others) {
        let outcome = match (log.outcome, &log.step) {
            (buildmend_explain::Outcome::Failed, Some(step)) => format!("failed in {}", code(step)),
            (buildmend_explain::Outcome::Failed, None) => "failed".into(),
            (buildmend_explain::Outcome::Passed, _) => "passed".into(),
            _ => "stops with no verdict, and nothing in it failed".into(),
        };
        comment.add(&format!(
            "## {} {outcome}",
            if name == "-" {
                "The log".into()
            } else {
                code(name)
            }
        ));
        add_causes(&mut comment, &log.causes, in_full);
        add_fault(&mut comment, log.fault.as_ref());
        if logs.len() == 1 {
            let reasons = log
                .dismissed
                .iter()
                .map(|line| format!("{} ({})", at(line.line, &line.text), code(&line.reason)));
            comment.list("Dismissed lines", log.dismissed.len() as u64, reasons);
        }
    }
    comment.finish()
}

pub fn build(build: &BuildRecord) -> String {
    let (id, round) = (build.short_id(), build.last_round().map(|(_, round)| round));
    let outcome = match build.outcome {
        Outcome::Passed if build.fixes.is_empty() => "passed".into(),
        Outcome::Passed => format!("passed with {}", counted(build.fixes.len() as u64, "fix")),
        Outcome::Failed => round.map_or("failed".into(), how_it_ended),
        Outcome::Unfinished => "has not finished".into(),
    };
    let mut comment = Comment::default();
    comment.add(&format!(
        "## {} {outcome}",
        code(&build.project.to_string())
    ));
    if let Some(work) = build
        .work
        .as_ref()
        .filter(|_| build.outcome == Outcome::Passed)
    {
        comment.add(&format!(
            "With {}.",
            code(&work.in_words(build.project.system))
        ));
        comment.list(
            "Left out",
            work.left_out.len() as u64,
            work.left_out.iter().map(|part| code(part)),
        );
    }
    if let Some(names) = build.work.as_ref().and_then(Work::made_in_words) {
        comment.add(&format!("It made {}.", code(&names)));
    }
    if let Some(patch) = build.patch() {
        comment.add(&format!(
            "Its copy of {} was patched: `buildmend export {id} --as patch`",
            code(&patch.name)
        ));
    }
    for warning in build.workaround_warnings() {
        comment.add(&format!("**Warning:** {}", code(&warning)));
    }
    if let Some(cuda) = build.cuda() {
        comment.add(&format!("It has {}.", code(&cuda.to_string())));
    }
    let downloads = build.downloads.iter().map(|each| {
        format!(
            "{} at {}",
            code(&each.url),
            code(
                each.sha256
                    .as_ref()
                    .or(each.commit.as_ref())
                    .map_or("", |pin| pin)
            )
        )
    });
    comment.list("Downloads", build.downloads.len() as u64, downloads);
    let off = build
        .features_off
        .iter()
        .map(|off| format!("{}, {}", code(&off.name), at(off.line, &off.text)));
    comment.list(
        "Features that are off",
        build.features_off.len() as u64,
        off,
    );
    if build.outcome == Outcome::Passed && !build.fixes.is_empty() {
        let fixes: Vec<_> = build
            .fixes
            .iter()
            .map(|fix| format!("- {}", code(&fix.to_string())))
            .collect();
        comment.add(&fixes.join("\n"));
        comment.add(&format!(
            "To take them with you: `buildmend export {id} --as github-actions`"
        ));
    }
    add_causes(&mut comment, build.causes(), CAUSES_IN_FULL);
    if build.outcome == Outcome::Failed {
        comment.add(&build.why_stopped());
        add_fault(&mut comment, build.fault.as_ref());
    }
    comment.add(&format!("Reproduce: `buildmend replay {id}`"));
    comment.list(
        "Notes",
        build.notes.len() as u64,
        build.notes.iter().map(|note| code(note)),
    );
    comment.list(
        "Rounds",
        build.rounds.len() as u64,
        build.rounds.iter().map(in_brief),
    );
    comment.finish()
}

fn add_fault(comment: &mut Comment, fault: Option<&Attribution>) {
    if let Some(fault) = fault {
        comment.add(&format!("Fault: {}", code(&fault.to_string())));
    }
}

fn how_it_ended(round: &Round) -> String {
    round.failed_phase().map_or("passed".into(), |phase| {
        format!("failed in {}", code(&phase.name.to_string()))
    })
}

fn in_brief(round: &Round) -> String {
    let cause = round
        .causes
        .first()
        .map(|cause| format!(": {}", code(&cause.summary())))
        .unwrap_or_default();
    let fixes: String = round
        .fixes
        .iter()
        .map(|fix| format!("; added {}", code(&fix.to_string())))
        .collect();
    format!(
        "{} ({}){cause}{fixes}",
        how_it_ended(round),
        duration(round.seconds())
    )
}

fn add_causes(comment: &mut Comment, causes: &[Cause], in_full: usize) {
    let (first, rest) = causes.split_at(causes.len().min(in_full));
    for cause in first {
        let novelty = match cause.novelty {
            Some(Novelty::New) => ", new",
            Some(_) => ", already failing",
            None => "",
        };
        let mut parts = vec![format!(
            "**{}** ({} confidence{novelty})",
            code(&cause.headline()),
            cause.confidence
        )];
        // Several messages may share a line's number, so the context's own order counts.
        let mut lines = Vec::new();
        for near in &cause.context {
            let text = if near.is_cause {
                &cause.text
            } else {
                &near.text
            };
            lines.push((near.line, near.is_cause, text.as_str()));
        }
        if !cause.context.iter().any(|near| near.is_cause) {
            lines.push((cause.line, true, cause.text.as_str()));
        }
        parts.push(quotation(lines));
        parts.extend(cause.fixes.iter().map(|fix| {
            format!(
                "{} (not verified): {}",
                crate::before_a_fix(cause),
                code(&fix.command)
            )
        }));
        // Advice is a rule's own prose, with its own code spans, and never comes from a log.
        parts.extend(
            cause
                .advice
                .iter()
                .map(|advice| format!("Hint: {}", one_line(advice, 1000))),
        );
        parts.extend(cause.retry.then(|| "Running it again may help.".into()));
        comment.add(&parts.join("\n\n"));
    }
    comment.list(
        "Other causes",
        rest.len() as u64,
        rest.iter().map(|cause| at(cause.line, &cause.text)),
    );
}

fn at(line: u64, text: &str) -> String {
    format!("line {line}: {}", code(text))
}

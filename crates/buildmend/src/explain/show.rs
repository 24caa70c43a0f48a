//! An explanation as a person reads it.

use std::io::{self, Write};

use buildmend_explain::{Attribution, Cause, Confidence, Novelty, Origin, Outcome};
use buildmend_model::text::one_line;

use super::{Explained, Summary};
use crate::output::{BAD, BOLD, FAINT, GOOD, LABEL, sanitize};

/// Further causes get a line each.
const CAUSES_IN_FULL: usize = 3;
const CAUSES_LISTED: usize = 10;
const DISMISSED_LISTED: usize = 5;
const WIDEST_CONTEXT: usize = 160;

pub(super) fn explanation(explained: &Explained, follows_another: bool) -> io::Result<()> {
    let out = &mut anstream::stdout().lock();
    if follows_another {
        writeln!(out)?;
    }
    let (log, explanation) = (sanitize(&explained.log), &explained.explanation);
    let log = if log == "-" { "standard input" } else { &log };
    match (explanation.outcome, &explanation.step) {
        (Outcome::Failed, Some(step)) => {
            writeln!(out, "{log}: {BAD}failed{BAD:#} in `{}`", one_line(step, 80))?
        }
        (Outcome::Failed, None) => writeln!(out, "{log}: {BAD}failed{BAD:#}")?,
        (Outcome::Passed, _) => writeln!(out, "{log}: {GOOD}passed{GOOD:#}; nothing failed")?,
        _ if explanation.lines == 0 => writeln!(
            out,
            "{log}: {BOLD}empty{BOLD:#}; to capture errors too, run the command with `2>&1`"
        )?,
        _ => writeln!(
            out,
            "{log}: {BOLD}incomplete{BOLD:#}; it stops with no verdict, and nothing in it failed"
        )?,
    }
    for (place, cause) in explanation.causes.iter().enumerate().take(CAUSES_LISTED) {
        if place <= CAUSES_IN_FULL {
            writeln!(out)?;
        }
        if place < CAUSES_IN_FULL {
            let fault = explanation.fault.as_ref().filter(|_| place == 0);
            in_full(out, cause, fault)?;
        } else {
            writeln!(
                out,
                "{FAINT}also, line {}:{FAINT:#} {}",
                cause.line,
                one_line(&cause.text, WIDEST_CONTEXT)
            )?;
        }
    }
    more(out, explanation.causes.len(), CAUSES_LISTED)?;
    if !explanation.dismissed.is_empty() {
        writeln!(out, "\n{BOLD}dismissed{BOLD:#}")?;
    }
    for dismissed in explanation.dismissed.iter().take(DISMISSED_LISTED) {
        writeln!(
            out,
            "  line {}: {} {FAINT}({}){FAINT:#}",
            dismissed.line,
            one_line(&dismissed.text, 70),
            sanitize(&dismissed.reason)
        )?;
    }
    more(out, explanation.dismissed.len(), DISMISSED_LISTED)?;
    explanation
        .verify
        .iter()
        .try_for_each(|command| writeln!(out, "\nTo find a fix and verify it: {command}"))
}

pub(super) fn summary(summary: &Summary) -> io::Result<()> {
    let out = &mut anstream::stdout().lock();
    let Summary {
        logs,
        failed,
        passed,
        incomplete,
        groups,
    } = summary;
    writeln!(
        out,
        "\n{BOLD}{logs} logs:{BOLD:#} {failed} failed, {passed} passed, {incomplete} incomplete"
    )?;
    for group in groups {
        writeln!(
            out,
            "{:>4} × {BOLD}{}{BOLD:#}",
            group.logs.len(),
            one_line(&group.headline, WIDEST_CONTEXT)
        )?;
        // A log's text never starts a line, where a CI runner would take it for a command.
        writeln!(
            out,
            "     {FAINT}|{FAINT:#} {}",
            one_line(&group.text, WIDEST_CONTEXT)
        )?;
        writeln!(
            out,
            "       {FAINT}{}{FAINT:#}",
            one_line(&group.logs.join(", "), WIDEST_CONTEXT)
        )?;
    }
    Ok(())
}

fn in_full(out: &mut impl Write, cause: &Cause, fault: Option<&Attribution>) -> io::Result<()> {
    let mut notes = vec![format!("{} confidence", cause.confidence)];
    notes.extend((cause.repeats > 0).then(|| format!("stated {} times", cause.repeats + 1)));
    notes.extend(cause.novelty.map(|novelty| {
        if novelty == Novelty::New {
            "new"
        } else {
            "already failing"
        }
        .to_owned()
    }));
    writeln!(
        out,
        "{BOLD}{}{BOLD:#} {FAINT}({}){FAINT:#}",
        sanitize(&cause.headline()),
        notes.join(", ")
    )?;
    let width = cause
        .context
        .last()
        .map_or(1, |line| line.line.to_string().len());
    for line in &cause.context {
        if line.is_cause {
            let indent = &line.text[..line.text.len() - line.text.trim_start().len()];
            writeln!(
                out,
                "{BAD}> {:width$} |{BAD:#} {indent}{BOLD}{}{BOLD:#}",
                line.line,
                sanitize(&cause.text)
            )?;
        } else {
            writeln!(
                out,
                "{FAINT}  {:width$} |{FAINT:#} {}",
                line.line,
                one_line(&line.text, WIDEST_CONTEXT)
            )?;
        }
    }
    let mut note =
        |label: &str, text: &str| writeln!(out, "  {LABEL}{label:>5}:{LABEL:#} {}", sanitize(text));
    if let (Some(file), Some(origin)) = (&cause.file, cause.origin) {
        let whose = match origin {
            Origin::Project => "a file of the project",
            Origin::Dependency => "a dependency's code",
            _ => "the system's code",
        };
        note("in", &format!("{file} ({whose})"))?;
    }
    if let Some(fault) = fault {
        note("fault", &fault.to_string())?;
    }
    for fix in &cause.fixes {
        note(
            cause.verb_for_fixes(),
            &format!("{}   # not verified", fix.command),
        )?;
    }
    if let Some(advice) = &cause.advice {
        note(
            if cause.advice_confidence == Some(Confidence::High) || advice.contains("likely") {
                "hint"
            } else {
                "likely"
            },
            advice,
        )?;
    }
    if cause.retry {
        note("retry", "running it again may help")?;
    }
    Ok(())
}

fn more(out: &mut impl Write, count: usize, shown: usize) -> io::Result<()> {
    if count > shown {
        writeln!(
            out,
            "  {FAINT}and {} more, which --json lists{FAINT:#}",
            count - shown
        )
    } else {
        Ok(())
    }
}

//! Fills in a cause from its line and the lines around it.

mod origin;
mod variables;

use crate::line::{Line, Tag};
use crate::log::Log;
use crate::rules::Fields;
use crate::wording::{self, Form};
use crate::{Category, Cause, Confidence, ContextLine, Origin, mask_secrets, signature};

const LONGEST_TEXT: usize = 600;
const CONTEXT_BEFORE: usize = 2;
const CONTEXT_AFTER: usize = 4;
/// Lines farther off than this are no context, even if all between are blank or were skimmed over.
const CONTEXT_REACH: usize = 10;

pub(crate) fn cause(log: &Log, index: usize, confidence: Confidence) -> Cause {
    let line = &log.lines[index];
    let hit = log.cause(index);
    let spec = hit.map(|hit| &hit.rule.spec);
    let fields = hit.map(|hit| hit.fields.clone()).unwrap_or_default();
    let category = spec
        .and_then(|spec| spec.category)
        .unwrap_or(Category::Other);
    let text = match &fields.message {
        Some(message) => excerpt(message, 0),
        None => excerpt(&whole_message(log, index), hit.map_or(0, |hit| hit.column)),
    };
    let safe = |field: &Option<String>| field.as_deref().map(|text| excerpt(text, 0));
    let written = safe(&fields.subject);
    let subject = written
        .as_deref()
        .map(|written| bare_name(category, written).to_owned());
    let mut cause = Cause::new(category, subject, line.number, text);
    cause.path = written.filter(|written| Some(written) != cause.subject.as_ref());
    cause.confidence = confidence;
    cause.owner = owner(log, index, &fields)
        .as_deref()
        .map(|owner| excerpt(owner, 0));
    cause.in_build_script =
        log.owners.script_at(index).is_some() || matches!(line.tag, Tag::BuildScript(_));
    (cause.found, cause.required, cause.file) = (
        safe(&fields.found),
        safe(&fields.required),
        safe(&fields.file),
    );
    cause.origin = match cause.file.as_deref().map(origin::of) {
        Some(Origin::Project) if log.owners.is_downloaded(index) => Some(Origin::Dependency),
        origin => origin,
    };
    cause.variables = variables::near(log, index);
    cause.context = context(log.lines, index);
    if let Some(spec) = spec {
        cause.rule = Some(spec.id.clone());
        cause.ecosystem = spec.ecosystem;
        cause.retry = spec.retry.unwrap_or(cause.retry);
        cause.advice = spec.advice.clone();
    }
    cause.signature = signature::of(&cause, &fields);
    // After the signature, which has the code already and must stay as it was stored.
    if cause.rule.as_deref() == Some("rustc-error") {
        cause.subject = cause.subject.take().or(fields.code);
    }
    if let Some(at) = log
        .test_message(index)
        .filter(|&at| at != index && cause.subject.is_some())
    {
        (cause.line, cause.text) = (log.lines[at].number, excerpt(&whole_message(log, at), 0));
        cause.context = context(log.lines, at);
    }
    cause
}

/// A message that ends in a colon names its object on a line below, set further in.
fn whole_message(log: &Log, index: usize) -> String {
    let line = &log.lines[index];
    let below = (index + 1..log.lines.len())
        .take(2)
        .find(|&at| log.form(at) != Form::Blank);
    let is_object =
        |&at: &usize| log.lines[at].indent > line.indent && log.form(at).can_be_message();
    // A line of a key is known only while it stands alone, so it is masked first.
    match below.filter(is_object) {
        Some(at) if line.text.ends_with(':') => {
            format!("{} {}", line.text, mask_secrets(&log.lines[at].text))
        }
        _ => line.text.clone(),
    }
}

/// `text` with its secrets masked, and cut to a readable length around `column`.
pub(crate) fn excerpt(text: &str, column: usize) -> String {
    // Masking comes first: a cut could part a secret from the word that gives it away.
    let text = mask_secrets(text);
    if text.len() <= LONGEST_TEXT {
        return text;
    }
    let start = text.floor_char_boundary(
        column
            .saturating_sub(LONGEST_TEXT / 3)
            .min(text.len() - LONGEST_TEXT),
    );
    let end = text.floor_char_boundary(start + LONGEST_TEXT);
    format!(
        "{}{}{}",
        if start > 0 { "…" } else { "" },
        &text[start..end],
        if end < text.len() { "…" } else { "" }
    )
}

fn bare_name(category: Category, written: &str) -> &str {
    match category {
        Category::MissingTool | Category::MissingHeader | Category::MissingLibrary => written
            .rsplit(['/', '\\'])
            .find(|part| !part.is_empty())
            .unwrap_or(written),
        _ => written,
    }
}

fn owner(log: &Log, index: usize, fields: &Fields) -> Option<String> {
    match (&fields.owner, &fields.owner_version) {
        (Some(name), Some(version)) => Some(format!("{name} {version}")),
        (Some(name), None) => Some(name.clone()),
        (None, _) => {
            let ceiling = log
                .steps
                .failed_at(index)
                .map_or(log.lines.len(), |(_, step)| step.lines.end);
            log.owners
                .of(index, &log.lines[index], ceiling)
                .map(str::to_owned)
        }
    }
}

fn context(lines: &[Line], index: usize) -> Vec<ContextLine> {
    let is_shown = |&at: &usize| {
        let Line {
            text, number, tag, ..
        } = &lines[at];
        let is_near = number.abs_diff(lines[index].number) < CONTEXT_REACH as u64;
        at == index
            || (is_near
                && !text.is_empty()
                && !wording::is_bookkeeping(text)
                && *tag != Tag::Echoed)
    };
    let mut shown: Vec<usize> = (index.saturating_sub(CONTEXT_REACH)..index)
        .rev()
        .filter(is_shown)
        .take(CONTEXT_BEFORE)
        .collect();
    shown.reverse();
    shown.extend(
        (index..lines.len().min(index + CONTEXT_REACH))
            .filter(is_shown)
            .take(1 + CONTEXT_AFTER),
    );
    let margin = shown.iter().map(|&at| lines[at].indent).min().unwrap_or(0);
    let show = |at: usize| {
        let indent = " ".repeat((lines[at].indent - margin).min(40));
        ContextLine {
            line: lines[at].number,
            text: indent + &excerpt(&lines[at].text, 0),
            is_cause: at == index,
        }
    };
    shown.into_iter().map(show).collect()
}

//! Fills in a cause from its line and the lines around it.

use crate::log::Log;
use crate::read::{Line, Tag};
use crate::rules::Fields;
use crate::{Category, Cause, Confidence, ContextLine, Origin, mask_secrets, signature};

const LONGEST_TEXT: usize = 600;
const CONTEXT_BEFORE: usize = 2;
const CONTEXT_AFTER: usize = 4;
/// How far below a message its hints about variables are looked for.
const HINT_LINES: usize = 25;
const MOST_VARIABLES: usize = 64;

pub(crate) fn cause(log: &Log, index: usize, confidence: Confidence) -> Cause {
    let line = &log.lines[index];
    let hit = log.cause(index);
    let spec = hit.map(|hit| &hit.rule.spec);
    let fields = hit.map(|hit| hit.fields.clone()).unwrap_or_default();
    let category = spec.and_then(|spec| spec.category).unwrap_or(Category::Other);
    let text = match &fields.message {
        Some(message) => excerpt(message, 0),
        None => excerpt(&line.text, hit.map_or(0, |hit| hit.column)),
    };
    let safe = |field: &Option<String>| field.as_deref().map(|text| excerpt(text, 0));
    let written = safe(&fields.subject);
    let subject = written.as_deref().map(|written| bare_name(category, written).to_owned());
    let mut cause = Cause::new(category, subject, line.number, text);
    cause.path = written.filter(|written| Some(written) != cause.subject.as_ref());
    cause.confidence = confidence;
    cause.owner = owner(log, index, &fields).as_deref().map(|owner| excerpt(owner, 0));
    cause.in_build_script = log.owners.script_at(index).is_some() || matches!(line.tag, Tag::BuildScript(_));
    (cause.found, cause.required, cause.file) = (safe(&fields.found), safe(&fields.required), safe(&fields.file));
    cause.origin = cause.file.as_deref().map(origin);
    cause.variables = variables(log, index);
    cause.context = context(log.lines, index);
    if let Some(spec) = spec {
        cause.rule = Some(spec.id.clone());
        cause.ecosystem = spec.ecosystem;
        cause.retry = spec.retry.unwrap_or(cause.retry);
        cause.advice = spec.advice.clone();
    }
    cause.signature = signature::of(&cause, fields.detail.as_deref());
    if let Some(at) = log.test_message(index).filter(|&at| at != index && cause.subject.is_some()) {
        (cause.line, cause.text) = (log.lines[at].number, excerpt(&log.lines[at].text, 0));
        cause.context = context(log.lines, at);
    }
    cause
}

/// `text` with its secrets masked, and cut to a readable length around `column`.
pub(crate) fn excerpt(text: &str, column: usize) -> String {
    // Masking comes first: a cut could part a secret from the word that gives it away.
    let text = mask_secrets(text);
    if text.len() <= LONGEST_TEXT {
        return text;
    }
    let start = text.floor_char_boundary(column.saturating_sub(LONGEST_TEXT / 3).min(text.len() - LONGEST_TEXT));
    let end = text.floor_char_boundary(start + LONGEST_TEXT);
    format!("{}{}{}", if start > 0 { "…" } else { "" }, &text[start..end], if end < text.len() { "…" } else { "" })
}

fn bare_name(category: Category, written: &str) -> &str {
    match category {
        Category::MissingTool | Category::MissingHeader | Category::MissingLibrary => {
            written.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(written)
        }
        _ => written,
    }
}

fn owner(log: &Log, index: usize, fields: &Fields) -> Option<String> {
    match (&fields.owner, &fields.owner_version) {
        (Some(name), Some(version)) => Some(format!("{name} {version}")),
        (Some(name), None) => Some(name.clone()),
        (None, _) => {
            let ceiling = log.steps.failed_at(index).map_or(log.lines.len(), |(_, step)| step.lines.end);
            log.owners.of(index, &log.lines[index], ceiling).map(str::to_owned)
        }
    }
}

fn origin(file: &str) -> Origin {
    const DEPENDENCY_FOLDERS: &[&str] = &[
        "/registry/src/",
        "/git/checkouts/",
        "/site-packages/",
        "/dist-packages/",
        "/node_modules/",
        "/third_party/",
        "/third-party/",
        "/3rdparty/",
        "/vendor/",
        "/external/",
        "/_deps/",
        "/subprojects/",
        "/pkg/mod/",
        "/gems/",
        "/pip-install-",
        "/pip-build-env-",
        "/.conan",
        "/vcpkg",
        "/sdists-v",
    ];
    const SYSTEM_FOLDERS: &[&str] = &[
        "/usr/include/",
        "/usr/lib",
        "/usr/share/",
        "/usr/local/include/",
        "/usr/local/cuda",
        "/opt/rocm",
        "/opt/cuda",
        "/nix/store/",
        "/rustc/",
        "/Program Files",
        "/Xcode",
        "/CommandLineTools/",
    ];
    let file = format!("/{}", file.replace('\\', "/"));
    let is_under = |folders: &[&str]| folders.iter().any(|folder| file.contains(folder));
    match (is_under(DEPENDENCY_FOLDERS), is_under(SYSTEM_FOLDERS)) {
        (true, _) => Origin::Dependency,
        (_, true) => Origin::System,
        _ => Origin::Project,
    }
}

fn context(lines: &[Line], index: usize) -> Vec<ContextLine> {
    let is_shown = |at: &usize| {
        let Line { text, number, .. } = &lines[*at];
        let is_marker = ["travis_time:", "travis_fold:", "section_start:", "section_end:"]
            .iter()
            .any(|marker| text.starts_with(marker));
        *at == index || (!text.is_empty() && !is_marker && number.abs_diff(lines[index].number) < 10)
    };
    let mut shown: Vec<usize> = (index.saturating_sub(10)..index).rev().filter(is_shown).take(CONTEXT_BEFORE).collect();
    shown.reverse();
    shown.extend((index..lines.len().min(index + 10)).filter(is_shown).take(1 + CONTEXT_AFTER));
    let margin = shown.iter().map(|&at| lines[at].indent).min().unwrap_or(0);
    let show = |at: usize| {
        let indent = " ".repeat((lines[at].indent - margin).min(40));
        ContextLine { line: lines[at].number, text: indent + &excerpt(&lines[at].text, 0), is_cause: at == index }
    };
    shown.into_iter().map(show).collect()
}

fn variables(log: &Log, index: usize) -> Vec<String> {
    const HINT_WORDS: &[&str] = &["env", "Env", "variable", "set ", "Set ", "setting", "export ", "define", "specify"];
    let script = log.owners.script_at(index).map(|script| script.lines.clone());
    let near = match &script {
        Some(script) => script.start.max(index.saturating_sub(3))..script.end.min(index + HINT_LINES),
        None => index..log.lines.len().min(index + HINT_LINES / 3),
    };
    let is_hint = |text: &&str| !text.starts_with("cargo:") && HINT_WORDS.iter().any(|word| text.contains(word));
    let hints = log.lines[near].iter().map(|line| line.text.as_str()).filter(|text| !text.starts_with("note: "));
    let named = std::iter::once(log.lines[index].text.as_str()).chain(hints.filter(is_hint)).flat_map(variable_names);
    let watched = log.lines[script.unwrap_or_default()].iter().filter_map(|line| {
        let name = line.text.strip_prefix("cargo:")?.trim_start_matches(':').strip_prefix("rerun-if-env-changed=")?;
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then_some(name)
    });
    let mut variables: Vec<String> = Vec::new();
    for name in named.chain(watched) {
        if variables.len() < MOST_VARIABLES && variables.iter().all(|known| known != name) && mask_secrets(name) == name
        {
            variables.push(name.to_owned());
        }
    }
    variables
}

/// Upper-case words with an underscore, and others where a `$` or the word "variable" gives them away.
fn variable_names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '-')));
    words.filter_map(move |word| {
        let name = word.trim_start_matches('$');
        let is_upper = name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
        let is_marked = name.contains('_')
            || word.starts_with('$')
            || (text.contains("variable") && text.contains(&format!("`{name}`")));
        (is_upper && is_marked && name.len() > 1 && name != "RUST_BACKTRACE").then_some(name)
    })
}

//! A name for a fault that stays the same from run to run.

use std::collections::BTreeSet;

use crate::rules::Fields;
use crate::{Category, Cause};

const VERSION: &str = "v1";
/// For diagnostics that have a code, which `v1` named by their words. All other signatures stay as they are stored.
const VERSION_BY_CODE: &str = "v2";

pub(crate) fn of(cause: &Cause, fields: &Fields) -> String {
    let category = cause.category;
    let subject = cause.subject.as_deref().unwrap_or_default();
    let detail = fields.detail.as_deref();
    let identity = if category.is_missing_thing() && !subject.is_empty() {
        let header = cause
            .path
            .as_deref()
            .filter(|path| category == Category::MissingHeader && !path.starts_with(['/', '.']));
        header.unwrap_or(subject).to_lowercase()
    } else if category == Category::TestFailure && !subject.is_empty() {
        // A test is reported in several forms, and its numbers are part of its name.
        format!(
            "{} {}",
            subject.replace("::", "."),
            shape(detail.unwrap_or_default())
        )
    } else if category.is_exhaustion() {
        // Which file was being built when the disk or the clock ran out is chance.
        String::new()
    } else {
        let owner = cause
            .owner
            .as_deref()
            .and_then(|owner| owner.split(' ').next());
        let message = without_suggestion(&cause.text);
        let gist = fields.code.as_deref().map(|code| gist(code, message));
        let parts = [
            Some(subject),
            gist.as_deref().or(Some(message)),
            cause.file.as_deref(),
            detail,
            owner,
        ];
        parts.map(|part| shape(part.unwrap_or_default())).join("\n")
    };
    let version = if fields.code.is_some() {
        VERSION_BY_CODE
    } else {
        VERSION
    };
    format!(
        "{version}-{:016x}",
        hash(category.as_str().bytes().chain([0]).chain(identity.bytes()))
    )
}

/// Newer compilers and interpreters guess at what was meant.
fn without_suggestion(message: &str) -> &str {
    let starts = ["; did you mean", ". Did you mean", ". Did you forget"];
    &message[..starts
        .iter()
        .filter_map(|start| message.find(start))
        .min()
        .unwrap_or(message.len())]
}

/// What stays of a diagnostic when a compiler rewords it: its code, and the names that it quotes, without their modules.
fn gist(code: &str, message: &str) -> String {
    // rustc's prose has apostrophes, and its names have lifetimes.
    let quotes: &[char] = if message.contains('`') {
        &['`']
    } else {
        &['\'', '‘', '’']
    };
    let quoted = message.split(quotes).skip(1).step_by(2);
    let paths = quoted
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | ':')));
    let names: BTreeSet<&str> = paths
        .filter_map(|path| path.rsplit(':').find(|name| !name.is_empty()))
        .collect();
    names
        .into_iter()
        .fold(code.replace('-', "_"), |gist, name| gist + " " + name)
}

/// FNV-1a, which unlike the standard hasher is the same in every release.
pub(crate) fn hash(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// A message without what changes between runs: folders, line numbers, times, addresses, hashes and quoting.
fn shape(text: &str) -> String {
    let mut shape = String::with_capacity(text.len());
    for token in text.split(|c: char| {
        c.is_whitespace() || matches!(c, '"' | '\'' | '`' | '‘' | '’' | ',' | '(' | '[' | '=')
    }) {
        let name = token
            .rsplit(['/', '\\'])
            .find(|part| !part.is_empty())
            .unwrap_or_default();
        let is_temporary = name.len() < token.len()
            && (name.starts_with("tmp")
                || name.starts_with(".tmp")
                || token.starts_with("/tmp/cc"));
        for word in name
            .split_inclusive(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|_| !is_temporary)
        {
            let bare = word.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
            if is_volatile(bare) {
                continue;
            }
            shape.push_str(word);
        }
        if !shape.ends_with(' ') {
            shape.push(' ');
        }
    }
    shape
}

fn is_volatile(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_hash =
        (word.len() >= 7 && digits > 0 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
            || (word.len() == 32 && digits > 2);
    word.starts_with(|c: char| c.is_ascii_digit()) || is_hash
}

pub(crate) fn shape_hash(text: &str) -> u64 {
    hash(shape(text).bytes())
}

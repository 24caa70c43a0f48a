//! What a line's own words and form suggest, whatever tool wrote it.

mod alarm;
mod form;
mod traits;

pub(crate) use self::alarm::{Alarm, is_alarming};
pub(crate) use self::form::{Form, is_bookkeeping, is_located};
pub(crate) use self::traits::{compares, traits, words};

/// Whether a line, were it a log's last, would show that the run failed.
pub(crate) fn tells_of_failure(text: &str) -> bool {
    const FAILURE: &[&str] = &[
        "error", "failed", "failure", "fatal", "aborted", "aborting", "cannot", "can't", "unable",
    ];
    let is_failure = |word: &String| FAILURE.contains(&word.as_str());
    matches!(Form::of(text), Form::Prose | Form::Located | Form::Heading)
        && Alarm::of(text) >= Alarm::Counted
        && words(text).iter().any(is_failure)
}

//! Opens files of logs, and writes a result as JSON, Markdown or GitHub's annotations. Internal to buildmend.
//!
//! It needs no store, so `explain` has these on any system.

pub mod github;
mod json;
pub mod log_files;
pub mod markdown;

pub use json::{Envelope, write_json};

fn before_a_fix(cause: &buildmend_explain::Cause) -> &'static str {
    if cause.advice_confidence == Some(buildmend_explain::Confidence::High) {
        "Try"
    } else {
        "Likely fix"
    }
}

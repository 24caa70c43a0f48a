//! Writes a result as JSON, Markdown or GitHub's annotations. Internal to buildmend.
//!
//! It needs no store, so `explain` has these on any system.

pub mod github;
mod json;
pub mod markdown;

pub use json::{Envelope, write_json};

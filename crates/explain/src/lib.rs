//! Finds the cause of failure in a build or CI log.

mod cause;

pub use cause::{Category, Cause, Confidence, Ecosystem};

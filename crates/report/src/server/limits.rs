//! What bounds every request. docs/reference/reports.md states the same figures.

use std::time::Duration;

pub(super) const CONNECTIONS: usize = 256;
/// A browser takes up a stream of events again by itself.
pub(super) const CONNECTION_TIME: Duration = Duration::from_secs(3600);
pub(super) const HEAD_BYTES: usize = 64 << 10;
pub(super) const HEAD_TIME: Duration = Duration::from_secs(10);
pub(super) const BODY_BYTES: usize = 8 << 20;
/// From a request's head to its answer's; and the longest that a download waits for its reader.
pub(super) const ANSWER_TIME: Duration = Duration::from_secs(30);

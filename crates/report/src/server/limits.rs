//! What bounds every request. docs/reports.md states the same figures.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::answer::Refusal;

pub(super) const CONNECTIONS: usize = 256;
/// A browser takes up a stream of events again by itself.
pub(super) const CONNECTION_TIME: Duration = Duration::from_secs(3600);
pub(super) const HEAD_BYTES: usize = 64 << 10;
pub(super) const HEAD_TIME: Duration = Duration::from_secs(10);
pub(super) const BODY_BYTES: usize = 8 << 20;
/// From a request's head to its answer's; and the longest that a download waits for its reader.
pub(super) const ANSWER_TIME: Duration = Duration::from_secs(30);
const WAITING_TIME: Duration = Duration::from_secs(10);

/// How much of each kind of work goes on at once. They are apart so that slow readers hold up no page.
pub(super) struct Rooms {
    pub(super) pages: Room,
    pub(super) uploads: Room,
    pub(super) downloads: Room,
    pub(super) streams: Room,
}

impl Default for Rooms {
    fn default() -> Self {
        let [pages, uploads, downloads, streams] = [3, 2, 8, 64].map(|places| Room(Arc::new(Semaphore::new(places))));
        Self { pages, uploads, downloads, streams }
    }
}

pub(super) struct Room(Arc<Semaphore>);

impl Room {
    pub(super) async fn enter(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let place = tokio::time::timeout(WAITING_TIME, Arc::clone(&self.0).acquire_owned()).await;
        place.ok().and_then(Result::ok).ok_or_else(Refusal::busy)
    }
}

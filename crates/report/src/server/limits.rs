//! What bounds every request. docs/guides/reports.md states the same figures.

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
/// A page is soon made, so a place for one is worth waiting for.
const WAIT_FOR_A_PAGE: Duration = Duration::from_secs(10);
/// The other places are held for as long as their clients like.
const WAIT_FOR_A_CLIENT: Duration = Duration::from_secs(1);

/// How much of each kind of work goes on at once. They are apart so that slow readers hold up no page.
pub(super) struct Throttles {
    pub(super) pages: Throttle,
    pub(super) uploads: Throttle,
    pub(super) downloads: Throttle,
    pub(super) streams: Throttle,
}

impl Default for Throttles {
    fn default() -> Self {
        let [uploads, downloads, streams] = [2, 8, 64].map(|places| Throttle::new(places, WAIT_FOR_A_CLIENT));
        Self { pages: Throttle::new(3, WAIT_FOR_A_PAGE), uploads, downloads, streams }
    }
}

pub(super) struct Throttle {
    places: Arc<Semaphore>,
    longest_wait: Duration,
}

impl Throttle {
    fn new(places: usize, longest_wait: Duration) -> Self {
        Self { places: Arc::new(Semaphore::new(places)), longest_wait }
    }

    pub(super) async fn enter(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let place = tokio::time::timeout(self.longest_wait, Arc::clone(&self.places).acquire_owned()).await;
        place.ok().and_then(Result::ok).ok_or_else(Refusal::busy)
    }
}

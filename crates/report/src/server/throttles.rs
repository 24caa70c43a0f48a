//! How many requests of each kind are served at once.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::answer::Refusal;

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
        let [uploads, downloads, streams] =
            [2, 8, 64].map(|places| Throttle::new(places, WAIT_FOR_A_CLIENT));
        Self {
            pages: Throttle::new(3, WAIT_FOR_A_PAGE),
            uploads,
            downloads,
            streams,
        }
    }
}

pub(super) struct Throttle {
    places: Arc<Semaphore>,
    longest_wait: Duration,
}

impl Throttle {
    fn new(places: usize, longest_wait: Duration) -> Self {
        Self {
            places: Arc::new(Semaphore::new(places)),
            longest_wait,
        }
    }

    pub(super) async fn enter(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let place =
            tokio::time::timeout(self.longest_wait, Arc::clone(&self.places).acquire_owned()).await;
        place.ok().and_then(Result::ok).ok_or_else(Refusal::busy)
    }
}

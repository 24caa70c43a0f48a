//! Waits out a server that has gone away in mid-run.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use buildmend_model::{Error, Event, Problem, Reporter, Result};

use crate::runtime::wait_unless_interrupted;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// What is known of one server's absence, so that it is announced once, however many threads meet it.
pub struct Outage {
    server: String,
    trouble: Mutex<Option<String>>,
}

impl Outage {
    pub fn of(server: &str) -> Self {
        Self {
            server: server.into(),
            trouble: Mutex::default(),
        }
    }

    /// Repeats `attempt` until it ends in anything but a network error.
    pub fn retry<T>(
        &self,
        reporter: &Reporter,
        mut attempt: impl AsyncFnMut() -> Result<T>,
    ) -> Result<T> {
        let pauses = std::iter::successors(Some(FIRST_PAUSE), |pause| {
            Some((*pause * 2).min(LONGEST_PAUSE))
        });
        reporter.retry(pauses, || {
            let result = wait_unless_interrupted(reporter, attempt());
            self.note(&result, reporter);
            result
        })
    }

    pub fn note<T>(&self, result: &Result<T>, reporter: &Reporter) {
        let notice = match result {
            Ok(_) => self
                .lock()
                .take()
                .map(|_| format!("{} answers again", self.server)),
            Err(Error::Network(Problem { message, .. })) => self
                .lock()
                .replace(message.clone())
                .is_none()
                .then(|| format!("{message}; waiting for it")),
            Err(_) => None,
        };
        notice.inspect(|notice| reporter.send(Event::Notice(notice)));
    }

    pub fn trouble(&self) -> Option<String> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Option<String>> {
        self.trouble.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

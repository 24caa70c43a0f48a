//! A file on its way into the store, which any number of clients can follow.

use std::fs::File;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::Reason;

/// A download that ends within this time is checked before a client gets a byte of it.
const HEAD_START: Duration = Duration::from_millis(500);

/// A whole file in the store.
#[derive(Debug, Clone)]
pub(crate) struct Stored {
    pub(crate) sha256: String,
    /// The server's `Content-Encoding`. It is the client's to undo.
    pub(crate) encoding: Option<String>,
}

/// What the present try has brought so far.
#[derive(Clone)]
pub(crate) struct Body {
    pub(crate) file: Arc<File>,
    pub(crate) received: u64,
    /// As the server announced it.
    pub(crate) length: Option<u64>,
    pub(crate) encoding: Option<String>,
}

pub(crate) enum Progress {
    Running(Body),
    Ended(Result<Stored, Reason>),
}

#[derive(Default)]
pub(crate) struct Transfer {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    body: Option<Body>,
    outcome: Option<Result<Stored, Reason>>,
    /// Whether a client was answered before the end.
    is_streamed: bool,
}

impl Transfer {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// None between two tries.
    pub(crate) fn set_body(&self, body: Option<Body>) {
        self.state().body = body;
        self.changed.notify_all();
    }

    pub(crate) fn end(&self, outcome: Result<Stored, Reason>) {
        let mut state = self.state();
        (state.body, state.outcome) = (None, Some(outcome));
        self.changed.notify_all();
    }

    pub(crate) fn is_streamed(&self) -> bool {
        self.state().is_streamed
    }

    pub(crate) fn is_streaming(&self) -> bool {
        let state = self.state();
        state.is_streamed && state.outcome.is_none()
    }

    /// Whether it failed in a way that another try may not.
    pub(crate) fn is_worth_repeating(&self) -> bool {
        matches!(&self.state().outcome, Some(Err(reason)) if reason.may_pass())
    }

    pub(crate) fn give_a_head_start(&self) {
        drop(
            self.changed
                .wait_timeout_while(self.state(), HEAD_START, |state| state.outcome.is_none()),
        );
    }

    /// Waits for the end, or for a body that `will_do`.
    pub(crate) fn wait_for(&self, will_do: impl Fn(&Body) -> bool) -> Progress {
        let mut state = self.state();
        loop {
            if let Some(outcome) = &state.outcome {
                return Progress::Ended(outcome.clone());
            }
            if let Some(body) = state.body.clone().filter(&will_do) {
                state.is_streamed = true;
                return Progress::Running(body);
            }
            state = self
                .changed
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
        }
    }

    pub(crate) fn outcome(&self) -> Result<Stored, Reason> {
        loop {
            if let Progress::Ended(outcome) = self.wait_for(|_| false) {
                return outcome;
            }
        }
    }
}

//! Whether a worker should take trials. A broken machine fails them fast, and so would take more than all the others.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use buildmend_model::Result;

const BETWEEN_LOOKS: Duration = Duration::from_secs(5);
const FIRST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_mins(15);

#[derive(Default)]
pub(super) struct Health(Mutex<State>);

#[derive(Default)]
struct State {
    looked: Option<Instant>,
    /// What the last check found.
    defect: Option<String>,
    /// Set by a failure that no check shows, until a trial ends well.
    rest: Option<Rest>,
}

struct Rest {
    why: String,
    since: Instant,
    length: Duration,
}

impl Rest {
    fn is_over(&self) -> bool {
        self.since.elapsed() >= self.length
    }
}

impl Health {
    /// How many of its slots it may fill: none while it is broken, and one until it has proved itself again.
    pub(super) fn slots(&self, all: usize) -> usize {
        match self.trouble() {
            Some(_) => 0,
            None if self.state().rest.is_some() => 1,
            None => all,
        }
    }

    /// Why it takes no trials.
    pub(super) fn trouble(&self) -> Option<String> {
        let state = self.state();
        state.defect.clone().or_else(|| {
            state
                .rest
                .as_ref()
                .filter(|rest| !rest.is_over())
                .map(|rest| rest.why.clone())
        })
    }

    pub(super) fn is_due_for_a_look(&self) -> bool {
        self.state()
            .looked
            .is_none_or(|time| time.elapsed() > BETWEEN_LOOKS)
    }

    /// Gives words for the change, if there is one.
    pub(super) fn note_check(&self, checked: Result<()>) -> Option<String> {
        let mut state = self.state();
        state.looked = Some(Instant::now());
        let before = std::mem::replace(
            &mut state.defect,
            checked.err().map(|error| error.to_string()),
        );
        match (before, &state.defect) {
            (None, Some(defect)) => {
                Some(format!("taking no trials until this is mended: {defect}"))
            }
            (Some(_), None) => Some("the machine is fit again".into()),
            _ => None,
        }
    }

    /// Each failure after a rest doubles the next one, which this gives.
    pub(super) fn note_failure(&self, why: &str) -> Duration {
        let mut state = self.state();
        let length = match &state.rest {
            None => FIRST_REST,
            Some(rest) if rest.is_over() => (rest.length * 2).min(LONGEST_REST),
            Some(rest) => rest.length,
        };
        state.rest = Some(Rest {
            why: why.into(),
            since: Instant::now(),
            length,
        });
        length
    }

    pub(super) fn note_success(&self) {
        self.state().rest.take_if(|rest| rest.is_over());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_in_a_row_double_the_rest_and_a_success_ends_the_probation() {
        let health = Health::default();
        let end_the_rest = || {
            health
                .state()
                .rest
                .iter_mut()
                .for_each(|rest| rest.since -= rest.length)
        };
        assert_eq!(
            (health.note_failure("no git"), health.note_failure("no git")),
            (FIRST_REST, FIRST_REST)
        );
        end_the_rest();
        assert_eq!(
            (health.slots(8), health.note_failure("no git")),
            (1, 2 * FIRST_REST)
        );
        end_the_rest();
        health.note_success();
        assert_eq!(health.slots(8), 8);
    }
}

//! What builds that run side by side in one process agree on: who computes now, and who compiles what.

use std::collections::{HashSet, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use buildmend_model::{Event, Result, Watch};

/// Only a sealed job takes a seat, so that one build fetches or waits while others compute.
#[derive(Debug)]
pub struct Crowd {
    seats: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    taken: usize,
    /// First come, first served, or one who wants every seat would never get them.
    queue: VecDeque<u64>,
    tickets: u64,
    claims: HashSet<String>,
}

/// How one build stands to the others.
#[derive(Debug, Clone, Copy)]
pub struct Company<'a> {
    pub crowd: &'a Crowd,
    /// Whether its jobs get the whole machine.
    pub alone: bool,
    /// The crates whose code may have run beside the compiled dependencies that it takes.
    pub trust: &'a [String],
}

/// Seats or claims, given up when this is dropped.
pub(crate) struct Held<'c> {
    crowd: &'c Crowd,
    seats: usize,
    claims: Vec<String>,
}

impl Crowd {
    pub fn new(seats: usize) -> Self {
        Self { seats: seats.max(1), state: Mutex::default(), changed: Condvar::new() }
    }

    /// Waits until `choose`, which sees what others have claimed, names what to claim.
    pub(crate) fn claim(
        &self,
        watch: &Watch,
        mut choose: impl FnMut(&HashSet<String>) -> Option<Vec<String>>,
    ) -> Result<Held<'_>> {
        let claims = self
            .wait(watch, |state| choose(&state.claims).inspect(|claims| state.claims.extend(claims.iter().cloned())))?;
        Ok(Held { crowd: self, seats: 0, claims })
    }

    fn sit(&self, seats: usize, watch: &Watch) -> Result<Held<'_>> {
        let ticket = {
            let state = &mut *self.state();
            state.tickets += 1;
            state.queue.push_back(state.tickets);
            state.tickets
        };
        let seated = self.wait(watch, |state| {
            (state.queue.front() == Some(&ticket) && state.taken + seats <= self.seats).then(|| state.taken += seats)
        });
        self.state().queue.retain(|waiting| *waiting != ticket);
        self.changed.notify_all();
        seated.map(|()| Held { crowd: self, seats, claims: Vec::new() })
    }

    fn wait<T>(&self, watch: &Watch, mut ready: impl FnMut(&mut State) -> Option<T>) -> Result<T> {
        let mut state = self.state();
        loop {
            watch.proceed()?;
            if let Some(value) = ready(&mut state) {
                return Ok(value);
            }
            let woken = self.changed.wait_timeout(state, Duration::from_millis(500));
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<'a> Company<'a> {
    pub(crate) fn sit(self, watch: &Watch) -> Result<Held<'a>> {
        watch.send(Event::Working("waiting for its turn"));
        self.crowd.sit(if self.alone { self.crowd.seats } else { 1 }, watch)
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        let mut state = self.crowd.state();
        state.taken -= self.seats;
        for claim in &self.claims {
            state.claims.remove(claim);
        }
        self.crowd.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn no_more_compute_than_there_are_seats_and_one_alone_has_them_all() {
        let (crowd, computing) = (Crowd::new(3), AtomicUsize::new(0));
        std::thread::scope(|scope| {
            for alone in [false, false, true, false, false, true, false, false] {
                let (company, computing) = (Company { crowd: &crowd, alone, trust: &[] }, &computing);
                scope.spawn(move || {
                    for _ in 0..20 {
                        let _seat = company.sit(&Watch::silent()).unwrap();
                        computing.fetch_add(1, SeqCst);
                        std::thread::sleep(Duration::from_micros(200));
                        assert!(computing.fetch_sub(1, SeqCst) <= if alone { 1 } else { 3 });
                    }
                });
            }
        });
    }
}

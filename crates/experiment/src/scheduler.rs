//! What builds that run side by side in one process agree on: who computes now, and who compiles what.

use std::collections::{HashSet, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use buildmend_build::{ChooseKeys, Permit, Scheduler};
use buildmend_model::{Reporter, Result};

/// Only a sealed job takes a slot, so that one build fetches or waits while others compute.
#[derive(Debug)]
pub(crate) struct FairScheduler {
    slots: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    taken: usize,
    /// First come, first served, or one who wants every slot would never get them.
    queue: VecDeque<u64>,
    tickets: u64,
    claims: HashSet<String>,
}

impl FairScheduler {
    pub(crate) fn new(slots: usize) -> Self {
        Self {
            slots: slots.max(1),
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    fn permit(&self, release: impl FnOnce(&mut State) + 'static) -> Permit<'_> {
        scopeguard::guard(
            (),
            Box::new(|()| {
                release(&mut self.state());
                self.changed.notify_all();
            }),
        )
    }

    fn wait<T>(
        &self,
        reporter: &Reporter,
        mut ready: impl FnMut(&mut State) -> Option<T>,
    ) -> Result<T> {
        let mut state = self.state();
        loop {
            reporter.proceed()?;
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

impl Scheduler for FairScheduler {
    fn acquire(&self, exclusive: bool, reporter: &Reporter) -> Result<Permit<'_>> {
        let slots = if exclusive { self.slots } else { 1 };
        let ticket = {
            let state = &mut *self.state();
            state.tickets += 1;
            state.queue.push_back(state.tickets);
            state.tickets
        };
        let acquired = self.wait(reporter, |state| {
            (state.queue.front() == Some(&ticket) && state.taken + slots <= self.slots)
                .then(|| state.taken += slots)
        });
        self.state().queue.retain(|waiting| *waiting != ticket);
        self.changed.notify_all();
        acquired.map(|()| self.permit(move |state| state.taken -= slots))
    }

    fn claim(&self, reporter: &Reporter, choose: ChooseKeys<'_>) -> Result<Permit<'_>> {
        let keys = self.wait(reporter, |state| {
            choose(&state.claims).inspect(|keys| state.claims.extend(keys.iter().cloned()))
        })?;
        Ok(self.permit(move |state| keys.iter().for_each(|key| _ = state.claims.remove(key))))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn no_more_compute_than_there_are_slots_and_one_alone_has_them_all() {
        let (scheduler, computing) = (FairScheduler::new(3), AtomicUsize::new(0));
        std::thread::scope(|scope| {
            for alone in [false, false, true, false, false, true, false, false] {
                let (scheduler, computing) = (&scheduler, &computing);
                scope.spawn(move || {
                    for _ in 0..20 {
                        let _slot = scheduler.acquire(alone, &Reporter::silent()).unwrap();
                        computing.fetch_add(1, SeqCst);
                        std::thread::sleep(Duration::from_micros(200));
                        assert!(computing.fetch_sub(1, SeqCst) <= if alone { 1 } else { 3 });
                    }
                });
            }
        });
    }
}

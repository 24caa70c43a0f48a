//! What a worker's threads share: the trials in hand, the queues that it can take from, and what it has done.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use buildmend_model::{Machine, WorkerStatus};

use crate::nats::{Queue, ReceivedTask};

/// The pace is taken over this long.
const LATELY: Duration = Duration::from_mins(10);

pub(super) struct InFlight {
    state: Mutex<State>,
    started: Instant,
    /// The thread that takes trials, which is woken when there may be room or work.
    taker: Thread,
}

#[derive(Default)]
struct State {
    machine: Machine,
    queues: Arc<Vec<Queue>>,
    in_hand: BTreeMap<String, Arc<ActiveTrial>>,
    finished: u64,
    finished_lately: VecDeque<Instant>,
}

/// One trial in hand.
pub(super) struct ActiveTrial {
    pub(super) delivery: ReceivedTask,
    pub(super) source: String,
    pub(super) since: Instant,
    pub(super) interrupt: Arc<AtomicBool>,
    progress: Mutex<Progress>,
}

#[derive(Clone)]
pub(super) struct Progress {
    pub(super) doing: String,
    pub(super) build: Option<String>,
    pub(super) kept_alive: Instant,
}

/// A place among the trials in flight, which is freed when this is dropped.
pub(super) struct Held<'d> {
    in_flight: &'d InFlight,
    pub(super) active: Arc<ActiveTrial>,
}

impl InFlight {
    /// For the calling thread to take trials onto.
    pub(super) fn new() -> Self {
        Self {
            state: Mutex::default(),
            started: Instant::now(),
            taker: thread::current(),
        }
    }

    /// None if that trial is in hand already, as after an outage that was longer than its deadline.
    pub(super) fn hold(&self, delivery: ReceivedTask, source: &str) -> Option<Held<'_>> {
        let (mut state, since) = (self.state(), Instant::now());
        if state.in_hand.contains_key(delivery.key()) {
            return None;
        }
        let progress = Mutex::new(Progress {
            doing: "starting".into(),
            build: None,
            kept_alive: since,
        });
        let active = Arc::new(ActiveTrial {
            delivery,
            source: source.into(),
            since,
            interrupt: Arc::default(),
            progress,
        });
        state
            .in_hand
            .insert(active.delivery.key().into(), Arc::clone(&active));
        Some(Held {
            in_flight: self,
            active,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.state().in_hand.len()
    }

    pub(super) fn active_trials(&self) -> Vec<Arc<ActiveTrial>> {
        self.state().in_hand.values().cloned().collect()
    }

    pub(super) fn interrupt(&self, which: impl Fn(&ActiveTrial) -> bool) {
        self.active_trials()
            .iter()
            .filter(|active| which(active))
            .for_each(|active| active.interrupt.store(true, Ordering::Relaxed));
        self.taker.unpark();
    }

    /// Those whose trials this machine can run, the most urgent first.
    pub(super) fn queues(&self) -> Arc<Vec<Queue>> {
        Arc::clone(&self.state().queues)
    }

    pub(super) fn set_queues(&self, mut queues: Vec<Queue>) {
        let mut state = self.state();
        queues.retain(|queue| queue.info.requirements.unmet_by(&state.machine).is_none());
        state.queues = Arc::new(queues);
        self.taker.unpark();
    }

    pub(super) fn set_machine(&self, machine: Machine) {
        self.state().machine = machine;
    }

    pub(super) fn count_finished(&self) {
        let mut state = self.state();
        state.finished += 1;
        state.finished_lately.push_back(Instant::now());
        state.forget_the_old();
    }

    /// The part of a status that the trials in flight give.
    pub(super) fn status(&self) -> WorkerStatus {
        let mut state = self.state();
        state.forget_the_old();
        let minutes = self
            .started
            .elapsed()
            .clamp(Duration::from_secs(1), LATELY)
            .as_secs_f64()
            / 60.0;
        let pace = state.finished_lately.len() as f64 / minutes;
        WorkerStatus {
            machine: state.machine.clone(),
            finished: state.finished,
            pace,
            ..WorkerStatus::default()
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn forget_the_old(&mut self) {
        while self
            .finished_lately
            .pop_front_if(|time| time.elapsed() > LATELY)
            .is_some()
        {}
    }
}

impl ActiveTrial {
    pub(super) fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.in_flight
            .state()
            .in_hand
            .remove(self.active.delivery.key());
        self.in_flight.taker.unpark();
    }
}

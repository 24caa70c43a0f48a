//! What a worker's threads share: the trials in hand, the queues that it can take from, and what it has done.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use buildmend_model::{Machine, WorkerStatus};

use crate::nats::{Delivery, Queue};

/// The pace is taken over this long.
const LATELY: Duration = Duration::from_mins(10);

pub(super) struct Desk {
    state: Mutex<State>,
    started: Instant,
    /// The thread that takes trials, which is woken when there may be room or work.
    taker: Thread,
}

#[derive(Default)]
struct State {
    machine: Machine,
    queues: Arc<Vec<Queue>>,
    in_hand: BTreeMap<String, Arc<Hand>>,
    finished: u64,
    finished_lately: VecDeque<Instant>,
}

/// One trial in hand.
pub(super) struct Hand {
    pub(super) delivery: Delivery,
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

/// A place on the desk, which is freed when this is dropped.
pub(super) struct Held<'d> {
    desk: &'d Desk,
    pub(super) hand: Arc<Hand>,
}

impl Desk {
    /// For the calling thread to take trials onto.
    pub(super) fn new() -> Self {
        Self { state: Mutex::default(), started: Instant::now(), taker: thread::current() }
    }

    /// None if that trial is in hand already, as after an outage that was longer than its deadline.
    pub(super) fn hold(&self, delivery: Delivery, source: &str) -> Option<Held<'_>> {
        let (mut state, since) = (self.state(), Instant::now());
        if state.in_hand.contains_key(delivery.key()) {
            return None;
        }
        let progress = Mutex::new(Progress { doing: "starting".into(), build: None, kept_alive: since });
        let hand = Arc::new(Hand { delivery, source: source.into(), since, interrupt: Arc::default(), progress });
        state.in_hand.insert(hand.delivery.key().into(), Arc::clone(&hand));
        Some(Held { desk: self, hand })
    }

    pub(super) fn len(&self) -> usize {
        self.state().in_hand.len()
    }

    pub(super) fn hands(&self) -> Vec<Arc<Hand>> {
        self.state().in_hand.values().cloned().collect()
    }

    pub(super) fn interrupt(&self, which: impl Fn(&Hand) -> bool) {
        self.hands().iter().filter(|hand| which(hand)).for_each(|hand| hand.interrupt.store(true, Ordering::Relaxed));
        self.taker.unpark();
    }

    /// Those whose trials this machine can run, the most urgent first.
    pub(super) fn queues(&self) -> Arc<Vec<Queue>> {
        Arc::clone(&self.state().queues)
    }

    pub(super) fn set_queues(&self, mut queues: Vec<Queue>) {
        let mut state = self.state();
        queues.retain(|queue| queue.charter.needs.unmet_by(&state.machine).is_none());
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

    /// The part of a status that the desk knows by itself.
    pub(super) fn status(&self) -> WorkerStatus {
        let mut state = self.state();
        state.forget_the_old();
        let minutes = self.started.elapsed().clamp(Duration::from_secs(1), LATELY).as_secs_f64() / 60.0;
        let pace = state.finished_lately.len() as f64 / minutes;
        WorkerStatus { machine: state.machine.clone(), finished: state.finished, pace, ..WorkerStatus::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn forget_the_old(&mut self) {
        while self.finished_lately.pop_front_if(|time| time.elapsed() > LATELY).is_some() {}
    }
}

impl Hand {
    pub(super) fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.desk.state().in_hand.remove(self.hand.delivery.key());
        self.desk.taker.unpark();
    }
}

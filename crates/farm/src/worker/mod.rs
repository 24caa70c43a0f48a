//! Takes trials from the farm and runs them, until it is asked to stop.

mod health;
mod heartbeat;
mod in_flight;
mod ledger;
mod metrics;
mod status;
mod trial;

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use buildmend_bucket::runtime::wait;
use buildmend_model::{Event, Machine, Reporter, Result, Task, Trial, WorkerStatus};
use buildmend_provision::Home;
use buildmend_store::Store;
use health::Health;
use in_flight::InFlight;
use metrics::Metrics;
use tokio::sync::oneshot;

use crate::nats::ReceivedTask;
use crate::{Farm, inputs};

/// How long an idle worker waits before it asks the queues again.
const IDLE: Duration = Duration::from_millis(500);
/// How often it tidies its home, and describes its machine anew, which may have been upgraded under it.
const BETWEEN_SURVEYS: Duration = Duration::from_mins(5);

/// The machine that trials run on.
pub trait WorkerHost: Sync {
    /// Runs a trial, and keeps its builds in the worker's store. An error is the machine's fault, not the project's.
    fn run(&self, task: &Task, reporter: &Reporter) -> Result<Trial>;

    /// Fails while the machine is unfit for any trial.
    fn check(&self) -> Result<()>;

    fn describe(&self) -> Machine;
}

pub struct Settings {
    pub name: String,
    /// How many trials to have in hand at once.
    pub slots: usize,
    /// How long trials may go on after the worker is asked to leave.
    pub grace: Duration,
    pub metrics: Option<TcpListener>,
}

/// The host's name and the process's number.
pub fn usual_name() -> String {
    format!(
        "{}-{}",
        rustix::system::uname().nodename().to_string_lossy(),
        std::process::id()
    )
}

#[derive(Clone, Default)]
pub struct Signals {
    /// Take no more trials, and hand back those that outlast the grace.
    pub leave: Arc<AtomicBool>,
    /// Hand back every trial now.
    pub stop: Arc<AtomicBool>,
}

pub struct Worker<'a> {
    farm: &'a Farm,
    home: &'a Home,
    store: &'a Store,
    host: &'a dyn WorkerHost,
    settings: Settings,
    signals: Signals,
    /// Hears what happens, and is interrupted by `signals.stop`.
    reporter: Reporter,
    in_flight: InFlight,
    health: Health,
    metrics: Metrics,
}

impl<'a> Worker<'a> {
    pub fn new(
        farm: &'a Farm,
        home: &'a Home,
        store: &'a Store,
        host: &'a dyn WorkerHost,
        settings: Settings,
        signals: Signals,
        observer: impl Fn(Event<'_>) + Send + Sync + 'static,
    ) -> Self {
        let (reporter, metrics) = (
            Reporter::new(observer, Arc::clone(&signals.stop)),
            Metrics::new(settings.slots),
        );
        let (in_flight, health) = (InFlight::new(), Health::default());
        Self {
            farm,
            home,
            store,
            host,
            settings,
            signals,
            reporter,
            in_flight,
            health,
            metrics,
        }
    }

    /// Works until a signal comes, and gives its last status.
    pub fn run(&self) -> Result<WorkerStatus> {
        self.survey();
        self.look_at_the_machine();
        let (at_work, work_ended) = oneshot::channel::<()>();
        thread::scope(|scope| {
            let heartbeat = scope.spawn(|| {
                let kept = wait(async {
                    tokio::select! {
                        kept = self.keep() => kept,
                        _ = work_ended => Ok(()),
                    }
                });
                self.signals.stop.store(true, Ordering::Relaxed);
                self.in_flight.interrupt(|_| true);
                kept
            });
            thread::scope(|trials| self.take_trials(trials));
            // A panic drops it too, so that the keeper does not go on answering for a worker that takes nothing.
            drop(at_work);
            heartbeat
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        Ok(self.status(false))
    }

    fn take_trials<'s>(&'s self, trials: &'s Scope<'s, '_>) {
        let mut surveyed = Instant::now();
        while !self.is_leaving() {
            if surveyed.elapsed() > BETWEEN_SURVEYS {
                self.survey();
                surveyed = Instant::now();
            }
            if self.health.is_due_for_a_look() {
                self.look_at_the_machine();
            }
            let has_room = self.in_flight.len() < self.health.slots(self.settings.slots);
            let Some(delivery) = has_room.then(|| self.next_delivery()).flatten() else {
                thread::park_timeout(IDLE);
                continue;
            };
            match self.accept(delivery) {
                Some(job) if job.must_run_alone() => self.work_alone(job),
                Some(job) => drop(trials.spawn(|| self.work_on(job))),
                None => {}
            }
        }
    }

    fn next_delivery(&self) -> Option<ReceivedTask> {
        // The keeper tells of a server that is away, and drops a queue that has been closed.
        self.in_flight
            .queues()
            .iter()
            .find_map(|queue| wait(self.farm.nats.take(queue)).ok().flatten())
    }

    fn survey(&self) {
        self.in_flight.set_machine(Machine {
            store: self.farm.bucket.address().into(),
            ..self.host.describe()
        });
        if let Err(error) =
            inputs::remove_unused(self.home).and(ledger::forget_old_builds(self.home, self.store))
        {
            self.tell(&format!("cannot tidy the home: {error}"));
        }
    }

    /// Whether it is fit for trials.
    fn look_at_the_machine(&self) -> bool {
        let checked = self.host.check();
        let is_fit = checked.is_ok();
        self.health
            .note_check(checked)
            .inspect(|change| self.tell(change));
        is_fit
    }

    fn is_leaving(&self) -> bool {
        self.signals.leave.load(Ordering::Relaxed) || self.signals.stop.load(Ordering::Relaxed)
    }

    fn tell(&self, text: &str) {
        self.reporter.send(Event::Notice(text));
    }
}

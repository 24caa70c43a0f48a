//! One trial in a worker's hands, from its delivery to its result.

use std::sync::Arc;
use std::thread;

use buildmend_bucket::runtime::{TICK, wait};
use buildmend_model::{Category, Error, Event, Reporter, Result, Round, Trial, Verdict};

use super::in_flight::{ActiveTrial, Held};
use super::{Worker, ledger};
use crate::inputs::{self, Renaming};
use crate::messages::{QueuedTask, TaskResult};
use crate::nats::{FailedTries, ReceivedTask};
use crate::result_archive::ResultArchive;

/// A trial that has brought down this many workers is given up.
const MOST_STRIKES: u32 = 3;

pub(super) struct Job<'w> {
    held: Held<'w>,
    queued: QueuedTask,
    failed_tries: FailedTries,
    /// Is interrupted when the worker stops, or the experiment is cancelled.
    reporter: Reporter,
}

impl Job<'_> {
    /// On its last chance, so that no trial is given up for having run beside the one that kills.
    pub(super) fn must_run_alone(&self) -> bool {
        self.failed_tries.count == MOST_STRIKES - 1
    }

    fn delivery(&self) -> &ReceivedTask {
        &self.held.active.delivery
    }
}

impl Worker<'_> {
    /// None where there is nothing to do for it.
    pub(super) fn accept(&self, delivery: ReceivedTask) -> Option<Job<'_>> {
        let nats = &self.farm.nats;
        let queued = match delivery.queued() {
            Ok(queued) => queued,
            Err(error) => {
                self.tell(&format!(
                    "dropping {}, which is no trial: {error}",
                    delivery.key()
                ));
                return wait(nats.settle(&delivery)).ok().and(None);
            }
        };
        let held = self.in_flight.hold(delivery, &queued.task.source)?;
        let (delivery, reporter) = (&held.active.delivery, self.watch_for(&held.active));
        let count_strikes = async || {
            // A first delivery leaves no note, so that a trial which goes well costs no write.
            let noted = nats.failed_tries(delivery).await?.unwrap_or(FailedTries {
                is_begun: true,
                ..FailedTries::default()
            });
            let failed_tries = if noted.is_begun {
                noted.and("its worker died or went silent")
            } else {
                noted
            };
            nats.set_strikes(delivery, &failed_tries)
                .await
                .map(|()| failed_tries)
        };
        let failed_tries = if delivery.is_first() {
            FailedTries::default()
        } else {
            nats.outage.retry(&reporter, count_strikes).ok()?
        };
        Some(Job {
            held,
            queued,
            failed_tries,
            reporter,
        })
    }

    fn watch_for(&self, active: &Arc<ActiveTrial>) -> Reporter {
        let (interrupt, active, outer) = (
            Arc::clone(&active.interrupt),
            Arc::clone(active),
            self.reporter.clone(),
        );
        let home = self.home.clone();
        let observer = move |event: Event<'_>| match event {
            Event::BuildStarted(id) => {
                active.progress().build = Some(id.into());
                if let Err(error) = ledger::note_build(&home, id) {
                    outer.send(Event::Notice(&format!(
                        "the build {id} will stay in this home: {error}"
                    )));
                }
            }
            Event::PhaseStarted { round, name } => {
                active.progress().doing = format!("round {round}, {name}")
            }
            Event::Working(what) => active.progress().doing = what.into(),
            Event::Notice(_) => outer.send(event),
            _ => {}
        };
        Reporter::new(observer, interrupt)
    }

    pub(super) fn work_alone(&self, job: Job<'_>) {
        job.reporter.send(Event::Working("waiting to run alone"));
        while self.in_flight.len() > 1 && job.reporter.proceed().is_ok() {
            thread::park_timeout(TICK);
        }
        self.work_on(job);
    }

    pub(super) fn work_on(&self, job: Job<'_>) {
        let label = format!("{}: {}", job.delivery().info.name, job.queued.task.source);
        let failed_tries = match self.run_and_report(&job) {
            Ok(trial) => {
                self.in_flight.count_finished();
                self.metrics
                    .note_finished(trial.verdict, job.held.active.since.elapsed());
                return self.tell(&format!("{label}: {}", trial.verdict.name()));
            }
            Err(Error::Interrupted) if self.reporter.proceed().is_ok() => {
                return self.tell(&format!(
                    "{label}: dropped, as the experiment has left the farm"
                ));
            }
            Err(Error::Interrupted) => job.failed_tries.clone(),
            Err(_) if !self.look_at_the_machine() => job.failed_tries.clone(),
            // The machine seems fit, so the fault may be the trial's.
            Err(error) => {
                let rest = self.health.note_failure(&error.to_string());
                self.tell(&format!(
                    "{label}: {error}; taking no trials for {} s",
                    rest.as_secs()
                ));
                job.failed_tries.and(&error.to_string())
            }
        };
        self.metrics.note_handed_back();
        let delivery = job.delivery().clone();
        // It must no longer be in flight before it can come again.
        drop(job);
        match wait(self.farm.nats.hand_back(&delivery, &failed_tries)) {
            Ok(()) => self.tell(&format!("{label}: handed back")),
            Err(error) => self.tell(&format!("{label}: goes back at its deadline: {error}")),
        }
    }

    fn run_and_report(&self, job: &Job<'_>) -> Result<Trial> {
        let (nats, bucket, reporter) = (&self.farm.nats, &self.farm.bucket, &job.reporter);
        let (task, experiment) = (&job.queued.task, &job.delivery().info.experiment);
        let (trial, renaming) = if job.failed_tries.count < MOST_STRIKES {
            self.run_trial(job)?
        } else {
            let reason = format!("given up after three tries: {}", job.failed_tries.last);
            (
                Trial::unbuilt(&task.source, Verdict::Inconclusive, reason),
                Renaming::default(),
            )
        };
        reporter.send(Event::Working("sending its results"));
        let result_archive = ResultArchive::of(&trial, self.store, &renaming)?;
        if let Some(result_archive) = &result_archive {
            bucket.outage.retry(reporter, async || {
                result_archive.send(bucket, experiment).await
            })?;
        }
        let (trial, result_archive) = (
            renaming.apply(trial)?,
            result_archive.map(|result_archive| result_archive.sha256),
        );
        let task_result = TaskResult {
            position: task.position,
            retries: task.retries,
            trial,
            result_archive,
        };
        // Each step rests on the one before, and may be repeated by another worker without harm.
        nats.outage.retry(reporter, async || {
            nats.send_receipt(experiment, &task_result).await
        })?;
        match nats
            .outage
            .retry(reporter, async || nats.settle(job.delivery()).await)
        {
            // The submitter closes the queue as soon as it has the last result.
            Ok(()) | Err(Error::Interrupted) => Ok(task_result.trial),
            Err(error) => Err(error),
        }
    }

    fn run_trial(&self, job: &Job<'_>) -> Result<(Trial, Renaming)> {
        let (nats, reporter, mut task) = (&self.farm.nats, &job.reporter, job.queued.task.clone());
        reporter.proceed()?;
        if !job.delivery().info.requirements.names_the_mounts_of(&task) {
            return Err(Error::input(
                "it mounts folders that its queue does not name",
                "submit it with buildmend",
            ));
        }
        if !job.delivery().is_first() {
            let begun = FailedTries {
                is_begun: true,
                ..job.failed_tries.clone()
            };
            nats.outage.retry(reporter, async || {
                nats.set_strikes(job.delivery(), &begun).await
            })?;
        }
        let renaming = inputs::receive(
            &mut task,
            &job.queued.inputs,
            &self.farm.bucket,
            self.home,
            reporter,
        )?;
        let trial = self.host.run(&task, reporter)?;
        // A machine that broke meanwhile may have made the failures itself.
        if trial.verdict != Verdict::SamePass {
            self.host.check()?;
        }
        if !self.may_be_to_blame_for(&trial)? {
            self.health.note_success();
        } else if !job.must_run_alone() {
            return Err(Error::machine(
                trial.reason.unwrap_or_default(),
                "check this machine's network and disk",
            ));
        }
        Ok((trial, renaming))
    }

    /// Whether this machine's network or disk decided it, so that another worker might well do better.
    fn may_be_to_blame_for(&self, trial: &Trial) -> Result<bool> {
        Ok(match &trial.cause {
            _ if trial.verdict != Verdict::Inconclusive => false,
            Some(cause) if cause.category == Category::Network => {
                let build = self.store.build(&cause.build)?;
                let round = build.rounds.get(cause.round.saturating_sub(1));
                round
                    .and_then(Round::failed_phase)
                    .is_some_and(|phase| phase.network)
            }
            Some(cause) => cause.category == Category::DiskFull,
            None => trial.to.is_none(),
        })
    }
}

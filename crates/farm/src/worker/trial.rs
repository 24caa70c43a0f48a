//! One trial in a worker's hands, from its delivery to its receipt.

use std::sync::Arc;
use std::thread;

use buildmend_model::{Category, Error, Event, Result, Round, Trial, Verdict, Watch};

use super::desk::{Hand, Held};
use super::{Worker, ledger};
use crate::evidence::Evidence;
use crate::luggage::{self, Renaming};
use crate::messages::{Order, Receipt};
use crate::nats::{Delivery, Strikes};
use crate::runtime::{TICK, wait};

/// A trial that has brought down this many workers is given up.
const MOST_STRIKES: u32 = 3;

pub(super) struct Job<'w> {
    held: Held<'w>,
    order: Order,
    strikes: Strikes,
    /// Is interrupted when the worker stops, or the experiment is cancelled.
    watch: Watch,
}

impl Job<'_> {
    /// On its last chance, so that no trial is given up for having run beside the one that kills.
    pub(super) fn must_run_alone(&self) -> bool {
        self.strikes.count == MOST_STRIKES - 1
    }

    fn delivery(&self) -> &Delivery {
        &self.held.hand.delivery
    }
}

impl Worker<'_> {
    /// None where there is nothing to do for it.
    pub(super) fn accept(&self, delivery: Delivery) -> Option<Job<'_>> {
        let nats = &self.farm.nats;
        let order = match delivery.order() {
            Ok(order) => order,
            Err(error) => {
                self.tell(&format!("dropping {}, which is no trial: {error}", delivery.key()));
                return wait(nats.settle(&delivery)).ok().and(None);
            }
        };
        let held = self.desk.hold(delivery, &order.task.source)?;
        let (delivery, watch) = (&held.hand.delivery, self.watch_for(&held.hand));
        let count_strikes = async || {
            // A first delivery leaves no note, so that a trial which goes well costs no write.
            let noted = nats.strikes(delivery).await?.unwrap_or(Strikes { is_begun: true, ..Strikes::default() });
            let strikes = if noted.is_begun { noted.and("its worker died or went silent") } else { noted };
            nats.set_strikes(delivery, &strikes).await.map(|()| strikes)
        };
        let strikes =
            if delivery.is_first() { Strikes::default() } else { nats.outage.endure(&watch, count_strikes).ok()? };
        Some(Job { held, order, strikes, watch })
    }

    fn watch_for(&self, hand: &Arc<Hand>) -> Watch {
        let (interrupt, hand, outer) = (Arc::clone(&hand.interrupt), Arc::clone(hand), self.watch.clone());
        let home = self.home.clone();
        let observer = move |event: Event<'_>| match event {
            Event::BuildStarted(id) => {
                hand.progress().build = Some(id.into());
                if let Err(error) = ledger::note_build(&home, id) {
                    outer.send(Event::Notice(&format!("the build {id} will stay in this home: {error}")));
                }
            }
            Event::PhaseStarted { round, name } => hand.progress().doing = format!("round {round}, {name}"),
            Event::Working(what) => hand.progress().doing = what.into(),
            Event::Notice(_) => outer.send(event),
            _ => {}
        };
        Watch::new(observer, interrupt)
    }

    pub(super) fn work_alone(&self, job: Job<'_>) {
        job.watch.send(Event::Working("waiting to run alone"));
        while self.desk.len() > 1 && job.watch.proceed().is_ok() {
            thread::park_timeout(TICK);
        }
        self.work_on(job);
    }

    pub(super) fn work_on(&self, job: Job<'_>) {
        let label = format!("{}: {}", job.delivery().charter.name, job.order.task.source);
        let strikes = match self.run_and_report(&job) {
            Ok(trial) => {
                self.desk.count_finished();
                self.metrics.note_finished(trial.verdict, job.held.hand.since.elapsed());
                return self.tell(&format!("{label}: {}", trial.verdict.name()));
            }
            Err(Error::Interrupted) if self.watch.proceed().is_ok() => {
                return self.tell(&format!("{label}: dropped, as the experiment has left the farm"));
            }
            Err(Error::Interrupted) => job.strikes.clone(),
            Err(_) if !self.look_at_the_machine() => job.strikes.clone(),
            // The machine seems fit, so the fault may be the trial's.
            Err(error) => {
                let rest = self.health.note_failure(&error.to_string());
                self.tell(&format!("{label}: {error}; taking no trials for {} s", rest.as_secs()));
                job.strikes.and(&error.to_string())
            }
        };
        self.metrics.note_handed_back();
        let delivery = job.delivery().clone();
        // It must be off the desk before it can come again.
        drop(job);
        match wait(self.farm.nats.hand_back(&delivery, &strikes)) {
            Ok(()) => self.tell(&format!("{label}: handed back")),
            Err(error) => self.tell(&format!("{label}: goes back at its deadline: {error}")),
        }
    }

    fn run_and_report(&self, job: &Job<'_>) -> Result<Trial> {
        let (nats, bucket, watch) = (&self.farm.nats, &self.farm.bucket, &job.watch);
        let (task, experiment) = (&job.order.task, &job.delivery().charter.experiment);
        let (trial, renaming) = if job.strikes.count < MOST_STRIKES {
            self.run_trial(job)?
        } else {
            let reason = format!("given up after three tries: {}", job.strikes.last);
            (Trial::unbuilt(&task.source, Verdict::Inconclusive, reason), Renaming::default())
        };
        watch.send(Event::Working("sending its results"));
        let evidence = Evidence::of(&trial, self.store, &renaming)?;
        if let Some(evidence) = &evidence {
            bucket.outage.endure(watch, async || evidence.send(bucket, experiment).await)?;
        }
        let (trial, evidence) = (renaming.apply(trial)?, evidence.map(|evidence| evidence.sha256));
        let receipt = Receipt { position: task.position, retries: task.retries, trial, evidence };
        // Each step rests on the one before, and may be repeated by another worker without harm.
        nats.outage.endure(watch, async || nats.send_receipt(experiment, &receipt).await)?;
        match nats.outage.endure(watch, async || nats.settle(job.delivery()).await) {
            // The submitter closes the queue as soon as it has the last receipt.
            Ok(()) | Err(Error::Interrupted) => Ok(receipt.trial),
            Err(error) => Err(error),
        }
    }

    fn run_trial(&self, job: &Job<'_>) -> Result<(Trial, Renaming)> {
        let (nats, watch, mut task) = (&self.farm.nats, &job.watch, job.order.task.clone());
        watch.proceed()?;
        if !job.delivery().charter.needs.names_the_mounts_of(&task) {
            return Err(Error::input("it mounts folders that its queue does not name", "submit it with buildmend"));
        }
        if !job.delivery().is_first() {
            let begun = Strikes { is_begun: true, ..job.strikes.clone() };
            nats.outage.endure(watch, async || nats.set_strikes(job.delivery(), &begun).await)?;
        }
        let renaming = luggage::receive(&mut task, &job.order.luggage, &self.farm.bucket, self.home, watch)?;
        let trial = self.workshop.run(&task, watch)?;
        // A machine that broke meanwhile may have made the failures itself.
        if trial.verdict != Verdict::SamePass {
            self.workshop.check()?;
        }
        if !self.may_be_to_blame_for(&trial)? {
            self.health.note_success();
        } else if !job.must_run_alone() {
            return Err(Error::machine(trial.reason.unwrap_or_default(), "check this machine's network and disk"));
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
                round.and_then(Round::failed_phase).is_some_and(|phase| phase.network)
            }
            Some(cause) => cause.category == Category::DiskFull,
            None => trial.to.is_none(),
        })
    }
}

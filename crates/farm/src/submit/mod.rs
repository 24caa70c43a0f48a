//! Hands an experiment's trials to the farm, and stores what comes back.

mod collect;
mod feed;
mod withdraw;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use buildmend_model::{Error, Experiment, Result, Task, Watch};
use buildmend_provision::Provisioner;
use buildmend_store::Store;

use crate::runtime::TICK;
use crate::{Farm, Whereabouts};

/// How the farm is to treat an experiment. None of it changes what is built, so it may differ from run to run.
#[derive(Debug, Clone)]
pub struct Terms {
    /// Workers take from the highest first.
    pub priority: i32,
    /// How long a worker may be silent before its trials go to others.
    pub deadline: Duration,
    pub arch: String,
}

pub struct Submission<'a> {
    pub farm: &'a Farm,
    pub provisioner: &'a Provisioner,
    pub store: &'a Store,
    pub experiment: &'a Experiment,
    pub terms: Terms,
}

impl Submission<'_> {
    /// Works until no trial is pending. An interrupt and `experiment cancel` both end it with `Error::Interrupted`,
    /// but the first leaves the farm at work.
    /// `tasks` gives the trials that are pending at the time of the call.
    pub fn conduct<T: Iterator<Item = Result<Task>>>(&self, tasks: impl Fn() -> T + Sync) -> Result<()> {
        let (nats, id, watch) = (&self.farm.nats, &self.experiment.id, &self.provisioner.watch);
        Whereabouts::note(&self.provisioner.home, self.experiment, self.farm)?;
        self.store.note_on_farm(self.experiment)?;
        let inbox = nats.outage.endure(watch, async || nats.inbox(id, self.terms.deadline).await)?;
        let (stop, outer) = (Arc::new(AtomicBool::new(false)), watch.clone());
        let until_stopped = Watch::new(move |event| outer.send(event), Arc::clone(&stop));
        thread::scope(|scope| {
            let feeding = scope.spawn(|| self.keep_feeding(&tasks, &inbox, &until_stopped));
            let helpers = [feeding, scope.spawn(|| self.keep_collecting(&inbox, &until_stopped))];
            let ending = self.wait_for_the_end(|| helpers.iter().any(thread::ScopedJoinHandle::is_finished));
            stop.store(true, Ordering::Relaxed);
            for helper in helpers {
                match helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                    Ok(()) | Err(Error::Interrupted) => {}
                    Err(error) => return Err(error),
                }
            }
            ending.and(watch.proceed())
        })?;
        nats.outage.endure(watch, async || nats.close_queues(id).await)?;
        if !self.is_finished()? {
            // Its receipts are kept for the day that it is run again.
            return Err(Error::Interrupted);
        }
        nats.outage.endure(watch, async || nats.drop_receipts(id).await)
    }

    fn wait_for_the_end(&self, has_failed: impl Fn() -> bool) -> Result<()> {
        while !(self.is_finished()? || self.store.is_cancelled(self.experiment)? || has_failed()) {
            self.provisioner.watch.pause(TICK)?;
        }
        Ok(())
    }

    fn is_finished(&self) -> Result<bool> {
        Ok(self.store.pending(self.experiment, 0, 1)?.is_empty())
    }
}

//! Hands an experiment's trials to the farm, and stores what comes back.

mod collect;
mod feed;
mod withdraw;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use buildmend_bucket::runtime::TICK;
use buildmend_model::{Error, Experiment, Reporter, Result, Task};
use buildmend_provision::Provisioner;
use buildmend_store::Store;

use crate::{Farm, FarmAddress};

/// How the farm is to treat an experiment. None of it changes what is built, so it may differ from run to run.
#[derive(Debug, Clone)]
pub struct SubmitOptions {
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
    pub submit_options: SubmitOptions,
}

impl Submission<'_> {
    /// Works until no trial is pending. An interrupt and `experiment cancel` both end it with `Error::Interrupted`,
    /// but the first leaves the farm at work.
    /// `tasks` gives the trials that are pending at the time of the call.
    pub fn conduct<T: Iterator<Item = Result<Task>>>(
        &self,
        tasks: impl Fn() -> T + Sync,
    ) -> Result<()> {
        let (nats, id, reporter) = (
            &self.farm.nats,
            &self.experiment.id,
            &self.provisioner.reporter,
        );
        FarmAddress::note(&self.provisioner.home, self.experiment, self.farm)?;
        self.store.note_on_farm(self.experiment)?;
        let result_stream = nats.outage.retry(reporter, async || {
            nats.result_stream(id, self.submit_options.deadline).await
        })?;
        let (stop, outer) = (Arc::new(AtomicBool::new(false)), reporter.clone());
        let until_stopped = Reporter::new(move |event| outer.send(event), Arc::clone(&stop));
        thread::scope(|scope| {
            let feeding = scope.spawn(|| self.keep_feeding(&tasks, &result_stream, &until_stopped));
            let helpers = [
                feeding,
                scope.spawn(|| self.keep_collecting(&result_stream, &until_stopped)),
            ];
            let ending =
                self.wait_for_the_end(|| helpers.iter().any(thread::ScopedJoinHandle::is_finished));
            stop.store(true, Ordering::Relaxed);
            for helper in helpers {
                match helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                {
                    Ok(()) | Err(Error::Interrupted) => {}
                    Err(error) => return Err(error),
                }
            }
            ending.and(reporter.proceed())
        })?;
        nats.outage
            .retry(reporter, async || nats.close_queues(id).await)?;
        if !self.is_finished()? {
            // Its results are kept for the day that it is run again.
            return Err(Error::Interrupted);
        }
        nats.outage
            .retry(reporter, async || nats.drop_receipts(id).await)
    }

    fn wait_for_the_end(&self, has_failed: impl Fn() -> bool) -> Result<()> {
        while !(self.is_finished()? || self.store.is_cancelled(self.experiment)? || has_failed()) {
            self.provisioner.reporter.pause(TICK)?;
        }
        Ok(())
    }

    fn is_finished(&self) -> Result<bool> {
        Ok(self.store.pending(self.experiment, 0, 1)?.is_empty())
    }
}

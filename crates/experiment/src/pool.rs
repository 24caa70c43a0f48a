//! Runs an experiment's waiting trials on this machine.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use buildmend_model::{Error, Experiment, Reporter, Result};

use crate::{TrialRunner, tasks};

/// Works until every trial has its verdict. An interrupt or `experiment cancel` ends it with `Error::Interrupted`.
pub fn conduct(trial_runner: &TrialRunner<'_>, experiment: &Experiment) -> Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    let reporter = Reporter::new(|_| {}, Arc::clone(&stop));
    let waiting = Mutex::new(tasks(trial_runner.store, experiment));
    let work = || loop {
        reporter.proceed()?;
        let Some(task) = waiting
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .next()
            .transpose()?
        else {
            return Ok(());
        };
        let trial = trial_runner.run(&task, &reporter)?;
        trial_runner.despite_a_full_disk(|| {
            trial_runner
                .store
                .finish_trial(experiment, task.position, &trial)
        })?;
    };
    let may_go_on = || match trial_runner.store.is_cancelled(experiment)? {
        true => Err(Error::Interrupted),
        false => trial_runner.provisioner.reporter.proceed(),
    };
    let (ended, endings) = mpsc::channel();
    std::thread::scope(|scope| -> Result<()> {
        for ended in std::iter::repeat_n(ended, trial_runner.capacity.trials_in_hand()) {
            scope.spawn(move || ended.send(work()));
        }
        loop {
            let going = match endings.recv_timeout(Duration::from_millis(100)) {
                Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
                Err(mpsc::RecvTimeoutError::Timeout) => may_go_on(),
                Ok(ending) => ending,
            };
            going.inspect_err(|_| stop.store(true, Ordering::Relaxed))?;
        }
    })?;
    trial_runner.keep_to_the_cap()
}

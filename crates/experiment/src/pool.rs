//! Runs an experiment's waiting trials on this machine.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use buildmend_model::{Error, Experiment, Result, Watch};

use crate::{Bench, tasks};

/// Works until every trial has its verdict. An interrupt or `experiment cancel` ends it with `Error::Interrupted`.
pub fn conduct(bench: &Bench<'_>, experiment: &Experiment) -> Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    let watch = Watch::new(|_| {}, Arc::clone(&stop));
    let waiting = Mutex::new(tasks(bench.store, experiment));
    let work = || loop {
        watch.proceed()?;
        let Some(task) = waiting.lock().unwrap_or_else(PoisonError::into_inner).next().transpose()? else {
            return Ok(());
        };
        let trial = bench.run(&task, &watch)?;
        bench.despite_a_full_disk(|| bench.store.finish_trial(experiment, task.position, &trial))?;
    };
    let may_go_on = || match bench.store.is_cancelled(experiment)? {
        true => Err(Error::Interrupted),
        false => bench.provisioner.watch.proceed(),
    };
    let (ended, endings) = mpsc::channel();
    std::thread::scope(|scope| -> Result<()> {
        for ended in std::iter::repeat_n(ended, bench.capacity.trials_in_hand()) {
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
    bench.keep_to_the_cap()
}

//! Shows an experiment's counts and its time left, on standard error: live on a terminal, now and then in a pipe.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use buildmend_model::{Counts, Experiment, Result};
use buildmend_store::Store;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::output;

const BETWEEN_LINES: Duration = Duration::from_secs(5);

/// Runs `work`, and meanwhile follows the store, so that it matters not who gives the verdicts.
pub(super) fn during(
    store: &Store,
    experiment: &Experiment,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || follow(store, experiment, &ended));
        let _until_it_ends = working;
        work()
    })
}

fn follow(store: &Store, experiment: &Experiment, ended: &mpsc::Receiver<()>) -> Result<()> {
    let finished = |counts: &Counts| counts.values().sum::<u64>();
    let (clock, at_first) = (Instant::now(), finished(&store.counts(experiment)?));
    let style = ProgressStyle::with_template("{spinner} {bar:20} {wide_msg}")
        .unwrap_or(ProgressStyle::default_bar());
    let bar = ProgressBar::new(experiment.total)
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear);
    let (mut told, mut told_at) = (at_first, None::<Instant>);
    while ended.recv_timeout(Duration::from_millis(500)) == Err(RecvTimeoutError::Timeout) {
        let counts = store.counts(experiment)?;
        let done = finished(&counts);
        let mut line = format!("{done} of {}", experiment.total);
        if done > 0 {
            line += &format!(": {}", in_words(&counts));
        }
        if done > at_first && done < experiment.total {
            let left = clock
                .elapsed()
                .mul_f64((experiment.total - done) as f64 / (done - at_first) as f64);
            line += &format!("; about {} left", HumanDuration(left));
        }
        if bar.is_hidden()
            && done != told
            && told_at.is_none_or(|time| time.elapsed() >= BETWEEN_LINES)
        {
            output::note(&format!("  {line}"));
            (told, told_at) = (done, Some(Instant::now()));
        }
        bar.set_position(done);
        bar.set_message(line);
    }
    Ok(())
}

pub(super) fn in_words(counts: &Counts) -> String {
    counts
        .iter()
        .map(|(verdict, count)| format!("{count} {}", verdict.name()))
        .collect::<Vec<_>>()
        .join(", ")
}

//! What the farm is doing, and why some work waits.

use std::collections::BTreeMap;

use buildmend_bucket::runtime::wait;
use buildmend_model::{FarmStatus, QueueStatus, Result, WorkerState, WorkerStatus};

use crate::Nats;
use crate::nats::Queue;
use crate::requirements::Requirements;

/// A farm of many kinds of machine has many reasons, of which a person reads a few.
const REASONS_SHOWN: usize = 3;

impl Nats {
    /// Takes about half a second, in which the workers answer.
    pub fn status(&self) -> Result<FarmStatus> {
        let (queues, workers) =
            wait(async { tokio::try_join!(self.queues(), self.call_the_roll(true)) })?;
        Ok(FarmStatus {
            queues: queues
                .iter()
                .map(|queue| of_queue(queue, &workers))
                .collect(),
            pace: workers.iter().fold(0.0, |pace, worker| pace + worker.pace),
            workers,
        })
    }
}

pub(crate) fn of_queue(queue: &Queue, workers: &[WorkerStatus]) -> QueueStatus {
    let (queued, running) = (queue.queued(), queue.taken());
    QueueStatus {
        experiment: queue.info.name.clone(),
        priority: queue.info.priority,
        needs: queue.info.requirements.to_string(),
        queued,
        running,
        waiting: why_waiting(&queue.info.requirements, workers).filter(|_| queued + running > 0),
    }
}

/// None if some worker can take such trials, now or once it has room.
fn why_waiting(requirements: &Requirements, workers: &[WorkerStatus]) -> Option<String> {
    let mut reasons: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for worker in workers {
        let state = || match worker.state {
            WorkerState::Ready => None,
            WorkerState::Leaving => Some("is leaving".into()),
            WorkerState::Broken => Some(format!(
                "is broken: {}",
                worker.trouble.as_deref().unwrap_or_default()
            )),
        };
        // One worker with nothing in its way is enough.
        let reason = requirements.unmet_by(&worker.machine).or_else(state)?;
        reasons.entry(reason).or_default().push(&worker.name);
    }
    let lines = reasons
        .iter()
        .take(REASONS_SHOWN)
        .map(|(reason, names)| match names.as_slice() {
            [name] => format!("{name} {reason}"),
            names => format!("each of {} workers {reason}", names.len()),
        });
    Some(if workers.is_empty() {
        "no worker has joined".into()
    } else {
        lines.collect::<Vec<_>>().join("; ")
    })
}

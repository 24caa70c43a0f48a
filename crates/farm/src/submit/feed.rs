//! Queues every pending trial, and sees to it that none is lost or waits unexplained.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use buildmend_bucket::runtime::TICK;
use buildmend_model::{Error, Event, Problem, Reporter, Result, Task, Trial, Verdict};

use super::Submission;
use crate::inputs::Sender;
use crate::messages::QueuedTask;
use crate::nats::{Queue, QueueInfo, ResultStream, TaskMessage};
use crate::requirements::Requirements;
use crate::status;

const LETTERS_AT_ONCE: usize = 256;
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

impl Submission<'_> {
    /// Ends only with an error, which is `Interrupted` once it is no longer needed.
    pub(super) fn keep_feeding<T>(
        &self,
        tasks: impl Fn() -> T,
        result_stream: &ResultStream<'_>,
        reporter: &Reporter,
    ) -> Result<()>
    where
        T: Iterator<Item = Result<Task>>,
    {
        let nats = &self.farm.nats;
        // What finished while the submitter was away must not be queued again.
        while !nats
            .outage
            .retry(reporter, async || result_stream.is_empty().await)?
        {
            reporter.pause(TICK)?;
        }
        loop {
            self.queue_all(tasks(), reporter)?;
            self.wait_until_dry(result_stream, reporter)?;
            // Trials are still pending only if the server lost them, or `experiment retry` has taken verdicts back.
            nats.outage.retry(reporter, async || {
                nats.close_queues(&self.experiment.id).await
            })?;
            reporter.pause(BETWEEN_LOOKS)?;
        }
    }

    fn queue_all(
        &self,
        tasks: impl Iterator<Item = Result<Task>>,
        reporter: &Reporter,
    ) -> Result<()> {
        let (nats, bucket) = (&self.farm.nats, &self.farm.bucket);
        let send = |letters: &[TaskMessage]| {
            nats.outage
                .retry(reporter, async || nats.send(letters).await)
        };
        let mut sender = Sender::new(self.provisioner, bucket, reporter);
        let (mut fingerprints, mut opened) = (BTreeMap::new(), BTreeSet::new());
        let (mut letters, mut last_sent) = (Vec::new(), Instant::now());
        for task in tasks {
            reporter.proceed()?;
            let task = task?;
            let queued = match sender.send(&task) {
                Ok(inputs) => QueuedTask { task, inputs },
                Err(Error::Input(Problem { message, .. })) => {
                    self.settle(&task, Verdict::Broken, message)?;
                    continue;
                }
                Err(error) => return Err(error),
            };
            let info = self.info(Requirements::of(
                &queued.task,
                bucket.address(),
                &self.submit_options.arch,
                |part| {
                    fingerprints
                        .entry(part)
                        .or_insert_with(|| part.fingerprint())
                        .clone()
                },
            ));
            if opened.insert(info.requirements.clone()) {
                nats.outage
                    .retry(reporter, async || nats.open_queue(&info).await)?;
            }
            match nats.message(&info, &queued)? {
                Some(message) => letters.push(message),
                None => self.settle(
                    &queued.task,
                    Verdict::Inconclusive,
                    "its recipe is past NATS's max_payload".into(),
                )?,
            }
            if letters.len() >= LETTERS_AT_ONCE || last_sent.elapsed() > TICK {
                send(&std::mem::take(&mut letters))?;
                last_sent = Instant::now();
            }
        }
        send(&letters)?;
        // An earlier run may have had other needs, as when this machine has been upgraded since.
        for Queue { info, .. } in self
            .queues(reporter)?
            .iter()
            .filter(|queue| !opened.contains(&queue.info.requirements))
        {
            nats.outage
                .retry(reporter, async || nats.close_queue(info).await)?;
        }
        if !opened.is_empty() {
            reporter.send(Event::Notice(
                "every trial is queued; the farm works on if you leave",
            ));
        }
        Ok(())
    }

    /// Returns once the farm holds nothing of the experiment.
    fn wait_until_dry(&self, result_stream: &ResultStream<'_>, reporter: &Reporter) -> Result<()> {
        let nats = &self.farm.nats;
        let (mut seen, mut told) = (BTreeSet::new(), BTreeSet::new());
        loop {
            reporter.pause(BETWEEN_LOOKS)?;
            // In this order: a result is sent before its trial leaves the queue.
            let queues = self.queues(reporter)?;
            let is_dry = queues
                .iter()
                .all(|queue| queue.queued() + queue.taken() == 0);
            if is_dry
                && nats
                    .outage
                    .retry(reporter, async || result_stream.is_empty().await)?
            {
                return Ok(());
            }
            let workers = nats
                .outage
                .retry(reporter, async || nats.call_the_roll(false).await)?;
            let reasons: BTreeSet<String> = queues
                .iter()
                .filter_map(|queue| status::of_queue(queue, &workers).waiting)
                .collect();
            // A busy worker may miss one call, so a reason must hold twice.
            let persistent: BTreeSet<String> = reasons.intersection(&seen).cloned().collect();
            persistent.difference(&told).for_each(|why| {
                reporter.send(Event::Notice(&format!("trials are waiting: {why}")))
            });
            (seen, told) = (reasons, persistent);
        }
    }

    fn queues(&self, reporter: &Reporter) -> Result<Vec<Queue>> {
        self.farm.nats.outage.retry(reporter, async || {
            self.farm.nats.queues_of(&self.experiment.id).await
        })
    }

    fn info(&self, requirements: Requirements) -> QueueInfo {
        QueueInfo {
            experiment: self.experiment.id.clone(),
            name: self.experiment.name.clone(),
            created: self.experiment.created,
            priority: self.submit_options.priority,
            deadline: self.submit_options.deadline,
            requirements,
        }
    }

    fn settle(&self, task: &Task, verdict: Verdict, reason: String) -> Result<()> {
        self.store
            .finish_trial(
                self.experiment,
                task.position,
                &Trial::unbuilt(&task.source, verdict, reason),
            )
            .map(drop)
    }
}

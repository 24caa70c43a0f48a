//! Queues every pending trial, and sees to it that none is lost or waits unexplained.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use buildmend_model::{Error, Event, Result, Task, Trial, Verdict, Watch};

use super::Submission;
use crate::luggage::Sender;
use crate::messages::Order;
use crate::nats::{Charter, Inbox, Letter, Queue};
use crate::needs::Needs;
use crate::runtime::TICK;
use crate::status;

const LETTERS_AT_ONCE: usize = 256;
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

impl Submission<'_> {
    /// Ends only with an error, which is `Interrupted` once it is no longer needed.
    pub(super) fn keep_feeding<T>(&self, tasks: impl Fn() -> T, inbox: &Inbox<'_>, watch: &Watch) -> Result<()>
    where
        T: Iterator<Item = Result<Task>>,
    {
        let nats = &self.farm.nats;
        // What finished while the submitter was away must not be queued again.
        while !nats.outage.endure(watch, async || inbox.is_empty().await)? {
            watch.pause(TICK)?;
        }
        loop {
            self.queue_all(tasks(), watch)?;
            self.wait_until_dry(inbox, watch)?;
            // Trials are still pending only if the server lost them, or `experiment retry` has taken verdicts back.
            nats.outage.endure(watch, async || nats.close_queues(&self.experiment.id).await)?;
            watch.pause(BETWEEN_LOOKS)?;
        }
    }

    fn queue_all(&self, tasks: impl Iterator<Item = Result<Task>>, watch: &Watch) -> Result<()> {
        let (nats, bucket) = (&self.farm.nats, &self.farm.bucket);
        let send = |letters: &[Letter]| nats.outage.endure(watch, async || nats.send(letters).await);
        let mut sender = Sender::new(self.provisioner, bucket, watch);
        let (mut fingerprints, mut opened) = (BTreeMap::new(), BTreeSet::new());
        let (mut letters, mut last_sent) = (Vec::new(), Instant::now());
        for task in tasks {
            watch.proceed()?;
            let task = task?;
            let order = match sender.send(&task) {
                Ok(luggage) => Order { task, luggage },
                Err(Error::Input { message, .. }) => {
                    self.settle(&task, Verdict::Broken, message)?;
                    continue;
                }
                Err(error) => return Err(error),
            };
            let charter = self.charter(Needs::of(&order.task, bucket.address(), &self.terms.arch, |part| {
                fingerprints.entry(part).or_insert_with(|| part.fingerprint()).clone()
            }));
            if opened.insert(charter.needs.clone()) {
                nats.outage.endure(watch, async || nats.open_queue(&charter).await)?;
            }
            match nats.letter(&charter, &order)? {
                Some(letter) => letters.push(letter),
                None => {
                    self.settle(&order.task, Verdict::Inconclusive, "its recipe is past NATS's max_payload".into())?
                }
            }
            if letters.len() >= LETTERS_AT_ONCE || last_sent.elapsed() > TICK {
                send(&std::mem::take(&mut letters))?;
                last_sent = Instant::now();
            }
        }
        send(&letters)?;
        // An earlier run may have had other needs, as when this machine has been upgraded since.
        for Queue { charter, .. } in self.queues(watch)?.iter().filter(|queue| !opened.contains(&queue.charter.needs)) {
            nats.outage.endure(watch, async || nats.close_queue(charter).await)?;
        }
        if !opened.is_empty() {
            watch.send(Event::Notice("every trial is queued; the farm works on if you leave"));
        }
        Ok(())
    }

    /// Returns once the farm holds nothing of the experiment.
    fn wait_until_dry(&self, inbox: &Inbox<'_>, watch: &Watch) -> Result<()> {
        let nats = &self.farm.nats;
        let (mut seen, mut told) = (BTreeSet::new(), BTreeSet::new());
        loop {
            watch.pause(BETWEEN_LOOKS)?;
            // In this order: a receipt is sent before its trial leaves the queue.
            let queues = self.queues(watch)?;
            let is_dry = queues.iter().all(|queue| queue.queued() + queue.taken() == 0);
            if is_dry && nats.outage.endure(watch, async || inbox.is_empty().await)? {
                return Ok(());
            }
            let workers = nats.outage.endure(watch, async || nats.call_the_roll(false).await)?;
            let reasons: BTreeSet<String> =
                queues.iter().filter_map(|queue| status::of_queue(queue, &workers).waiting).collect();
            // A busy worker may miss one call, so a reason must hold twice.
            let lasting: BTreeSet<String> = reasons.intersection(&seen).cloned().collect();
            lasting.difference(&told).for_each(|why| watch.send(Event::Notice(&format!("trials are waiting: {why}"))));
            (seen, told) = (reasons, lasting);
        }
    }

    fn queues(&self, watch: &Watch) -> Result<Vec<Queue>> {
        self.farm.nats.outage.endure(watch, async || self.farm.nats.queues_of(&self.experiment.id).await)
    }

    fn charter(&self, needs: Needs) -> Charter {
        Charter {
            experiment: self.experiment.id.clone(),
            name: self.experiment.name.clone(),
            created: self.experiment.created,
            priority: self.terms.priority,
            deadline: self.terms.deadline,
            needs,
        }
    }

    fn settle(&self, task: &Task, verdict: Verdict, reason: String) -> Result<()> {
        self.store
            .finish_trial(self.experiment, task.position, &Trial::unbuilt(&task.source, verdict, reason))
            .map(drop)
    }
}

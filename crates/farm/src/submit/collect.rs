//! Brings finished trials, with their builds and logs, into the submitter's store.

use buildmend_model::{Event, Result, Watch};
use futures::future::try_join_all;

use super::Submission;
use crate::evidence::Evidence;
use crate::messages::Receipt;
use crate::nats::Inbox;
use crate::runtime::TICK;

const RECEIPTS_AT_ONCE: usize = 32;

impl Submission<'_> {
    /// Ends only with an error, which is `Interrupted` once it is no longer needed.
    pub(super) fn keep_collecting(&self, inbox: &Inbox<'_>, watch: &Watch) -> Result<()> {
        let (nats, bucket) = (&self.farm.nats, &self.farm.bucket);
        loop {
            watch.proceed()?;
            let messages = nats.outage.endure(watch, async || inbox.take(RECEIPTS_AT_ONCE).await)?;
            // A trial whose receipt cannot be read stays pending, and is queued again.
            let receipts: Vec<Receipt> =
                messages.iter().filter_map(|message| serde_json::from_slice(&message.payload).ok()).collect();
            let fetch_all = async || try_join_all(receipts.iter().map(|receipt| self.fetch(receipt))).await;
            let evidence = if receipts.is_empty() { Vec::new() } else { bucket.outage.endure(watch, fetch_all)? };
            receipts.iter().zip(evidence).try_for_each(|(receipt, evidence)| self.keep(receipt, evidence, watch))?;
            nats.outage.endure(watch, async || inbox.settle(&messages).await)?;
            if messages.len() < RECEIPTS_AT_ONCE {
                watch.pause(TICK)?;
            }
        }
    }

    async fn fetch(&self, receipt: &Receipt) -> Result<Option<Evidence>> {
        let Some(sha256) = &receipt.evidence else { return Ok(None) };
        Evidence::fetch(&self.farm.bucket, &self.experiment.id, sha256).await
    }

    /// A second receipt for a trial is passed over, and so is one from before `experiment retry`.
    fn keep(&self, receipt: &Receipt, evidence: Option<Evidence>, watch: &Watch) -> Result<()> {
        let next = self.store.pending(self.experiment, receipt.position, 1)?.pop();
        if next.is_none_or(|next| (next.position, next.retries) != (receipt.position, receipt.retries)) {
            return Ok(());
        }
        match evidence {
            Some(evidence) => evidence.keep_in(self.store)?,
            None if receipt.evidence.is_some() => {
                let (store, source) = (self.farm.bucket.address(), &receipt.trial.source);
                watch.send(Event::Notice(&format!("{store} has lost the logs of {source}, so it will be run again")));
                return Ok(());
            }
            None => {}
        }
        self.store.finish_trial(self.experiment, receipt.position, &receipt.trial).map(drop)
    }
}

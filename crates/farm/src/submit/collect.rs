//! Brings finished trials, with their builds and logs, into the submitter's store.

use buildmend_bucket::runtime::TICK;
use buildmend_model::{Event, Reporter, Result};
use futures::future::try_join_all;

use super::Submission;
use crate::messages::TaskResult;
use crate::nats::ResultStream;
use crate::result_archive::ResultArchive;

const RECEIPTS_AT_ONCE: usize = 32;

impl Submission<'_> {
    /// Ends only with an error, which is `Interrupted` once it is no longer needed.
    pub(super) fn keep_collecting(
        &self,
        result_stream: &ResultStream<'_>,
        reporter: &Reporter,
    ) -> Result<()> {
        let (nats, bucket) = (&self.farm.nats, &self.farm.bucket);
        loop {
            reporter.proceed()?;
            let messages = nats.outage.retry(reporter, async || {
                result_stream.take(RECEIPTS_AT_ONCE).await
            })?;
            // A trial whose result cannot be read stays pending, and is queued again.
            let results: Vec<TaskResult> = messages
                .iter()
                .filter_map(|message| serde_json::from_slice(&message.payload).ok())
                .collect();
            let fetch_all = async || {
                try_join_all(results.iter().map(|task_result| self.fetch(task_result))).await
            };
            let result_archive = if results.is_empty() {
                Vec::new()
            } else {
                bucket.outage.retry(reporter, fetch_all)?
            };
            results
                .iter()
                .zip(result_archive)
                .try_for_each(|(task_result, result_archive)| {
                    self.keep(task_result, result_archive, reporter)
                })?;
            nats.outage
                .retry(reporter, async || result_stream.settle(&messages).await)?;
            if messages.len() < RECEIPTS_AT_ONCE {
                reporter.pause(TICK)?;
            }
        }
    }

    async fn fetch(&self, task_result: &TaskResult) -> Result<Option<ResultArchive>> {
        let Some(sha256) = &task_result.result_archive else {
            return Ok(None);
        };
        ResultArchive::fetch(&self.farm.bucket, &self.experiment.id, sha256).await
    }

    /// A second result for a trial is passed over, and so is one from before `experiment retry`.
    fn keep(
        &self,
        task_result: &TaskResult,
        result_archive: Option<ResultArchive>,
        reporter: &Reporter,
    ) -> Result<()> {
        let next = self
            .store
            .pending(self.experiment, task_result.position, 1)?
            .pop();
        if next.is_none_or(|next| {
            (next.position, next.retries) != (task_result.position, task_result.retries)
        }) {
            return Ok(());
        }
        match result_archive {
            Some(result_archive) => result_archive.keep_in(self.store)?,
            None if task_result.result_archive.is_some() => {
                let (store, source) = (self.farm.bucket.address(), &task_result.trial.source);
                reporter.send(Event::Notice(&format!(
                    "{store} has lost the logs of {source}, so it will be run again"
                )));
                return Ok(());
            }
            None => {}
        }
        self.store
            .finish_trial(self.experiment, task_result.position, &task_result.trial)
            .map(drop)
    }
}

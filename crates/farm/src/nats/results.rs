//! Finished trials on their way to the submitter, who may be away.

use std::time::Duration;

use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use buildmend_model::{Error, Result};
use futures::TryStreamExt;

use super::Nats;
use super::queues::remove_consumer;
use crate::messages::{TaskResult, encode};

/// The results of one experiment.
pub(crate) struct ResultStream<'n> {
    nats: &'n Nats,
    config: pull::Config,
    consumer: PullConsumer,
}

fn subject(experiment: &str) -> String {
    format!("buildmend.results.{experiment}")
}

impl Nats {
    pub(crate) async fn send_receipt(
        &self,
        experiment: &str,
        task_result: &TaskResult,
    ) -> Result<()> {
        let body = encode(task_result)?;
        if body.len() > self.client.max_payload() {
            return Err(Error::machine(
                "a verdict is larger than NATS allows",
                "raise the server's max_payload",
            ));
        }
        self.ask(async {
            Ok(self
                .jetstream
                .publish(subject(experiment), body)
                .await?
                .await?)
        })
        .await
        .map(drop)
    }

    /// Its consumer is made anew, so that what a killed submitter had in hand comes again at once.
    pub(crate) async fn result_stream(
        &self,
        experiment: &str,
        deadline: Duration,
    ) -> Result<ResultStream<'_>> {
        let config = pull::Config {
            durable_name: Some(experiment.into()),
            filter_subject: subject(experiment),
            ack_policy: AckPolicy::Explicit,
            ack_wait: deadline,
            ..Default::default()
        };
        let consumer = self.ask(async {
            remove_consumer(&self.results, experiment).await?;
            Ok(self.results.create_consumer(config.clone()).await?)
        });
        Ok(ResultStream {
            nats: self,
            consumer: consumer.await?,
            config,
        })
    }

    pub(crate) async fn drop_receipts(&self, experiment: &str) -> Result<()> {
        self.ask(async {
            self.results.purge().filter(subject(experiment)).await?;
            remove_consumer(&self.results, experiment).await
        })
        .await
    }
}

impl ResultStream<'_> {
    /// Up to `count` of those that are there now.
    pub(crate) async fn take(&self, count: usize) -> Result<Vec<Message>> {
        let messages = self.nats.ask(async {
            let messages = self
                .consumer
                .fetch()
                .max_messages(count)
                .messages()
                .await?
                .try_collect()
                .await;
            if messages.is_err() {
                // The server may have come back without its disk.
                self.nats
                    .results
                    .create_consumer(self.config.clone())
                    .await?;
            }
            messages
        });
        messages.await
    }

    /// Drops results that have been stored. One that comes again all the same does no harm.
    pub(crate) async fn settle(&self, messages: &[Message]) -> Result<()> {
        let acknowledging = async {
            for message in messages {
                message.ack().await?;
            }
            Ok(())
        };
        self.nats.ask(acknowledging).await
    }

    /// Whether every result has been settled.
    pub(crate) async fn is_empty(&self) -> Result<bool> {
        let info = self
            .nats
            .ask(async { Ok(self.consumer.get_info().await?) })
            .await?;
        Ok(info.num_pending == 0 && info.num_ack_pending == 0)
    }
}

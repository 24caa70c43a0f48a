//! Queues: the trials of one experiment that need the same of a worker. Each is a consumer, which describes itself.

use std::cmp::Reverse;
use std::time::Duration;

use async_nats::Subscriber;
use async_nats::jetstream::consumer::{
    self, AckPolicy, Consumer, FromConsumer, PullConsumer, pull,
};
use async_nats::jetstream::stream::Stream;
use async_nats::jetstream::{ErrorCode, stream::ConsumerErrorKind};
use buildmend_host::files;
use buildmend_model::Result;
use futures::TryStreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Nats, open_streams};
use crate::requirements::Requirements;

const CHANGES: &str = "buildmend.changes";
const METADATA: &str = "buildmend";

/// What a worker must know of a queue before it takes from it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct QueueInfo {
    /// The experiment's id.
    pub(crate) experiment: String,
    pub(crate) name: String,
    pub(crate) created: Timestamp,
    pub(crate) priority: i32,
    /// How long a worker may be silent before its trial goes to another.
    pub(crate) deadline: Duration,
    pub(crate) requirements: Requirements,
}

impl QueueInfo {
    /// The same for as long as the experiment and the needs are.
    pub(crate) fn id(&self) -> String {
        format!("{}-{}", self.experiment, self.kind())
    }

    pub(super) fn subject(&self, trial: &str) -> String {
        format!(
            "buildmend.trials.{}.{}.{trial}",
            self.experiment,
            self.kind()
        )
    }

    fn kind(&self) -> String {
        files::sha256(serde_json::to_vec(&self.requirements).unwrap_or_default())[..12].into()
    }
}

#[derive(Clone)]
pub(crate) struct Queue {
    pub(crate) info: QueueInfo,
    pub(super) consumer: PullConsumer,
}

impl Queue {
    /// Trials that no worker had taken when the queues were listed.
    pub(crate) fn queued(&self) -> u64 {
        self.consumer.cached_info().num_pending
    }

    pub(crate) fn taken(&self) -> u64 {
        self.consumer.cached_info().num_ack_pending as u64
    }
}

impl Nats {
    /// Every queue, the most urgent first.
    pub(crate) async fn queues(&self) -> Result<Vec<Queue>> {
        let read = |consumer: consumer::Info| {
            let info = serde_json::from_str(consumer.config.metadata.get(METADATA)?).ok()?;
            let config = pull::Config::try_from_consumer_config(consumer.config.clone()).ok()?;
            Some(Queue {
                info,
                consumer: Consumer::new(config, consumer, self.jetstream.clone()),
            })
        };
        let listing = self.ask(async {
            let listing: std::result::Result<Vec<_>, _> =
                self.trials.consumers().try_collect().await;
            if listing.is_err() {
                // The server may have come back without its disk.
                open_streams(&self.jetstream).await?;
            }
            Ok(listing?)
        });
        let mut queues: Vec<Queue> = listing.await?.into_iter().filter_map(read).collect();
        queues.sort_by_key(|Queue { info, .. }| (Reverse(info.priority), info.created));
        Ok(queues)
    }

    pub(crate) async fn queues_of(&self, experiment: &str) -> Result<Vec<Queue>> {
        Ok(self
            .queues()
            .await?
            .into_iter()
            .filter(|queue| queue.info.experiment == experiment)
            .collect())
    }

    /// Makes a queue, or changes its priority and deadline.
    pub(crate) async fn open_queue(&self, info: &QueueInfo) -> Result<()> {
        self.ask(async {
            // No `max_deliver`: a trial past it would stay in the stream for ever, with no verdict.
            let config = pull::Config {
                durable_name: Some(info.id()),
                filter_subject: info.subject("*"),
                ack_policy: AckPolicy::Explicit,
                ack_wait: info.deadline,
                max_ack_pending: -1,
                metadata: [(METADATA.into(), serde_json::to_string(info)?)].into(),
                ..Default::default()
            };
            self.trials.create_consumer(config).await?;
            Ok(self.client.publish(CHANGES, "".into()).await?)
        })
        .await
    }

    /// Drops a queue and its trials. Workers give up those that they have in hand.
    pub(crate) async fn close_queue(&self, info: &QueueInfo) -> Result<()> {
        self.ask(async {
            // In this order, a kill leaves an empty queue, which the next look finds, and no orphaned trials.
            self.trials.purge().filter(info.subject("*")).await?;
            remove_consumer(&self.trials, &info.id()).await?;
            self.client.publish(CHANGES, "".into()).await?;
            Ok(self.client.flush().await?)
        })
        .await
    }

    /// A message for each change to the queues. One may be missed, so they are listed now and then as well.
    pub(crate) async fn changes(&self) -> Result<Subscriber> {
        self.ask(async { Ok(self.client.subscribe(CHANGES).await?) })
            .await
    }
}

pub(super) async fn remove_consumer(
    stream: &Stream,
    name: &str,
) -> std::result::Result<(), async_nats::Error> {
    let is_gone = |kind| matches!(kind, ConsumerErrorKind::JetStream(e) if e.error_code() == ErrorCode::CONSUMER_NOT_FOUND);
    match stream.delete_consumer(name).await {
        Err(error) if !is_gone(error.kind()) => Err(error.into()),
        _ => Ok(()),
    }
}

//! A trial's way through its queue: sent, taken, kept alive, and settled or handed back.

use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{AckKind, Message};
use buildmend_model::Result;
use bytes::Bytes;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::{Nats, Queue, QueueInfo};
use crate::messages::{QueuedTask, encode};

/// Room for the header of a task.
const HEADERS: usize = 128;

/// A task as it is sent.
pub(crate) struct TaskMessage {
    subject: String,
    body: Bytes,
}

/// A task that this worker has been given, for as long as it keeps saying so.
#[derive(Clone)]
pub(crate) struct ReceivedTask {
    pub(crate) info: QueueInfo,
    message: Message,
}

impl ReceivedTask {
    /// The same for every delivery of one trial.
    pub(crate) fn key(&self) -> &str {
        &self.message.subject
    }

    pub(crate) fn queued(&self) -> serde_json::Result<QueuedTask> {
        serde_json::from_slice(&self.message.payload)
    }

    pub(crate) fn is_first(&self) -> bool {
        self.message.info().is_ok_and(|info| info.delivered == 1)
    }
}

/// JetStream counts deliveries, which cannot tell a worker that left in good order from one that died.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct FailedTries {
    pub(crate) count: u32,
    /// Whether a worker began it since, and has not handed it back.
    pub(crate) is_begun: bool,
    /// What the last one was.
    pub(crate) last: String,
}

impl FailedTries {
    pub(crate) fn and(&self, what: &str) -> Self {
        Self {
            count: self.count + 1,
            is_begun: false,
            last: what.into(),
        }
    }
}

impl Nats {
    /// None if it is larger than the server allows.
    pub(crate) fn message(
        &self,
        info: &QueueInfo,
        queued: &QueuedTask,
    ) -> Result<Option<TaskMessage>> {
        let (subject, body) = (
            info.subject(&format!("{}-{}", queued.task.position, queued.task.retries)),
            encode(queued)?,
        );
        Ok((body.len() + HEADERS <= self.client.max_payload())
            .then_some(TaskMessage { subject, body }))
    }

    /// Queues those that are not queued already, so that sending again does no harm.
    pub(crate) async fn send(&self, letters: &[TaskMessage]) -> Result<()> {
        self.ask(async {
            let mut answers = Vec::new();
            for TaskMessage { subject, body } in letters {
                let message = PublishMessage::build()
                    .payload(body.clone())
                    .expected_last_subject_sequence(0);
                answers.push(
                    self.jetstream
                        .send_publish(subject.clone(), message)
                        .await?,
                );
            }
            for answer in answers {
                match answer.await {
                    Err(error) if error.kind() != PublishErrorKind::WrongLastSequence => {
                        return Err(error.into());
                    }
                    _ => {}
                }
            }
            Ok(())
        })
        .await
    }

    /// The next task, if one is there now. Nothing is fetched ahead, where another worker could have run it.
    pub(crate) async fn take(&self, queue: &Queue) -> Result<Option<ReceivedTask>> {
        let message = self.ask(async {
            queue
                .consumer
                .fetch()
                .max_messages(1)
                .messages()
                .await?
                .try_next()
                .await
        });
        Ok(message.await?.map(|message| ReceivedTask {
            info: queue.info.clone(),
            message,
        }))
    }

    pub(crate) async fn keep_alive(&self, delivery: &ReceivedTask) -> Result<()> {
        self.ask(delivery.message.ack_with(AckKind::Progress)).await
    }

    /// Takes it off the queue, whoever has it now. Its result must have been sent.
    pub(crate) async fn settle(&self, delivery: &ReceivedTask) -> Result<()> {
        self.ask(delivery.message.double_ack()).await
    }

    pub(crate) async fn hand_back(
        &self,
        delivery: &ReceivedTask,
        failed_tries: &FailedTries,
    ) -> Result<()> {
        self.set_strikes(delivery, failed_tries).await?;
        self.ask(delivery.message.double_ack_with(AckKind::Nak(None)))
            .await
    }

    /// None if no worker has noted any.
    pub(crate) async fn failed_tries(
        &self,
        delivery: &ReceivedTask,
    ) -> Result<Option<FailedTries>> {
        let value = self
            .ask(async { Ok(self.failed_tries.get(strikes_key(delivery)?).await?) })
            .await?;
        Ok(value.and_then(|value| serde_json::from_slice(&value).ok()))
    }

    pub(crate) async fn set_strikes(
        &self,
        delivery: &ReceivedTask,
        failed_tries: &FailedTries,
    ) -> Result<()> {
        let value = encode(failed_tries)?;
        self.ask(async { Ok(self.failed_tries.put(strikes_key(delivery)?, value).await?) })
            .await
            .map(drop)
    }
}

/// With its place in the stream, so that a trial which is queued anew starts with a clean sheet.
fn strikes_key(delivery: &ReceivedTask) -> std::result::Result<String, async_nats::Error> {
    Ok(format!(
        "{}.{}",
        delivery.info.experiment,
        delivery.message.info()?.stream_sequence
    ))
}

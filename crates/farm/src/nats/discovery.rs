//! Asks every worker how it is. No list of workers is kept, so none can go stale.

use std::time::Duration;

use async_nats::{Message, Subscriber};
use buildmend_model::{Result, WorkerStatus};
use futures::StreamExt;

use super::Nats;
use crate::messages::encode;

const DISCOVERY: &str = "buildmend.workers";
const WITH_LOGS: &str = "logs";
/// The call ends once nobody has answered for this long.
const SILENCE: Duration = Duration::from_millis(400);

impl Nats {
    pub(crate) async fn call_the_roll(&self, with_logs: bool) -> Result<Vec<WorkerStatus>> {
        self.ask(async {
            let result_stream = self.client.new_inbox();
            let mut answers = self.client.subscribe(result_stream.clone()).await?;
            self.client
                .publish_with_reply(
                    DISCOVERY,
                    result_stream,
                    if with_logs { WITH_LOGS } else { "" }.into(),
                )
                .await?;
            let mut workers: Vec<WorkerStatus> = Vec::new();
            while let Ok(Some(answer)) = tokio::time::timeout(SILENCE, answers.next()).await {
                workers.extend(serde_json::from_slice(&answer.payload));
            }
            workers.sort_by(|one, other| one.name.cmp(&other.name));
            Ok(workers)
        })
        .await
    }

    pub(crate) async fn roll_calls(&self) -> Result<Subscriber> {
        self.ask(async { Ok(self.client.subscribe(DISCOVERY).await?) })
            .await
    }

    /// `status` is told whether the caller wants logs.
    pub(crate) async fn answer(
        &self,
        call: Message,
        status: impl FnOnce(bool) -> WorkerStatus,
    ) -> Result<()> {
        let Some(caller) = call.reply else {
            return Ok(());
        };
        let body = encode(&status(call.payload == WITH_LOGS))?;
        self.ask(async { Ok(self.client.publish(caller, body).await?) })
            .await
    }
}

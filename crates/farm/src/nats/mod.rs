//! The connection to NATS, and the streams that a farm keeps there.
//!
//! | name | subjects | holds |
//! |---|---|---|
//! | `BUILDMEND_TRIALS` | `buildmend.trials.EXPERIMENT.NEEDS.TRIAL` | a task, until a worker has answered it |
//! | `BUILDMEND_RESULTS` | `buildmend.results.EXPERIMENT` | a result, until the submitter has stored it |
//! | `BUILDMEND_STRIKES` | a key-value bucket | how often a trial has brought a worker down |

mod discovery;
mod login;
mod queues;
mod results;
mod tasks;

use std::time::Duration;

use async_nats::jetstream::stream::{self, Compression, DiscardPolicy, RetentionPolicy, Stream};
use async_nats::jetstream::{self, Context, kv};
use async_nats::{Client, ConnectError, ConnectErrorKind};
use buildmend_bucket::outage::Outage;
use buildmend_bucket::runtime::wait;
use buildmend_model::{Error, Result, names};
use login::Address;
pub(crate) use queues::{Queue, QueueInfo};
pub(crate) use results::ResultStream;
pub(crate) use tasks::{FailedTries, ReceivedTask, TaskMessage};

const TRIALS: &str = "BUILDMEND_TRIALS";
const RESULTS: &str = "BUILDMEND_RESULTS";
const FAILED_TRIES: &str = "BUILDMEND_STRIKES";
/// Older servers strand messages, and keep no metadata on a consumer.
const OLDEST: [u64; 2] = [2, 10];
const TIMEOUT: Duration = Duration::from_secs(5);

pub struct Nats {
    client: Client,
    jetstream: Context,
    trials: Stream,
    results: Stream,
    failed_tries: kv::Store,
    /// Without any login.
    address: String,
    pub(crate) outage: Outage,
}

impl Nats {
    /// Connects, and makes the farm's streams where they are missing.
    pub fn connect(address: &str) -> Result<Self> {
        let address = Address::parse(address)?;
        let shown = address.servers.join(",");
        wait(async {
            let options = address
                .options()
                .await?
                .name("buildmend")
                .ping_interval(4 * TIMEOUT);
            let connecting = options
                .connection_timeout(TIMEOUT)
                .connect(&address.servers);
            let client = connecting
                .await
                .map_err(|error| cannot_connect(&shown, &error))?;
            let version = client.server_info().version;
            if names::version_numbers(&version) < OLDEST.to_vec() {
                let message = format!("the server at {shown} is too old: it is NATS {version}");
                return Err(Error::machine(
                    message,
                    "a farm needs nats-server 2.10 or later",
                ));
            }
            let jetstream = jetstream::ContextBuilder::new()
                .timeout(TIMEOUT)
                .build(client.clone());
            let (trials, results, failed_tries) =
                open_streams(&jetstream).await.map_err(|error| {
                    Error::machine(
                        format!("cannot use JetStream at {shown}: {}", Error::chain(&*error)),
                        "start nats-server with -js, and let this user's account use JetStream",
                    )
                })?;
            Ok(Self {
                client,
                jetstream,
                trials,
                results,
                failed_tries,
                outage: Outage::of(&shown),
                address: shown,
            })
        })
    }

    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    /// Bounds a request, since the client queues what it cannot send, and waits.
    async fn ask<T>(
        &self,
        request: impl Future<Output = std::result::Result<T, async_nats::Error>>,
    ) -> Result<T> {
        if self.client.connection_state() != async_nats::connection::State::Connected {
            return Err(silence(&self.address, "the connection is lost"));
        }
        match tokio::time::timeout(2 * TIMEOUT, request).await {
            Ok(result) => result.map_err(|error| silence(&self.address, &Error::chain(&*error))),
            Err(_) => Err(silence(&self.address, "it does not answer")),
        }
    }
}

/// Streams that exist are left as they are, so that an operator may give them replicas and limits.
async fn open_streams(
    jetstream: &Context,
) -> std::result::Result<(Stream, Stream, kv::Store), async_nats::Error> {
    let work_queue = |name: &str, subjects: &str| {
        jetstream.get_or_create_stream(stream::Config {
            name: name.into(),
            subjects: vec![subjects.into()],
            retention: RetentionPolicy::WorkQueue,
            discard: DiscardPolicy::New,
            compression: Some(Compression::S2),
            ..Default::default()
        })
    };
    let trials = work_queue(TRIALS, "buildmend.trials.>").await?;
    let results = work_queue(RESULTS, "buildmend.results.>").await?;
    let failed_tries = match jetstream.get_key_value(FAILED_TRIES).await {
        Ok(failed_tries) => failed_tries,
        Err(_) => {
            let max_age = Duration::from_hours(30 * 24);
            jetstream
                .create_key_value(kv::Config {
                    bucket: FAILED_TRIES.into(),
                    max_age,
                    ..Default::default()
                })
                .await?
        }
    };
    Ok((trials, results, failed_tries))
}

fn cannot_connect(address: &str, error: &ConnectError) -> Error {
    let why = Error::chain(error);
    match error.kind() {
        ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
            Error::machine(
                format!("the farm at {address} refuses this login"),
                "check NATS_USER and NATS_PASSWORD, NATS_TOKEN, NATS_NKEY or NATS_CREDS",
            )
        }
        kind if kind == ConnectErrorKind::Tls || why.to_lowercase().contains("certificate") => {
            Error::machine(
                format!("TLS fails with the farm at {address}: {why}"),
                "name the server's authority in NATS_CA, and your own certificate in NATS_CERT and NATS_KEY",
            )
        }
        _ => silence(address, &why),
    }
}

fn silence(address: &str, why: &str) -> Error {
    Error::network(
        format!("cannot reach the farm at {address}: {why}"),
        "check --farm, and that nats-server is running there",
    )
}

//! Hands trials to workers over NATS JetStream and S3. Internal to buildmend.
//!
//! JetStream may deliver a trial more than once. Only the submitter's store gives verdicts, and it keeps the first.

mod address;
mod inputs;
mod messages;
mod nats;
mod requirements;
mod result_archive;
mod status;
mod submit;
mod worker;

pub use address::FarmAddress;
use buildmend_bucket::Bucket;
use buildmend_model::Result;
pub use inputs::refuse_secrets;
pub use nats::Nats;
pub use requirements::this_machine;
pub use submit::{Submission, SubmitOptions};
pub use worker::{Settings, Signals, Worker, WorkerHost, usual_name};

/// The two servers, both seen to answer and to accept this machine's credentials.
pub struct Farm {
    nats: Nats,
    bucket: Bucket,
}

impl Farm {
    /// Takes the values of `--farm` and `--store`, and credentials from the environment.
    pub fn connect(farm: &str, store: &str) -> Result<Self> {
        let bucket = Bucket::named(store)?;
        let nats = Nats::connect(farm)?;
        bucket.check()?;
        Ok(Self { nats, bucket })
    }
}

//! Hands trials to workers over NATS JetStream and S3. Internal to buildmend.
//!
//! JetStream may deliver a trial more than once. Only the submitter's store gives verdicts, and it keeps the first.

mod bucket;
mod evidence;
mod luggage;
mod messages;
mod nats;
mod needs;
mod outage;
mod runtime;
mod shelf;
mod status;
mod submit;
mod whereabouts;
mod worker;

use bucket::Bucket;
use buildmend_model::Result;
pub use luggage::refuse_secrets;
pub use nats::Nats;
pub use needs::this_machine;
pub use shelf::open_shelf;
pub use submit::{Submission, Terms};
pub use whereabouts::Whereabouts;
pub use worker::{Settings, Signals, Worker, Workshop, usual_name};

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

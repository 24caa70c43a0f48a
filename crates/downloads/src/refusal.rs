//! Why a build did not get what it asked for.

use std::fmt;

use buildmend_model::{AllowedHost, Error};
use url::Url;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub url: String,
    pub reason: Reason,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reason {
    /// With the host that would have to be allowed, and what stands against it.
    NeedsConsent(AllowedHost, String),
    NotAGet(String),
    HoldsASecret,
    NotRecorded,
    Changed(String),
    /// With the limit's name.
    TooLarge(String),
    /// The server's own answer.
    Status(u16),
    Failed(String),
    /// With what git said. It is no passing fault of the network.
    NotCloned(String),
}

impl Reason {
    pub(crate) fn needs_consent(url: &Url, why: impl Into<String>) -> Self {
        Self::NeedsConsent(AllowedHost::of(url), why.into())
    }

    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Status(408 | 429 | 500..))
    }
}

impl<E: Into<Error>> From<E> for Reason {
    fn from(error: E) -> Self {
        Self::Failed(error.into().to_string())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = &self.url;
        match &self.reason {
            Reason::NeedsConsent(host, why) => {
                write!(
                    f,
                    "{url} was not downloaded, as {why}: allow it with --allow-host {host}"
                )
            }
            Reason::NotAGet(method) => write!(
                f,
                "a {method} to {url} was refused, as a build may only download"
            ),
            Reason::HoldsASecret => write!(
                f,
                "{url} was not downloaded, as that address holds a secret of yours"
            ),
            Reason::NotRecorded => write!(
                f,
                "{url} was not downloaded, as the recorded build did not have it"
            ),
            Reason::Changed(how) => write!(f, "{url} has changed since it was recorded: {how}"),
            Reason::TooLarge(limit) => {
                write!(f, "{url} was not downloaded, as it would pass {limit}")
            }
            Reason::Status(status) => write!(
                f,
                "{url} could not be downloaded: the server answers {status}"
            ),
            Reason::NotCloned(why) => write!(f, "{url} could not be cloned: {why}"),
            Reason::Failed(why) => write!(f, "{url} could not be downloaded: {why}"),
        }
    }
}

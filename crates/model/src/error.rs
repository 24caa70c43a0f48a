//! Why buildmend itself could not go on. A failed build is a value, never one of these.

use std::io::{self, ErrorKind};

pub type Result<T> = std::result::Result<T, Error>;

const FREE_DISK: &str = "free some disk, as with `buildmend gc`, or set BUILDMEND_HOME to a larger local one";
const STALE_INDEX: &str = "build afresh: the lists of packages are now up to date";

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The user can mend this by changing what they asked for.
    #[error("{message}")]
    Input { message: String, hint: String },
    /// The machine stands in the way.
    #[error("{message}")]
    Machine { message: String, hint: String },
    /// A registry or a server does not answer, and may again in a while.
    #[error("{message}")]
    Network { message: String, hint: String },
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub fn input(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Input { message: message.into(), hint: hint.into() }
    }

    pub fn machine(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Machine { message: message.into(), hint: hint.into() }
    }

    pub fn disk_full(message: impl Into<String>) -> Self {
        Self::machine(message, FREE_DISK)
    }

    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Machine { hint, .. } if hint == FREE_DISK)
    }

    /// A package is gone from its registry, whose lists have now been fetched again.
    pub fn stale_index(message: String) -> Self {
        Self::Network { message, hint: STALE_INDEX.into() }
    }

    pub fn is_of_a_stale_index(&self) -> bool {
        matches!(self, Self::Network { hint, .. } if hint == STALE_INDEX)
    }

    pub fn unreachable(what: &str, why: &str) -> Self {
        let hint = "check the network, and any proxy or mirror that you have set, then run the command again";
        Self::Network { message: format!("cannot reach {what}: {why}"), hint: hint.into() }
    }

    /// A download that failed, and may not next time unless the disk is full. Other programs tell that only in words.
    pub fn download(what: &str, why: &str) -> Self {
        let message = format!("cannot get {what}: {why}");
        if ["No space left on device", "quota exceeded"].iter().any(|sign| why.contains(sign)) {
            return Self::disk_full(message);
        }
        Self::Network {
            message,
            hint: "check the network; if the registry has dropped that version, build afresh".into(),
        }
    }

    /// An error and all its sources on one line, without the repeats that wrappers add.
    pub fn chain(error: &dyn std::error::Error) -> String {
        let mut text = error.to_string();
        for source in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
            if !text.contains(&source) {
                text = format!("{text}: {source}");
            }
        }
        text
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let hint = match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => FREE_DISK,
            _ => "check that path, and that BUILDMEND_HOME names a folder that you can write",
        };
        Self::machine(Self::chain(&error), hint)
    }
}

//! Why buildmend itself could not go on. A failed build is a value, never one of these.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};
use std::sync::Arc;

pub type Result<T> = std::result::Result<T, Error>;

const FREE_DISK: &str =
    "free some disk, as with `buildmend gc`, or set BUILDMEND_HOME to a larger local one";

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The user can mend this by changing what they asked for.
    #[error(transparent)]
    Input(Problem),
    /// The machine stands in the way.
    #[error(transparent)]
    Machine(Problem),
    /// A registry or a server does not answer, and may again in a while.
    #[error(transparent)]
    Network(Problem),
    #[error("interrupted")]
    Interrupted,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// All that the user is told of it, with what its sources say.
    pub message: String,
    /// What they might do.
    pub hint: String,
    condition: Option<Condition>,
    #[source]
    source: Option<Arc<dyn StdError + Send + Sync>>,
}

/// What some callers act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    /// The disk of the home.
    DiskFull,
    /// A package is gone from its registry, whose lists have now been fetched again.
    StaleIndex,
    /// No set of packages meets the requirements.
    NoSolution,
}

impl Problem {
    fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            hint: hint.into(),
            condition: None,
            source: None,
        }
    }
}

impl Error {
    pub fn input(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Input(Problem::new(message, hint))
    }

    pub fn machine(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Machine(Problem::new(message, hint))
    }

    pub fn network(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Network(Problem::new(message, hint))
    }

    pub fn disk_full(message: impl Into<String>) -> Self {
        Self::machine(message, FREE_DISK).with_condition(Condition::DiskFull)
    }

    pub fn stale_index(message: String) -> Self {
        let hint = "build afresh: the lists of packages are now up to date";
        Self::network(message, hint).with_condition(Condition::StaleIndex)
    }

    pub fn unreachable(what: &str, why: &str) -> Self {
        let hint = "check the network, and any proxy or mirror that you have set, then run the command again";
        Self::network(format!("cannot reach {what}: {why}"), hint)
    }

    /// A download that failed, and may not next time unless the disk is full. Other programs tell that only in words.
    pub fn download(what: &str, why: &str) -> Self {
        let message = format!("cannot get {what}: {why}");
        if why.contains("No space left on device") || why.contains("quota exceeded") {
            return Self::disk_full(message);
        }
        Self::network(
            message,
            "check the network; if the registry has dropped that version, build afresh",
        )
    }

    pub fn with_source(self, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        self.changed(|problem| problem.source = Some(source.into().into()))
    }

    pub fn with_condition(self, condition: Condition) -> Self {
        self.changed(|problem| problem.condition = Some(condition))
    }

    /// The same error, told in other words.
    pub fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        self.changed(|problem| problem.message = reword(&problem.message))
    }

    fn changed(mut self, change: impl FnOnce(&mut Problem)) -> Self {
        if let Self::Input(problem) | Self::Machine(problem) | Self::Network(problem) = &mut self {
            change(problem);
        }
        self
    }

    pub fn is(&self, condition: Condition) -> bool {
        match self {
            Self::Input(problem) | Self::Machine(problem) | Self::Network(problem) => {
                problem.condition == Some(condition)
            }
            Self::Interrupted => false,
        }
    }

    /// An error and all its sources on one line, without the repeats that wrappers add.
    pub fn chain(error: &dyn StdError) -> String {
        let mut text = error.to_string();
        for source in std::iter::successors(error.source(), |&cause| cause.source()) {
            let said = source.to_string();
            if !text.contains(&said) {
                text = format!("{text}: {said}");
            }
        }
        text
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let message = Self::chain(&error);
        let explained = match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::disk_full(message),
            _ => Self::machine(
                message,
                "check that path, and that BUILDMEND_HOME names a folder that you can write",
            ),
        };
        explained.with_source(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_source_and_its_condition_in_other_words() {
        let error = Error::from(io::Error::from(ErrorKind::StorageFull))
            .reworded(|message| format!("in a: {message}"));
        assert!(error.is(Condition::DiskFull));
        assert_eq!(error.source().unwrap().to_string(), "no storage space");
        assert_eq!(Error::chain(&error), "in a: no storage space");
    }

    #[test]
    fn no_condition_is_read_from_an_errors_own_words() {
        assert!(!Error::machine("No space left on device", FREE_DISK).is(Condition::DiskFull));
    }
}

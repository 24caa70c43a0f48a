//! What a log says, as a whole.

use serde::{Deserialize, Serialize};

use crate::{Attribution, Cause};

/// What a log says, as a whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    /// How the run ended.
    pub outcome: Outcome,
    /// The number of the log's last line that holds text; zero for an empty log.
    #[serde(default)]
    pub lines: u64,
    /// The command of the step that failed, where the log names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// Best first; empty where nothing failed.
    pub causes: Vec<Cause>,
    /// Whose fault the first cause is, where the log shows that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Attribution>,
    /// Lines that look like failures and are not, in the log's order.
    pub dismissed: Vec<Dismissed>,
    /// The `buildmend` command that would try the first cause's advice, where the log shows what was being built.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// Something failed.
    Failed,
    /// The log ends in success.
    Passed,
    /// The log stops with no verdict and no failure.
    Incomplete,
}

/// A line that looks like a failure and is not.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dismissed {
    /// 1-based in the input as given.
    pub line: u64,
    /// Why it does not matter.
    pub reason: String,
    /// The message, without wrappers.
    pub text: String,
}

//! What the writers and the readers of a build's log agree on.

/// Where a project is in the sandbox, and so how its files are named in a log.
pub const SOURCE_FOLDER: &str = "/build/src";

/// Starts a line that is buildmend's own.
pub const REMARK: &str = "[buildmend] ";

/// Starts the first line of each phase.
pub fn round_heading(round: usize) -> String {
    format!("{REMARK}round {round},")
}

//! What the writers and the readers of a build's log agree on.

use camino::{Utf8Path, Utf8PathBuf};

/// Where a project is in the sandbox, and so how its files are named in a log.
pub const SOURCE_FOLDER: &str = "/build/src";

/// Where a path within the source is in the sandbox.
pub fn in_source(path: &Utf8Path) -> Utf8PathBuf {
    Utf8Path::new(SOURCE_FOLDER)
        .join(path)
        .components()
        .collect()
}

/// Starts a line that is buildmend's own.
pub const REMARK: &str = "[buildmend] ";

/// Starts the first line of each phase.
pub fn round_heading(round: usize) -> String {
    format!("{REMARK}round {round},")
}

//! Paths of the sandbox, which cannot be resolved on this machine.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

/// `path` without its `..` parts.
pub(crate) fn normalised(path: &Utf8Path) -> Utf8PathBuf {
    let mut whole = Utf8PathBuf::new();
    for part in path.components() {
        if part == Utf8Component::ParentDir {
            whole.pop();
        } else {
            whole.push(part);
        }
    }
    whole
}

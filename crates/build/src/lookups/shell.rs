//! A way into the environment that is being asked.

use buildmend_model::Result;
use buildmend_sandbox::{Finished, Mount};
use camino::Utf8Path;

pub(crate) struct Shell<'s> {
    pub(crate) mounts: &'s [Mount],
    /// Runs a command, sealed.
    pub(crate) run: &'s dyn Fn(Vec<String>) -> Result<Finished>,
}

impl Shell<'_> {
    pub(super) fn script(&self, script: &str, arguments: &[&str]) -> Result<Finished> {
        let words = ["sh", "-c", script, "sh"]
            .into_iter()
            .chain(arguments.iter().copied());
        (self.run)(words.map(String::from).collect())
    }

    /// The text of a file of the system.
    pub(super) fn read(&self, path: &Utf8Path) -> Option<String> {
        let file = Mount::resolve(self.mounts, path)
            .filter(|file| !matches!(file.mount, Mount::Writable { .. }))?;
        let bytes = fs_err::read(file.sources.first()?).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

//! What a build needs from the place where records are kept.

use camino::Utf8PathBuf;

use crate::{BuildRecord, Fix, Result};

pub trait BuildStore: Sync {
    /// Keeps a log or a lockfile, and gives its SHA-256.
    fn keep_text(&self, text: &[u8]) -> Result<String>;

    /// Keeps a record, in place of its earlier state.
    fn keep_record(&self, record: &BuildRecord) -> Result<()>;

    /// Drops the record of a build that ended before its first round did.
    fn forget_record(&self, id: &str) -> Result<()>;

    /// The file in which the log of a build's running round may grow, for whoever watches.
    fn live_log(&self, build: &str) -> Utf8PathBuf;

    /// The fixes that last mended `fault`; none if it is new.
    fn recall(&self, fault: &str) -> Result<Vec<Fix>>;

    fn remember(&self, fault: &str, fixes: &[Fix]) -> Result<()>;
}

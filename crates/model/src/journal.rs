//! What a build needs from the place where records are kept.

use crate::{BuildRecord, Fix, Result};

pub trait Journal: Sync {
    /// Keeps a log or a lockfile, and gives its SHA-256.
    fn keep_text(&self, text: &[u8]) -> Result<String>;

    /// Keeps a record, in place of its earlier state.
    fn keep_record(&self, record: &BuildRecord) -> Result<()>;

    /// The fixes that last mended `fault`; none if it is new.
    fn recall(&self, fault: &str) -> Result<Vec<Fix>>;

    fn remember(&self, fault: &str, fixes: &[Fix]) -> Result<()>;
}

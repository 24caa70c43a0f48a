//! The store of work that leaves no record, such as the user's own command, whose output may be private.

use buildmend_host::files;
use buildmend_model::{BuildRecord, BuildStore, Fix, Result};
use camino::Utf8PathBuf;

pub(crate) struct Unrecorded;

impl BuildStore for Unrecorded {
    fn keep_text(&self, text: &[u8]) -> Result<String> {
        Ok(files::sha256(text))
    }

    fn keep_record(&self, _: &BuildRecord) -> Result<()> {
        Ok(())
    }

    fn forget_record(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn live_log(&self, _: &str) -> Utf8PathBuf {
        Utf8PathBuf::new()
    }

    fn recall(&self, _: &str) -> Result<Vec<Fix>> {
        Ok(Vec::new())
    }

    fn remember(&self, _: &str, _: &[Fix]) -> Result<()> {
        Ok(())
    }
}

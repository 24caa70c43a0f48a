//! Lets go of builds that have served. Those that an experiment in this store has are left alone.

use buildmend_model::Result;

use crate::Store;
use crate::database::{failure, to_json};

const SPARE: &str = "SELECT value FROM json_each(?1) EXCEPT SELECT value FROM trials, json_each(trial, '$.attempts')";

impl Store {
    /// From now on, no trial reuses these builds.
    pub fn withdraw_builds(&self, ids: &[&str]) -> Result<()> {
        self.delete_spare("reusable_builds WHERE build", ids)
    }

    /// Their logs go at the next sweep.
    pub fn forget_builds(&self, ids: &[&str]) -> Result<()> {
        self.delete_spare("builds WHERE id", ids)
    }

    fn delete_spare(&self, rows: &str, ids: &[&str]) -> Result<()> {
        let query = format!("DELETE FROM {rows} IN ({SPARE})");
        self.database()
            .execute(&query, [to_json(&ids)?])
            .map(drop)
            .map_err(failure)
    }
}

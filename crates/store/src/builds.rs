//! Records of builds, and the fixes that they verified.

use buildmend_model::{BuildRecord, Earlier, Error, Fix, Journal, Lockfile, Result};
use rusqlite::OptionalExtension;

use crate::Store;
use crate::database::failure;

impl Store {
    /// The build whose id starts with `start`.
    pub fn build(&self, start: &str) -> Result<BuildRecord> {
        let query = "SELECT record FROM builds WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2";
        let found = if start.is_empty() { Vec::new() } else { self.records(query, [start])? };
        match <[_; 1]>::try_from(found) {
            Ok([record]) => Ok(record),
            Err(found) if found.is_empty() => Err(Error::input(
                format!("there is no build `{start}`"),
                "`buildmend list` shows the builds in this home",
            )),
            Err(_) => Err(Error::input(format!("several builds start with `{start}`"), "give more of the id")),
        }
    }

    /// The newest first.
    pub fn latest_builds(&self, count: u32) -> Result<Vec<BuildRecord>> {
        self.records("SELECT record FROM builds ORDER BY started DESC LIMIT ?1", [count])
    }

    /// `record` with the text of its lockfiles, ready to be repeated.
    pub fn earlier(&self, record: &BuildRecord) -> Result<Earlier> {
        let with_text =
            |file: &Lockfile| Ok((file.name.clone(), String::from_utf8_lossy(&self.text(&file.sha256)?).into_owned()));
        Ok(Earlier::of(record, record.lockfiles.iter().map(with_text).collect::<Result<_>>()?))
    }

    fn records(&self, query: &str, parameters: impl rusqlite::Params) -> Result<Vec<BuildRecord>> {
        let database = self.database();
        let mut statement = database.prepare_cached(query).map_err(failure)?;
        let rows = statement.query_map(parameters, |row| row.get::<_, String>(0)).map_err(failure)?;
        rows.map(|row| serde_json::from_str(&row.map_err(failure)?).map_err(unreadable)).collect()
    }
}

impl Journal for Store {
    fn keep_text(&self, text: &[u8]) -> Result<String> {
        self.objects.put(text)
    }

    fn keep_record(&self, record: &BuildRecord) -> Result<()> {
        let row = (&record.id, record.started.as_millisecond(), serde_json::to_string(record).map_err(unreadable)?);
        self.database()
            .execute("REPLACE INTO builds (id, started, record) VALUES (?1, ?2, ?3)", row)
            .map(drop)
            .map_err(failure)
    }

    fn recall(&self, fault: &str) -> Result<Vec<Fix>> {
        let query = "SELECT fixes FROM remembered_fixes WHERE fault = ?1";
        let text: Option<String> =
            self.database().query_row(query, [fault], |row| row.get(0)).optional().map_err(failure)?;
        // Memory only saves rounds, so what cannot be read is as good as forgotten.
        Ok(text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default())
    }

    fn remember(&self, fault: &str, fixes: &[Fix]) -> Result<()> {
        let row = (fault, serde_json::to_string(fixes).map_err(unreadable)?);
        self.database()
            .execute("REPLACE INTO remembered_fixes (fault, fixes) VALUES (?1, ?2)", row)
            .map(drop)
            .map_err(failure)
    }
}

pub(crate) fn unreadable(error: serde_json::Error) -> Error {
    Error::machine(
        format!("a record in the store cannot be read: {error}"),
        "use the buildmend that wrote it, or a newer one",
    )
}

//! Records of builds, and the fixes that they verified.

use buildmend_model::{BuildLock, BuildRecord, BuildStore, Error, Fix, Lockfile, Result};
use camino::Utf8PathBuf;
use rusqlite::OptionalExtension;

use crate::Store;
use crate::database::{failure, to_json};

impl Store {
    /// The build whose id starts with `start`, or for `last` the one that started last.
    pub fn build(&self, start: &str) -> Result<BuildRecord> {
        let query = "SELECT record FROM builds WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2";
        let found = match start {
            "" => Vec::new(),
            "last" => self.latest_builds(1)?,
            _ => self.documents(query, [start])?,
        };
        match <[_; 1]>::try_from(found) {
            Ok([record]) => Ok(record),
            Err(found) if found.is_empty() => Err(Error::input(
                format!("there is no build `{start}`"),
                "`buildmend list` shows the builds in this home",
            )),
            Err(_) => Err(Error::input(
                format!("several builds start with `{start}`"),
                "give more of the id",
            )),
        }
    }

    /// The newest first.
    pub fn latest_builds(&self, count: u32) -> Result<Vec<BuildRecord>> {
        self.documents(
            "SELECT record FROM builds ORDER BY started DESC LIMIT ?1",
            [count],
        )
    }

    /// `record` with the text of its lockfiles, ready to be repeated.
    pub fn earlier(&self, record: &BuildRecord) -> Result<BuildLock> {
        let with_text = |file: &Lockfile| {
            Ok((
                file.name.clone(),
                String::from_utf8_lossy(&self.text(&file.sha256)?).into_owned(),
            ))
        };
        Ok(BuildLock::of(
            record,
            record
                .lockfiles
                .iter()
                .map(with_text)
                .collect::<Result<_>>()?,
        ))
    }

    /// The finished build that was made from these very inputs, if one is on offer.
    pub fn reusable_build(&self, inputs: &str) -> Result<Option<BuildRecord>> {
        let query =
            "SELECT record FROM builds JOIN reusable_builds ON id = build WHERE inputs = ?1";
        Ok(self.documents(query, [inputs])?.pop())
    }

    /// Offers `build` to whoever would build from the same inputs; None withdraws the offer.
    pub fn set_reusable(&self, inputs: &str, build: Option<&str>) -> Result<()> {
        let database = self.database();
        let changed = match build {
            Some(build) => database.execute(
                "REPLACE INTO reusable_builds VALUES (?1, ?2)",
                [inputs, build],
            ),
            None => database.execute("DELETE FROM reusable_builds WHERE inputs = ?1", [inputs]),
        };
        changed.map(drop).map_err(failure)
    }
}

impl BuildStore for Store {
    fn keep_text(&self, text: &[u8]) -> Result<String> {
        self.objects.put(text)
    }

    fn keep_record(&self, record: &BuildRecord) -> Result<()> {
        let row = (
            &record.id,
            record.started.as_millisecond(),
            to_json(record)?,
        );
        self.database()
            .execute(
                "REPLACE INTO builds (id, started, record) VALUES (?1, ?2, ?3)",
                row,
            )
            .map(drop)
            .map_err(failure)
    }

    fn forget_record(&self, id: &str) -> Result<()> {
        self.database()
            .execute("DELETE FROM builds WHERE id = ?1", [id])
            .map(drop)
            .map_err(failure)
    }

    fn live_log(&self, build: &str) -> Utf8PathBuf {
        self.folder.join("live").join(build)
    }

    fn recall(&self, fault: &str) -> Result<Vec<Fix>> {
        let query = "SELECT fixes FROM remembered_fixes WHERE fault = ?1";
        let text: Option<String> = self
            .database()
            .query_row(query, [fault], |row| row.get(0))
            .optional()
            .map_err(failure)?;
        // Memory only saves rounds, so what cannot be read is as good as forgotten.
        Ok(text
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default())
    }

    fn remember(&self, fault: &str, fixes: &[Fix]) -> Result<()> {
        let row = (fault, to_json(&fixes)?);
        self.database()
            .execute(
                "REPLACE INTO remembered_fixes (fault, fixes) VALUES (?1, ?2)",
                row,
            )
            .map(drop)
            .map_err(failure)
    }
}

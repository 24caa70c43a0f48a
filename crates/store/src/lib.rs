//! Keeps records in SQLite, and logs as zstd objects. Internal to buildmend.

mod browsing;
mod builds;
mod database;
mod experiments;
mod expiry;
mod objects;
mod results;
mod sweep;
mod trials;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use browsing::Members;
use buildmend_model::{Condition, Result};
use camino::{Utf8Path, Utf8PathBuf};
pub use experiments::RunLock;
pub use results::Results;
use rusqlite::{Connection, Params, Row};
use serde::de::DeserializeOwned;

use crate::database::{failure, from_json};
use crate::objects::Objects;

pub struct Store {
    folder: Utf8PathBuf,
    database: Mutex<Connection>,
    objects: Objects,
}

impl Store {
    /// Opens the store in `folder`, which is made or brought up to date if need be.
    pub fn open(folder: &Utf8Path) -> Result<Self> {
        Self::open_as(folder, false)
    }

    /// The same, and on a full disk too, where nobody else can use it meanwhile.
    pub fn open_to_clean(folder: &Utf8Path) -> Result<Self> {
        Self::open(folder).or_else(|error| {
            if error.is(Condition::DiskFull) {
                Self::open_as(folder, true)
            } else {
                Err(error)
            }
        })
    }

    fn open_as(folder: &Utf8Path, exclusive: bool) -> Result<Self> {
        fs_err::create_dir_all(folder)?;
        let database = Mutex::new(database::open(&folder.join("store.db"), exclusive)?);
        Ok(Self {
            folder: folder.into(),
            database,
            objects: Objects::new(folder.join("objects")),
        })
    }

    /// The log or lockfile with that hash.
    pub fn text(&self, sha256: &str) -> Result<Vec<u8>> {
        self.objects.get(sha256)
    }

    fn rows<T>(
        &self,
        query: &str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let database = self.database();
        let mut statement = database.prepare_cached(query).map_err(failure)?;
        statement
            .query_map(parameters, read)
            .and_then(Iterator::collect)
            .map_err(failure)
    }

    /// The rows of a query whose first column is JSON.
    fn documents<T: DeserializeOwned>(
        &self,
        query: &str,
        parameters: impl Params,
    ) -> Result<Vec<T>> {
        self.rows(query, parameters, |row| from_json(row, 0))
    }

    fn database(&self) -> MutexGuard<'_, Connection> {
        // Every write is one transaction, so a panic elsewhere leaves nothing half done.
        self.database.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

//! Keeps records in SQLite, and logs as zstd objects. Internal to buildmend.

mod builds;
mod database;
mod objects;

use std::sync::{Mutex, MutexGuard, PoisonError};

use buildmend_model::Result;
use camino::Utf8Path;
use rusqlite::Connection;

use crate::objects::Objects;

pub struct Store {
    database: Mutex<Connection>,
    objects: Objects,
}

impl Store {
    /// Opens the store in `folder`, which is made or brought up to date if need be.
    pub fn open(folder: &Utf8Path) -> Result<Self> {
        fs_err::create_dir_all(folder)?;
        let database = Mutex::new(database::open(&folder.join("store.db"))?);
        Ok(Self { database, objects: Objects::new(folder.join("objects")) })
    }

    /// The log or lockfile with that hash.
    pub fn text(&self, sha256: &str) -> Result<Vec<u8>> {
        self.objects.get(sha256)
    }

    fn database(&self) -> MutexGuard<'_, Connection> {
        // Every write is one transaction, so a panic elsewhere leaves nothing half done.
        self.database.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

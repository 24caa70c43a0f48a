//! Opens the database, and brings its tables up to date.

use std::time::Duration;

use buildmend_model::{Error, Result};
use camino::Utf8Path;
use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, Row, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Each takes the store from the version before it. Once released, a step is never changed: add another.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1-builds.sql"),
    include_str!("migrations/2-experiments.sql"),
];

/// One that is `exclusive` keeps others out, and needs no file of shared memory, for which a full disk has no room.
pub(crate) fn open(path: &Utf8Path, exclusive: bool) -> Result<Connection> {
    let mut database = Connection::open(path).map_err(failure)?;
    if exclusive {
        database
            .pragma_update(None, "locking_mode", "exclusive")
            .map_err(failure)?;
    }
    database
        .busy_timeout(Duration::from_secs(60))
        .map_err(failure)?;
    let found = version(&database)?;
    if found > MIGRATIONS.len() {
        return Err(Error::machine(
            format!(
                "{path} has format {found}, and this buildmend knows only up to {}",
                MIGRATIONS.len()
            ),
            "use a newer buildmend, or set BUILDMEND_HOME to another folder; the store has not been touched",
        ));
    }
    if found < MIGRATIONS.len() {
        // Switching the journal ignores the timeout above, so two first commands must take turns.
        let turn = fs_err::File::create(path.with_extension("lock"))?;
        turn.file().lock()?;
        database
            .pragma_update(None, "journal_mode", "wal")
            .map_err(failure)?;
        migrate(&mut database)?;
    }
    // With a write-ahead log this survives a kill, and a power cut loses at most the last writes.
    database
        .pragma_update(None, "synchronous", "normal")
        .map_err(failure)?;
    Ok(database)
}

fn version(database: &Connection) -> Result<usize> {
    let version: u32 = database
        .pragma_query_value(None, "user_version", |row| row.get(0))
        .map_err(failure)?;
    Ok(version as usize)
}

fn migrate(database: &mut Connection) -> Result<()> {
    let transaction = database
        .transaction_with_behavior(TransactionBehavior::Immediate)
        .map_err(failure)?;
    for (number, step) in (1_u32..).zip(MIGRATIONS).skip(version(&transaction)?) {
        transaction.execute_batch(step).map_err(failure)?;
        transaction
            .pragma_update(None, "user_version", number)
            .map_err(failure)?;
    }
    transaction.commit().map_err(failure)
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value).map_err(std::io::Error::from)?)
}

/// The JSON in a column, where SQL's null is JSON's.
pub(crate) fn from_json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_slice(row.get_ref(column)?.as_bytes().unwrap_or(b"null")).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into())
    })
}

pub(crate) fn unsigned(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

pub(crate) fn failure(error: rusqlite::Error) -> Error {
    if let rusqlite::Error::FromSqlConversionFailure(.., why) = &error {
        let message = format!("a record in the store cannot be read: {why}");
        return Error::machine(message, "use the buildmend that wrote it, or a newer one");
    }
    let hint = match error.sqlite_error_code() {
        // With no room for its shared memory file, SQLite does not say that the disk is full.
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            return Error::disk_full(format!("the store failed: {error}")).with_source(error);
        }
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            "move store/store.db out of BUILDMEND_HOME to start a new one"
        }
        _ => "check that you can write to BUILDMEND_HOME, and that it is on a local disk",
    };
    Error::machine(format!("the store failed: {error}"), hint).with_source(error)
}

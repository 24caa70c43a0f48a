//! Experiments: their making, their state and their end.

use std::fs::{File, TryLockError};
use std::time::Duration;

use buildmend_model::{Entry, Error, Experiment, Overrides, Result, State};
use camino::Utf8PathBuf;

use crate::Store;
use crate::database::{failure, to_json};
use crate::sweep::is_held;

/// Picks an experiment's number by its id, the first parameter.
pub(crate) const NUMBER: &str = "(SELECT number FROM experiments WHERE id = ?1)";

/// The right to run an experiment. The kernel lets it go if its holder is killed.
#[derive(Debug)]
pub struct RunLock(#[expect(dead_code, reason = "closing the file is what releases it")] File);

impl Store {
    /// Keeps a new experiment with all its projects, or nothing. False if the name is taken.
    pub fn create_experiment(&self, experiment: &Experiment, entries: &[Entry]) -> Result<bool> {
        let mut database = self.database();
        let transaction = database.transaction().map_err(failure)?;
        let row = (&experiment.id, &experiment.name, to_json(experiment)?);
        let query = "INSERT OR IGNORE INTO experiments (id, name, experiment) VALUES (?1, ?2, ?3)";
        if transaction.execute(query, row).map_err(failure)? == 0 {
            return Ok(false);
        }
        let number = transaction.last_insert_rowid();
        let query =
            "INSERT INTO trials (experiment, position, source, overrides) VALUES (?1, ?2, ?3, ?4)";
        let mut insert = transaction.prepare(query).map_err(failure)?;
        for (position, Entry { source, overrides }) in (0_i64..).zip(entries) {
            let overrides = (*overrides != Overrides::default())
                .then(|| to_json(overrides))
                .transpose()?;
            insert
                .execute((number, position, source, overrides))
                .map_err(failure)?;
        }
        drop(insert);
        transaction.commit().map(|()| true).map_err(failure)
    }

    /// The newest first.
    pub fn experiments(&self) -> Result<Vec<Experiment>> {
        self.documents(
            "SELECT experiment FROM experiments ORDER BY number DESC",
            [],
        )
    }

    pub fn find_experiment(&self, name: &str) -> Result<Option<Experiment>> {
        Ok(self
            .documents("SELECT experiment FROM experiments WHERE name = ?1", [name])?
            .pop())
    }

    /// The experiment of that name, or an error that offers the nearest names.
    pub fn experiment(&self, name: &str) -> Result<Experiment> {
        if let Some(experiment) = self.find_experiment(name)? {
            return Ok(experiment);
        }
        let mut names: Vec<String> = self
            .experiments()?
            .into_iter()
            .map(|experiment| experiment.name)
            .collect();
        names.sort_by(|one, other| {
            strsim::jaro_winkler(name, other).total_cmp(&strsim::jaro_winkler(name, one))
        });
        names.truncate(3);
        let hint = match names.as_slice() {
            [] => "this home has none yet; start one with `buildmend experiment run`".into(),
            names => format!("the nearest: {}", names.join(", ")),
        };
        Err(Error::input(
            format!("there is no experiment `{name}`"),
            hint,
        ))
    }

    pub fn state(&self, experiment: &Experiment) -> Result<State> {
        let is_running = is_held(&self.turn_file(experiment));
        Ok(if self.pending(experiment, 0, 1)?.is_empty() {
            State::Finished
        } else if self.is_cancelled(experiment)? {
            State::Cancelled
        } else if is_running {
            State::Running
        } else if self
            .turn_file(experiment)
            .metadata()
            .is_ok_and(|file| file.len() > 0)
        {
            State::OnFarm
        } else {
            State::Stopped
        })
    }

    /// A deleted experiment counts as cancelled.
    pub fn is_cancelled(&self, experiment: &Experiment) -> Result<bool> {
        let query = "SELECT NOT EXISTS (SELECT 1 FROM experiments WHERE id = ?1 AND NOT cancelled)";
        self.database()
            .query_row(query, [&experiment.id], |row| row.get(0))
            .map_err(failure)
    }

    pub fn set_cancelled(&self, experiment: &Experiment, cancelled: bool) -> Result<()> {
        let query = "UPDATE experiments SET cancelled = ?2 WHERE id = ?1";
        self.database()
            .execute(query, (&experiment.id, cancelled))
            .map(drop)
            .map_err(failure)
    }

    /// None while another process has the turn.
    pub fn take_turn(&self, experiment: &Experiment) -> Result<Option<RunLock>> {
        fs_err::create_dir_all(self.folder.join("running"))?;
        let file = fs_err::File::options()
            .create(true)
            .append(true)
            .open(self.turn_file(experiment))?
            .into_parts()
            .0;
        // One who only asks for the state holds the lock for an instant.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => return Ok(file.set_len(0).map(|()| Some(RunLock(file)))?),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        Ok(None)
    }

    /// For the holder of the turn. The note lasts until the turn is taken again.
    pub fn note_on_farm(&self, experiment: &Experiment) -> Result<()> {
        Ok(fs_err::write(
            self.turn_file(experiment),
            State::OnFarm.name(),
        )?)
    }

    /// Removes it and its trials, with the builds that no other experiment has. Their logs go at the next sweep.
    pub fn delete_experiment(&self, experiment: &Experiment, _: RunLock) -> Result<()> {
        let attempts = "SELECT value FROM trials, json_each(trial, '$.attempts') WHERE experiment";
        let mut database = self.database();
        let transaction = database.transaction().map_err(failure)?;
        for query in [
            &format!(
                "DELETE FROM builds WHERE id IN ({attempts} = {NUMBER} EXCEPT {attempts} != {NUMBER})"
            ),
            &format!("DELETE FROM trials WHERE experiment = {NUMBER}"),
            "DELETE FROM experiments WHERE id = ?1",
        ] {
            transaction
                .execute(query, [&experiment.id])
                .map_err(failure)?;
        }
        let query = "DELETE FROM reusable_builds WHERE build NOT IN (SELECT id FROM builds)";
        transaction.execute(query, []).map_err(failure)?;
        transaction.commit().map_err(failure)?;
        Ok(fs_err::remove_file(self.turn_file(experiment))?)
    }

    fn turn_file(&self, experiment: &Experiment) -> Utf8PathBuf {
        self.folder.join("running").join(&experiment.id)
    }
}

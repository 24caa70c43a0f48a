//! The trials of an experiment, waiting and finished.

use buildmend_model::{Counts, Entry, Experiment, Finding, Pending, Result, Trial, Verdict};
use rusqlite::{OptionalExtension, TransactionBehavior};

use crate::Store;
use crate::database::{failure, from_json, to_json, unsigned};
use crate::experiments::NUMBER;

impl Store {
    /// All its projects, in order.
    pub fn entries(&self, experiment: &Experiment) -> Result<Vec<Entry>> {
        let query = format!(
            "SELECT source, overrides FROM trials WHERE experiment = {NUMBER} ORDER BY position"
        );
        self.rows(&query, [&experiment.id], entry)
    }

    /// Up to `count` trials that have no verdict, from position `start` on.
    pub fn pending(&self, experiment: &Experiment, start: u64, count: u32) -> Result<Vec<Pending>> {
        let query = format!(
            "SELECT source, overrides, position, retries FROM trials
             WHERE experiment = {NUMBER} AND verdict IS NULL AND position >= ?2 ORDER BY position LIMIT ?3"
        );
        self.rows(
            &query,
            (&experiment.id, start.cast_signed(), count),
            |row| {
                Ok(Pending {
                    entry: entry(row)?,
                    position: unsigned(row, 2)?,
                    retries: row.get(3)?,
                })
            },
        )
    }

    /// Gives a trial its verdict. False, with nothing changed, if it has one already.
    pub fn finish_trial(
        &self,
        experiment: &Experiment,
        position: u64,
        trial: &Trial,
    ) -> Result<bool> {
        let this = format!("experiment = {NUMBER} AND position = ?2 AND verdict IS NULL");
        let (id, position) = (&experiment.id, position.cast_signed());
        let mut database = self.database();
        let transaction = database
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .map_err(failure)?;
        let query = format!("SELECT trial FROM trials WHERE {this}");
        let earlier = transaction.query_row(&query, (id, position), |row| {
            from_json::<Option<Trial>>(row, 0)
        });
        let Some(earlier) = earlier.optional().map_err(failure)? else {
            return Ok(false);
        };
        let source_of = |trial: &Trial| -> Option<String> {
            let query = "SELECT json_extract(record, '$.project.sha256') FROM builds WHERE id = ?1";
            transaction
                .query_row(query, [trial.to.as_ref()?], |row| row.get(0))
                .ok()
        };
        // Runs that agree cannot undo runs that did not, unless the project has been changed since.
        let is_still_flaky = |earlier: &&Trial| {
            earlier.verdict == Verdict::Flaky
                && source_of(trial)
                    .zip(source_of(earlier))
                    .is_none_or(|(now, then)| now == then)
        };
        let mut trial = Trial {
            attempts: trial.attempts.clone(),
            ..earlier
                .as_ref()
                .filter(is_still_flaky)
                .unwrap_or(trial)
                .clone()
        };
        let mut earlier = earlier.map(|earlier| earlier.attempts).unwrap_or_default();
        earlier.retain(|attempt| !trial.attempts.contains(attempt));
        trial.attempts.splice(0..0, earlier);
        let signature = trial.cause.as_ref().map(|cause| &cause.signature);
        let query = format!(
            "UPDATE trials SET verdict = ?3, root = ?4, signature = ?5, trial = ?6 WHERE {this}"
        );
        let row = (
            id,
            position,
            trial.verdict.name(),
            &trial.root,
            signature,
            to_json(&trial)?,
        );
        transaction.execute(&query, row).map_err(failure)?;
        transaction.commit().map(|()| true).map_err(failure)
    }

    /// Takes back the verdicts of these kinds, and says how many there were.
    pub fn reopen_trials(&self, experiment: &Experiment, verdicts: &[Verdict]) -> Result<usize> {
        let query = format!(
            "UPDATE trials SET verdict = NULL, retries = retries + 1
             WHERE experiment = {NUMBER} AND verdict IN (SELECT value FROM json_each(?2))"
        );
        self.database()
            .execute(&query, (&experiment.id, to_json(&verdicts)?))
            .map_err(failure)
    }

    pub fn counts(&self, experiment: &Experiment) -> Result<Counts> {
        let query = format!(
            "SELECT json_quote(verdict), count(*) FROM trials
             WHERE experiment = {NUMBER} AND verdict IS NOT NULL GROUP BY verdict"
        );
        let counts = self.rows(&query, [&experiment.id], |row| {
            Ok((from_json(row, 0)?, unsigned(row, 1)?))
        })?;
        Ok(counts.into_iter().collect())
    }

    /// Up to `count` finished trials with their positions, from position `start` on.
    pub fn trials(
        &self,
        experiment: &Experiment,
        start: u64,
        count: u32,
    ) -> Result<Vec<(u64, Trial)>> {
        let query = format!(
            "SELECT position, trial FROM trials
             WHERE experiment = {NUMBER} AND +verdict IS NOT NULL AND position >= ?2 ORDER BY position LIMIT ?3"
        );
        let parameters = (&experiment.id, start.cast_signed(), count);
        self.rows(&query, parameters, |row| {
            Ok((unsigned(row, 0)?, from_json(row, 1)?))
        })
    }

    /// The projects that got `verdict`, in order.
    pub fn sources_with(&self, experiment: &Experiment, verdict: Verdict) -> Result<Vec<String>> {
        let query = format!(
            "SELECT source FROM trials WHERE experiment = {NUMBER} AND verdict = ?2 ORDER BY position"
        );
        self.rows(&query, (&experiment.id, verdict.name()), |row| row.get(0))
    }

    /// The trials that got `verdict`, grouped by root and signature, the largest group first.
    pub fn findings(&self, experiment: &Experiment, verdict: Verdict) -> Result<Vec<Finding>> {
        let query = format!(
            "SELECT root, json_extract(trial, '$.cause'), count(*) AS count, min(position) AS first FROM trials
             WHERE experiment = {NUMBER} AND verdict = ?2 AND root IS NOT NULL AND signature IS NOT NULL
             GROUP BY root, signature ORDER BY count DESC, first"
        );
        self.rows(&query, (&experiment.id, verdict.name()), |row| {
            let (count, position) = (unsigned(row, 2)?, unsigned(row, 3)?);
            Ok(Finding {
                root: row.get(0)?,
                cause: from_json(row, 1)?,
                count,
                position,
            })
        })
    }
}

fn entry(row: &rusqlite::Row<'_>) -> rusqlite::Result<Entry> {
    Ok(Entry {
        source: row.get(0)?,
        overrides: from_json::<Option<_>>(row, 1)?.unwrap_or_default(),
    })
}

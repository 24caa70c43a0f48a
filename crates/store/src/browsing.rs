//! What reports and the web server ask of the store. Nothing here writes.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufRead;
use std::io::{Read, Seek};

use buildmend_model::transcript::round_heading;
use buildmend_model::{BuildRecord, BuildStore, Experiment, Outcome, Result, Trial, Verdict};

use crate::Store;
use crate::database::{failure, from_json, unsigned};
use crate::experiments::NUMBER;
use crate::sweep::{files_in, held_open, is_held};

/// The positions and sources of a few trials, by their root and signature.
pub type Members = HashMap<(String, String), Vec<(u64, String)>>;

impl Store {
    /// Has SQLite refuse every write from here on.
    pub fn read_only(self) -> Result<Self> {
        self.database()
            .pragma_update(None, "query_only", true)
            .map_err(failure)?;
        Ok(self)
    }

    /// As `text`, without holding it all in memory.
    pub fn reader(&self, sha256: &str) -> Result<impl BufRead + Send + use<>> {
        self.objects.reader(sha256)
    }

    /// None until it has a verdict.
    pub fn trial(&self, experiment: &Experiment, position: u64) -> Result<Option<Trial>> {
        let query = format!(
            "SELECT trial FROM trials WHERE experiment = {NUMBER} AND position = ?2 AND verdict IS NOT NULL"
        );
        Ok(self
            .documents(&query, (&experiment.id, position.cast_signed()))?
            .pop())
    }

    /// The trials that got `verdict` with their positions, in order, read a few hundred at a time.
    pub fn each_trial(
        &self,
        experiment: &Experiment,
        verdict: Verdict,
    ) -> impl Iterator<Item = Result<(u64, Trial)>> {
        let query = format!(
            "SELECT position, trial FROM trials
             WHERE experiment = {NUMBER} AND verdict = ?2 AND position >= ?3 ORDER BY position LIMIT 256"
        );
        let mut start = Some(0);
        let pages = std::iter::from_fn(move || {
            let parameters = (&experiment.id, verdict.name(), start?);
            let page = self.rows(&query, parameters, |row| {
                Ok((unsigned(row, 0)?, from_json(row, 1)?))
            });
            start = page
                .as_ref()
                .ok()
                .and_then(|page| page.last())
                .map(|(last, _)| last.cast_signed() + 1);
            Some(page.map_or_else(
                |error| vec![Err(error)],
                |page| page.into_iter().map(Ok).collect(),
            ))
        });
        pages.flatten()
    }

    /// The first `count` trials of each of the groups that `findings` gives.
    pub fn members(
        &self,
        experiment: &Experiment,
        verdict: Verdict,
        count: u32,
    ) -> Result<Members> {
        let query = format!(
            "SELECT root, signature, position, source FROM (
                 SELECT root, signature, position, source,
                        row_number() OVER (PARTITION BY root, signature ORDER BY position) AS place
                 FROM trials
                 WHERE experiment = {NUMBER} AND verdict = ?2 AND root IS NOT NULL AND signature IS NOT NULL
             ) WHERE place <= ?3 ORDER BY position"
        );
        let rows = self.rows(&query, (&experiment.id, verdict.name(), count), |row| {
            Ok(((row.get(0)?, row.get(1)?), (unsigned(row, 2)?, row.get(3)?)))
        })?;
        let mut members = Members::new();
        rows.into_iter()
            .for_each(|(group, member)| members.entry(group).or_default().push(member));
        Ok(members)
    }

    /// The `count` packages that repair added to the most trials, each with their number.
    pub fn common_repairs(
        &self,
        experiment: &Experiment,
        count: u32,
    ) -> Result<Vec<(String, u64)>> {
        // Few trials have repairs, and `instr` passes over the rest much faster than parsing them would.
        let query = format!(
            "SELECT value, count(*) AS count FROM trials, json_each(trial, '$.repairs')
             WHERE experiment = {NUMBER} AND verdict IS NOT NULL AND instr(trial, '\"repairs\"')
             GROUP BY value ORDER BY count DESC, value LIMIT ?2"
        );
        self.rows(&query, (&experiment.id, count), |row| {
            Ok((row.get(0)?, unsigned(row, 1)?))
        })
    }

    /// The log of the round that `build` is in. None if it has ended, or was killed.
    pub fn growing_log(&self, build: &BuildRecord) -> Option<File> {
        held_open(&self.live_log(&build.id))
    }

    /// The log so far of the round that `build` is in, or was cut off in.
    pub fn partial_log(&self, build: &BuildRecord) -> Option<File> {
        let mut file = File::open(self.live_log(&build.id))
            .ok()
            .filter(|_| build.outcome == Outcome::Unfinished)?;
        // While repair prepares a round, the file still holds the one before.
        let heading = round_heading(build.all_rounds().count() + 1);
        let mut start = vec![0; heading.len()];
        file.read_exact(&mut start)
            .and_then(|()| file.rewind())
            .ok()?;
        (start == heading.as_bytes()).then_some(file)
    }

    /// The builds that are under way on this machine, the oldest first.
    pub fn running_builds(&self) -> Vec<BuildRecord> {
        let logs = files_in(&self.folder.join("live"));
        let ids = logs
            .iter()
            .filter(|log| is_held(log))
            .filter_map(|log| log.file_name());
        let mut builds: Vec<_> = ids.flat_map(|id| self.build(id)).collect();
        builds.sort_by_key(|build| build.started);
        builds
    }
}

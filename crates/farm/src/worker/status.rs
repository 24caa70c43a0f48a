//! What a worker says of itself when it is asked.

use std::io::{self, Read, Seek, SeekFrom};

use buildmend_model::{BuildStore, RunningTrial, WorkerState, WorkerStatus, mask_secrets};
use camino::Utf8Path;

use super::Worker;
use super::in_flight::ActiveTrial;

const LOG_TAIL: u64 = 4 << 10;
/// Over all trials, so that an answer fits in one message though every byte is escaped.
const ALL_LOG_TAILS: u64 = 128 << 10;

impl Worker<'_> {
    pub(super) fn status(&self, with_logs: bool) -> WorkerStatus {
        let (active_trials, trouble) = (self.in_flight.active_trials(), self.health.trouble());
        let tail = if with_logs {
            LOG_TAIL.min(ALL_LOG_TAILS / active_trials.len().max(1) as u64)
        } else {
            0
        };
        WorkerStatus {
            name: self.settings.name.clone(),
            state: match trouble {
                _ if self.is_leaving() => WorkerState::Leaving,
                Some(_) => WorkerState::Broken,
                None => WorkerState::Ready,
            },
            trouble: trouble.or_else(|| self.farm.bucket.outage.trouble()),
            slots: self.settings.slots,
            running: active_trials
                .iter()
                .map(|active| self.running(active, tail))
                .collect(),
            ..self.in_flight.status()
        }
    }

    fn running(&self, active: &ActiveTrial, tail: u64) -> RunningTrial {
        let progress = active.progress().clone();
        let log = progress
            .build
            .filter(|_| tail > 0)
            .and_then(|id| end_of(&self.store.live_log(&id), tail).ok());
        RunningTrial {
            experiment: active.delivery.info.name.clone(),
            source: active.source.clone(),
            seconds: active.since.elapsed().as_secs_f64(),
            doing: progress.doing,
            log: mask_secrets(&log.unwrap_or_default()),
        }
    }
}

/// The last whole lines within `size` bytes.
fn end_of(path: &Utf8Path, size: u64) -> io::Result<String> {
    let (mut file, mut bytes) = (fs_err::File::open(path)?, Vec::new());
    let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(size)))?;
    file.take(size).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text
        .split_once('\n')
        .filter(|_| start > 0)
        .map_or(&*text, |(_, rest)| rest)
        .into())
}

//! What goes on beside a worker's trials: keeping them alive, following the queues, and answering questions.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use buildmend_model::{Journal, Result, RunningTrial, WorkerState, WorkerStatus, mask_secrets};
use camino::Utf8Path;
use futures::{FutureExt, StreamExt};
use tokio::time::{sleep, timeout};

use super::Worker;
use super::desk::Hand;
use crate::runtime::TICK;

const BETWEEN_LISTINGS: Duration = Duration::from_secs(5);
const LOG_TAIL: u64 = 4 << 10;
/// Over all trials, so that an answer fits in one message though every byte is escaped.
const ALL_LOG_TAILS: u64 = 128 << 10;

impl Worker<'_> {
    /// Runs until it is dropped.
    pub(super) async fn keep(&self) -> Result<()> {
        let serving = self.metrics.serve(self.settings.metrics.as_ref());
        tokio::try_join!(self.follow_queues(), self.answer_calls(), self.keep_alive(), self.obey(), serving).map(drop)
    }

    async fn follow_queues(&self) -> Result<()> {
        let nats = &self.farm.nats;
        let mut changes = nats.changes().await?;
        self.tell(&format!("{} has joined the farm at {}", self.settings.name, nats.address()));
        loop {
            // Only a trial that was taken before the listing began can be missing from it for being cancelled.
            let began = Instant::now();
            let listing = nats.queues().await;
            nats.outage.note(&listing, &self.watch);
            let time = if listing.is_ok() { BETWEEN_LISTINGS } else { 5 * TICK };
            if let Ok(queues) = listing {
                let ids: Vec<String> = queues.iter().map(|queue| queue.charter.id()).collect();
                self.desk.set_queues(queues);
                self.desk.interrupt(|hand| hand.since < began && !ids.contains(&hand.delivery.charter.id()));
            }
            if let Ok(None) = timeout(time, changes.next()).await {
                sleep(time).await;
            }
            while changes.next().now_or_never().flatten().is_some() {}
        }
    }

    async fn answer_calls(&self) -> Result<()> {
        let mut calls = self.farm.nats.roll_calls().await?;
        while let Some(call) = calls.next().await {
            // The caller will ask again.
            let _ = self.farm.nats.answer(call, |with_logs| self.status(with_logs)).await;
        }
        Ok(())
    }

    async fn keep_alive(&self) -> Result<()> {
        loop {
            for hand in self.desk.hands() {
                let is_due = hand.progress().kept_alive.elapsed() > hand.delivery.charter.deadline / 5;
                if is_due && self.farm.nats.keep_alive(&hand.delivery).await.is_ok() {
                    hand.progress().kept_alive = Instant::now();
                }
            }
            let outages = [&self.farm.nats.outage, &self.farm.bucket.outage].map(|outage| outage.trouble().is_some());
            self.metrics.note_state(self.desk.len(), self.health.trouble().is_some(), outages);
            sleep(2 * TICK).await;
        }
    }

    async fn obey(&self) -> Result<()> {
        while !self.is_leaving() {
            sleep(2 * TICK).await;
        }
        let (asked, grace) = (Instant::now(), self.settings.grace);
        if self.desk.len() > 0 && self.watch.proceed().is_ok() {
            self.tell(&format!("leaving: the trials in hand have {} s to finish", grace.as_secs()));
        }
        loop {
            let is_over = self.signals.stop.fetch_or(asked.elapsed() >= grace, Ordering::Relaxed);
            self.desk.interrupt(|_| is_over);
            sleep(TICK).await;
        }
    }

    pub(super) fn status(&self, with_logs: bool) -> WorkerStatus {
        let (hands, trouble) = (self.desk.hands(), self.health.trouble());
        let tail = if with_logs { LOG_TAIL.min(ALL_LOG_TAILS / hands.len().max(1) as u64) } else { 0 };
        WorkerStatus {
            name: self.settings.name.clone(),
            state: match trouble {
                _ if self.is_leaving() => WorkerState::Leaving,
                Some(_) => WorkerState::Broken,
                None => WorkerState::Ready,
            },
            trouble: trouble.or_else(|| self.farm.bucket.outage.trouble()),
            slots: self.settings.slots,
            running: hands.iter().map(|hand| self.running(hand, tail)).collect(),
            ..self.desk.status()
        }
    }

    fn running(&self, hand: &Hand, tail: u64) -> RunningTrial {
        let progress = hand.progress().clone();
        let log = progress.build.filter(|_| tail > 0).and_then(|id| end_of(&self.store.live_log(&id), tail).ok());
        RunningTrial {
            experiment: hand.delivery.charter.name.clone(),
            source: hand.source.clone(),
            seconds: hand.since.elapsed().as_secs_f64(),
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
    Ok(text.split_once('\n').filter(|_| start > 0).map_or(&*text, |(_, rest)| rest).into())
}

//! What goes on beside a worker's trials: keeping them alive, following the queues, and answering questions.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use buildmend_bucket::runtime::TICK;
use buildmend_model::Result;
use futures::{FutureExt, StreamExt};
use tokio::time::{sleep, timeout};

use super::Worker;

const BETWEEN_LISTINGS: Duration = Duration::from_secs(5);

impl Worker<'_> {
    /// Runs until it is dropped.
    pub(super) async fn keep(&self) -> Result<()> {
        let serving = self.metrics.serve(self.settings.metrics.as_ref());
        tokio::try_join!(
            self.follow_queues(),
            self.answer_calls(),
            self.keep_alive(),
            self.obey_signals(),
            serving
        )
        .map(drop)
    }

    async fn follow_queues(&self) -> Result<()> {
        let nats = &self.farm.nats;
        let mut changes = nats.changes().await?;
        self.tell(&format!(
            "{} has joined the farm at {}",
            self.settings.name,
            nats.address()
        ));
        loop {
            // Only a trial that was taken before the listing began can be missing from it for being cancelled.
            let began = Instant::now();
            let listing = nats.queues().await;
            nats.outage.note(&listing, &self.reporter);
            let time = if listing.is_ok() {
                BETWEEN_LISTINGS
            } else {
                5 * TICK
            };
            if let Ok(queues) = listing {
                let ids: Vec<String> = queues.iter().map(|queue| queue.info.id()).collect();
                self.in_flight.set_queues(queues);
                self.in_flight.interrupt(|active| {
                    active.since < began && !ids.contains(&active.delivery.info.id())
                });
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
            let _ = self
                .farm
                .nats
                .answer(call, |with_logs| self.status(with_logs))
                .await;
        }
        Ok(())
    }

    async fn keep_alive(&self) -> Result<()> {
        loop {
            for active in self.in_flight.active_trials() {
                let is_due =
                    active.progress().kept_alive.elapsed() > active.delivery.info.deadline / 5;
                if is_due && self.farm.nats.keep_alive(&active.delivery).await.is_ok() {
                    active.progress().kept_alive = Instant::now();
                }
            }
            let outages = [&self.farm.nats.outage, &self.farm.bucket.outage]
                .map(|outage| outage.trouble().is_some());
            self.metrics.note_state(
                self.in_flight.len(),
                self.health.trouble().is_some(),
                outages,
            );
            sleep(2 * TICK).await;
        }
    }

    async fn obey_signals(&self) -> Result<()> {
        while !self.is_leaving() {
            sleep(2 * TICK).await;
        }
        let (asked, grace) = (Instant::now(), self.settings.grace);
        if self.in_flight.len() > 0 && self.reporter.proceed().is_ok() {
            self.tell(&format!(
                "leaving: the trials in hand have {} s to finish",
                grace.as_secs()
            ));
        }
        loop {
            let is_over = self
                .signals
                .stop
                .fetch_or(asked.elapsed() >= grace, Ordering::Relaxed);
            self.in_flight.interrupt(|_| is_over);
            sleep(TICK).await;
        }
    }
}

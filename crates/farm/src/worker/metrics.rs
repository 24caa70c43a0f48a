//! A worker's figures, for Prometheus.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use buildmend_model::{Result, Verdict};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Label = [(&'static str, &'static str); 1];

pub(super) struct Metrics {
    registry: Arc<Registry>,
    trials: Family<Label, Counter>,
    seconds: Histogram,
    handed_back: Counter,
    running: Gauge,
    broken: Gauge,
    away: Family<Label, Gauge>,
}

impl Metrics {
    pub(super) fn new(slots: usize) -> Self {
        let (trials, away) = (
            Family::<Label, Counter>::default(),
            Family::<Label, Gauge>::default(),
        );
        let (running, broken) = (Gauge::default(), Gauge::default());
        let (seconds, handed_back) = (
            Histogram::new(exponential_buckets(1.0, 2.0, 14)),
            Counter::default(),
        );
        // A series that is there from the start has a rate from its first trial on.
        Verdict::ALL
            .iter()
            .for_each(|verdict| drop(trials.get_or_create(&[("verdict", verdict.name())])));
        let mut registry = Registry::with_prefix("buildmend_worker");
        registry.register("trials", "Trials finished", trials.clone());
        registry.register(
            "trial_seconds",
            "Time from taking a trial to its result",
            seconds.clone(),
        );
        registry.register(
            "handed_back",
            "Trials handed back unfinished",
            handed_back.clone(),
        );
        registry.register("running", "Trials in hand", running.clone());
        registry.register(
            "slots",
            "Trials that it takes at once",
            ConstGauge::new(slots as i64),
        );
        registry.register(
            "broken",
            "1 while its machine is unfit for trials",
            broken.clone(),
        );
        registry.register(
            "server_away",
            "1 while it waits for that server",
            away.clone(),
        );
        Self {
            registry: Arc::new(registry),
            trials,
            seconds,
            handed_back,
            running,
            broken,
            away,
        }
    }

    pub(super) fn note_finished(&self, verdict: Verdict, time: Duration) {
        self.trials
            .get_or_create(&[("verdict", verdict.name())])
            .inc();
        self.seconds.observe(time.as_secs_f64());
    }

    pub(super) fn note_handed_back(&self) {
        self.handed_back.inc();
    }

    pub(super) fn note_state(
        &self,
        running: usize,
        is_broken: bool,
        [nats_is_away, s3_is_away]: [bool; 2],
    ) {
        self.running.set(running as i64);
        self.broken.set(is_broken.into());
        self.away
            .get_or_create(&[("server", "nats")])
            .set(nats_is_away.into());
        self.away
            .get_or_create(&[("server", "s3")])
            .set(s3_is_away.into());
    }

    pub(super) async fn serve(&self, listener: Option<&TcpListener>) -> Result<()> {
        let Some(listener) = listener.map(TcpListener::try_clone).transpose()? else {
            return Ok(());
        };
        listener.set_nonblocking(true)?;
        let registry = Arc::clone(&self.registry);
        let page = move || {
            let mut text = String::new();
            // Writing to a string cannot fail.
            let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
            std::future::ready((
                [(
                    CONTENT_TYPE,
                    "application/openmetrics-text; version=1.0.0; charset=utf-8",
                )],
                text,
            ))
        };
        Ok(axum::serve(
            tokio::net::TcpListener::from_std(listener)?,
            Router::new().route("/metrics", get(page)),
        )
        .await?)
    }
}

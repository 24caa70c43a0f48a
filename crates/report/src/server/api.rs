//! The same data as JSON, under `/api`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use buildmend_format::Envelope;
use buildmend_model::{Error, Result};
use serde::Serialize;
use serde_json::json;

use super::App;
use super::answer::{Answer, JSON, Refusal};
use super::round_files::round_file;
use super::tail::Tail;
use super::{Shared, events};
use crate::pages::{RoundFile, RoundPart, Site, Upload};

const SECOND: Duration = Duration::from_secs(1);

pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new()
        .route(
            "/overview",
            get(|State(app): App| answer(app, "overview", |site| site.overview(None))),
        )
        .route(
            "/events",
            get(|State(app): App| {
                events::changes(app, 2 * SECOND, "overview", |site| site.overview(None))
            }),
        )
        .route("/experiments/{name}", get(experiment))
        .route("/experiments/{name}/events", get(experiment_events))
        .route("/experiments/{name}/trials/{position}", get(trial))
        .route("/builds/{id}", get(build))
        .route("/builds/{id}/events", get(build_events))
        .route("/builds/{id}/rounds/{round}/log", get(log))
        .route(
            "/farm",
            get(|State(app): App| answer(app, "farm", |site| site.farm_status())),
        )
        .route("/farm/events", get(farm_events))
        .route("/explain", post(explain))
}

async fn answer<T: Serialize>(
    app: Arc<Shared>,
    kind: &'static str,
    find: impl FnOnce(Site<'_>) -> Result<T> + Send + 'static,
) -> Answer {
    app.work(move |site| Ok(Json(Envelope::new(kind, find(site)?)).into_response()))
        .await
}

async fn experiment(State(app): App, Path(name): Path<String>) -> Answer {
    app.download(JSON, move |site, out| {
        site.write_results(&site.store.experiment(&name)?, out)
    })
    .await
}

async fn experiment_events(State(app): App, Path(name): Path<String>) -> Answer {
    events::changes(app, SECOND, "progress", move |site| {
        let running: Vec<_> = site
            .store
            .running_builds()
            .into_iter()
            .map(|build| build.id)
            .collect();
        let mut progress = json!(site.progress(site.store.experiment(&name)?)?);
        progress["running"] = running.into();
        Ok(progress)
    })
    .await
}

async fn trial(State(app): App, Path((name, position)): Path<(String, u64)>) -> Answer {
    answer(app, "trial", move |site| {
        Ok(site.find_trial(&name, position)?.1)
    })
    .await
}

async fn build(State(app): App, Path(id): Path<String>) -> Answer {
    answer(app, "build", move |site| site.store.build(&id)).await
}

async fn build_events(State(app): App, Path(id): Path<String>) -> Answer {
    let (mut tail, mut changes) = (Tail::default(), events::Changes::default());
    events::stream(app, SECOND / 4, move |site| {
        let build = site.store.build(&id)?;
        let running = site.running_round(&build);
        let state = json!({ "outcome": build.outcome, "rounds": build.all_rounds().count(), "running": running, "between_rounds": site.is_between_rounds(&build), "fixes": build.fixes });
        let log = site.store.growing_log(&build).zip(running);
        let lines = log.map(|(log, round)| tail.read(&log, round)).transpose()?.flatten();
        Ok(changes
            .event("progress", state)
            .into_iter()
            .chain(lines.map(|lines| events::event("lines", "lines", lines)))
            .collect())
    })
    .await
}

async fn farm_events(State(app): App) -> Answer {
    events::changes(app, SECOND, "farm", |site| match site.farm_status() {
        Err(error @ Error::Input(_)) => Err(error),
        status => Ok(status.map_or_else(
            |error| json!({ "trouble": error.to_string() }),
            |status| json!(status),
        )),
    })
    .await
}

async fn log(State(app): App, Path((build, round)): Path<(String, usize)>) -> Answer {
    round_file(
        app,
        RoundFile {
            build,
            round,
            part: RoundPart::Raw,
        },
        None,
    )
    .await
}

async fn explain(State(app): App, log: Bytes) -> Answer {
    let upload = app
        .work(move |_| Ok(Upload::explain(&[(String::new(), log)])))
        .await?
        .map_err(Refusal::unreadable)?;
    Ok(Json(Envelope::new("explanation", upload.first())).into_response())
}

//! The addresses of the pages.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::get;
use axum::{Router, middleware};
use buildmend_model::Error;
use serde::Deserialize;

use super::answer::{Answer, JSON, Refusal, SCRIPT};
use super::round_files::round_file;
use super::{App, Shared, api, guard, limits, uploads};
use crate::pages::{RoundFile, RoundPart, TrialContext, first_shown};
use crate::{html, summary};

const INDEX: &str = "index.html";

pub(super) fn router(shared: Arc<Shared>) -> Router {
    let mut router = Router::new()
        .route("/", get(front))
        .route(
            "/farm",
            get(|State(app): App| app.work(|site| site.farm_page().map(Html))),
        )
        .route("/assets/{file}", get(asset))
        .route("/explain", get(uploads::form).post(uploads::explain));
    for (folder, files) in [
        ("/experiments/{name}", get(experiment)),
        ("/experiments/{name}/trials/{position}", get(trial)),
        ("/builds/{name}", get(build)),
    ] {
        let with_slash = get(async |uri: Uri| Redirect::permanent(&format!("{}/", uri.path())));
        router = router
            .route(folder, with_slash)
            .route(&format!("{folder}/"), files.clone());
        router = router.route(&format!("{folder}/{{file}}"), files);
    }
    router
        .nest("/api", api::router())
        .layer(DefaultBodyLimit::max(limits::BODY_BYTES))
        .layer(middleware::from_fn_with_state(
            Arc::clone(&shared),
            guard::guard,
        ))
        .with_state(shared)
}

#[derive(Deserialize)]
struct Address {
    name: String,
    #[serde(default)]
    position: u64,
    #[serde(default = "index")]
    file: String,
}

fn index() -> String {
    INDEX.into()
}

async fn front(State(app): App, address: Uri) -> Answer<Html<String>> {
    let count = address
        .query()
        .and_then(|query| query.strip_prefix("builds=")?.parse().ok());
    app.work(move |site| site.front_page(count).map(Html)).await
}

async fn asset(Path(file): Path<String>) -> Answer {
    let asset = html::ASSETS
        .iter()
        .find(|asset| asset.name == file)
        .ok_or_else(Refusal::no_such_page)?;
    Ok(([(CONTENT_TYPE, asset.kind)], asset.text).into_response())
}

async fn experiment(State(app): App, Path(Address { name, file, .. }): Path<Address>) -> Answer {
    let experiment = Arc::clone(&app)
        .work(move |site| site.store.experiment(&name))
        .await?;
    match file.as_str() {
        INDEX => {
            app.work(move |site| Ok(Html(site.experiment_page(&experiment)?).into_response()))
                .await
        }
        "report.md" => {
            app.work(move |site| Ok(summary::of(site.store, &experiment)?.into_response()))
                .await
        }
        "trials.js" => {
            app.download(SCRIPT, move |site, out| site.write_rows(&experiment, out))
                .await
        }
        "results.json" => {
            app.download(JSON, move |site, out| site.write_results(&experiment, out))
                .await
        }
        _ => Err(Refusal::no_such_page()),
    }
}

async fn trial(
    State(app): App,
    Path(Address {
        name,
        position,
        file,
    }): Path<Address>,
) -> Answer {
    let (experiment, trial) = Arc::clone(&app)
        .work(move |site| site.find_trial(&name, position))
        .await?;
    if file == INDEX {
        let page = app.work(move |site| {
            site.trial_page(
                TrialContext {
                    experiment: &experiment,
                    trial: &trial,
                },
                &site.builds_of(&trial)?,
            )
        });
        return Ok(Html(page.await?).into_response());
    }
    let file: RoundFile = file.parse()?;
    if !trial.attempts.contains(&file.build) {
        return Err(Error::input(
            format!("this trial has no build `{}`", file.build),
            "its page lists its builds",
        )
        .into());
    }
    round_file(app, file, Some((experiment, trial))).await
}

async fn build(State(app): App, Path(Address { name, file, .. }): Path<Address>) -> Answer {
    let file = Arc::clone(&app).work(move |site| {
        let build = site.store.build(&name)?;
        if file != INDEX {
            return Ok(RoundFile {
                build: build.id,
                ..file.parse()?
            });
        }
        let round = site.partial_round(&build).unwrap_or(first_shown(&build));
        Ok(RoundFile {
            build: build.id,
            round,
            part: RoundPart::Page,
        })
    });
    round_file(app, file.await?, None).await
}

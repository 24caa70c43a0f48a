//! The form that takes logs to explain.

use std::sync::Arc;

use axum::Form;
use axum::body::Bytes;
use axum::extract::{FromRequest, Multipart, Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::Html;
use minijinja::context;
use serde::Deserialize;

use super::App;
use super::answer::{Answer, Refusal};
use crate::pages::Upload;

#[derive(Deserialize)]
struct Pasted {
    log: String,
}

pub(super) async fn form(State(app): App) -> Answer<Html<String>> {
    Ok(Html(app.site().render("pasted.html", context! {})?))
}

pub(super) async fn explain(State(app): App, request: Request) -> Answer<Html<String>> {
    let files = files_of(request).await?;
    let upload = Arc::clone(&app)
        .work(move |_| Ok(Upload::explain(&files)))
        .await?
        .map_err(Refusal::unreadable)?;
    app.work(move |site| site.pasted_page(&upload).map(Html))
        .await
}

/// The form's fields that hold anything, each under its file's name. Pasted text has none.
async fn files_of(request: Request) -> Answer<Vec<(String, Bytes)>> {
    let kind = request.headers().get(CONTENT_TYPE);
    if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/")) {
        let Form(Pasted { log }) = Form::from_request(request, &())
            .await
            .map_err(|why| refused(why.status()))?;
        return Ok(vec![(String::new(), log.into())]);
    }
    let mut form = Multipart::from_request(request, &())
        .await
        .map_err(|why| refused(why.status()))?;
    let mut files = Vec::new();
    while let Some(field) = form
        .next_field()
        .await
        .map_err(|why| refused(why.status()))?
    {
        let name = match field.name() {
            Some("log") => String::new(),
            _ => field.file_name().unwrap_or_default().into(),
        };
        let bytes = field.bytes().await.map_err(|why| refused(why.status()))?;
        if !bytes.is_empty() {
            files.push((name, bytes));
        }
    }
    if files.is_empty() {
        files.push(Default::default());
    }
    Ok(files)
}

fn refused(status: StatusCode) -> Refusal {
    match status {
        StatusCode::PAYLOAD_TOO_LARGE => Refusal::too_large(),
        status => Refusal::new(status, "the form cannot be read", "send it again"),
    }
}

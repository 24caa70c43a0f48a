//! Server-sent events. Builds run in other processes, so the store is polled, and only what changed is sent.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use buildmend_format::Envelope;
use buildmend_model::Result;
use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};

use super::Shared;
use super::answer::Answer;
use crate::pages::Site;

pub(super) fn event(name: &str, kind: &str, body: impl Serialize) -> Event {
    Event::default()
        .event(name)
        .data(json!(Envelope::new(kind, body)).to_string())
}

/// Remembers the last state that was sent.
#[derive(Default)]
pub(super) struct Changes(Value);

impl Changes {
    pub(super) fn event(&mut self, kind: &str, state: impl Serialize) -> Option<Event> {
        let earlier = std::mem::replace(&mut self.0, json!(state));
        (earlier != self.0).then(|| event("change", kind, &self.0))
    }
}

/// A `change` at once, and another whenever what `find` gives has changed.
pub(super) async fn changes<T: Serialize>(
    app: Arc<Shared>,
    period: Duration,
    kind: &'static str,
    find: impl Fn(Site<'_>) -> Result<T> + Send + 'static,
) -> Answer {
    let mut changes = Changes::default();
    stream(app, period, move |site| {
        Ok(changes.event(kind, find(site)?).into_iter().collect())
    })
    .await
}

/// The events of every `poll`. If the first fails, that is the answer; a later failure ends the stream.
pub(super) async fn stream<P>(app: Arc<Shared>, period: Duration, poll: P) -> Answer
where
    P: FnMut(Site<'_>) -> Result<Vec<Event>> + Send + 'static,
{
    let place = app.throttles.streams.enter().await?;
    let (first, poll) = turn(Arc::clone(&app), poll).await?;
    let later = stream::unfold((app, poll, place), move |(app, poll, place)| async move {
        tokio::time::sleep(period).await;
        let (events, poll) = turn(Arc::clone(&app), poll).await.ok()?;
        Some((events, (app, poll, place)))
    });
    let events = stream::iter([first])
        .chain(later)
        .flat_map(stream::iter)
        .map(Ok::<_, Infallible>);
    Ok(Sse::new(events)
        .keep_alive(KeepAlive::default())
        .into_response())
}

async fn turn<P>(app: Arc<Shared>, mut poll: P) -> Answer<(Vec<Event>, P)>
where
    P: FnMut(Site<'_>) -> Result<Vec<Event>> + Send + 'static,
{
    app.work(move |site| Ok((poll(site)?, poll))).await
}

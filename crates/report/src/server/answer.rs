//! How work on the store becomes a response, or a refusal.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use buildmend_model::{Error, Problem, Result};
use futures::{StreamExt, stream};
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use super::{Shared, limits};
use crate::pages::Site;

pub(super) type Answer<T = Response> = std::result::Result<T, Refusal>;

pub(super) const TEXT: &str = "text/plain; charset=utf-8";
pub(super) const SCRIPT: &str = "text/javascript; charset=utf-8";
pub(super) const JSON: &str = "application/json";

/// The guard turns it into a page or JSON, as the address asks.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Refusal {
    #[serde(skip)]
    pub(super) status: StatusCode,
    message: String,
    hint: String,
}

impl Refusal {
    pub(super) fn new(
        status: StatusCode,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            status,
            message: message.into(),
            hint: hint.into(),
        }
    }

    pub(super) fn busy() -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the server is busy",
            "try again in a moment",
        )
    }

    pub(super) fn too_large() -> Self {
        let message = format!(
            "a request may hold at most {} MiB",
            limits::BODY_BYTES >> 20
        );
        Self::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            message,
            "`buildmend explain LOG` reads a log of any size",
        )
    }

    pub(super) fn unreadable(error: Error) -> Self {
        Self {
            status: StatusCode::UNPROCESSABLE_ENTITY,
            ..error.into()
        }
    }

    pub(super) fn no_such_page() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "there is no such page",
            "the front page lists what there is",
        )
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(Problem { message, hint, .. }) => {
                Self::new(StatusCode::NOT_FOUND, message, hint)
            }
            Error::Machine(Problem { message, hint, .. }) => {
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, message, hint)
            }
            Error::Network(Problem { message, hint, .. }) => {
                Self::new(StatusCode::BAD_GATEWAY, message, hint)
            }
            Error::Interrupted => Self::busy(),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

impl Shared {
    /// Does work whose result is small enough to hold.
    pub(super) async fn work<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(Site<'_>) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        let place = self.throttles.pages.enter().await?;
        // The place is held until the work ends, even if the client does not wait for it.
        let (result, _) = spawn_blocking(move || (work(self.site()), place))
            .await
            .map_err(|panic| Error::machine(panic.to_string(), "this is a fault in buildmend"))?;
        Ok(result?)
    }

    /// Sends what `write` writes, as fast as it is read. An error before the first part is sent becomes a refusal.
    pub(super) async fn download(
        self: Arc<Self>,
        kind: &'static str,
        write: impl FnOnce(Site<'_>, &mut dyn Write) -> Result<()> + Send + 'static,
    ) -> Answer {
        let place = self.throttles.downloads.enter().await?;
        let (sender, mut receiver) = mpsc::channel(4);
        let writer = spawn_blocking(move || {
            let (mut out, _place) = (BufWriter::with_capacity(1 << 16, Parts(sender)), place);
            let written = write(self.site(), &mut out).and_then(|()| Ok(out.flush()?));
            drop(out.into_parts());
            written
        });
        // A later error breaks off the response, so that nobody takes a part for the whole.
        let ending = async move { writer.await.unwrap_or(Err(Error::Interrupted)) };
        let Some(first) = receiver.recv().await else {
            ending.await?;
            return Ok([(CONTENT_TYPE, kind)].into_response());
        };
        let parts = stream::iter([first])
            .chain(stream::poll_fn(move |context| receiver.poll_recv(context)))
            .map(Ok);
        let body = parts.chain(stream::once(ending).map(|ending| ending.map(|()| Bytes::new())));
        Ok(([(CONTENT_TYPE, kind)], Body::from_stream(body)).into_response())
    }
}

struct Parts(mpsc::Sender<Bytes>);

impl Write for Parts {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = Handle::current().block_on(
            self.0
                .send_timeout(Bytes::copy_from_slice(bytes), limits::ANSWER_TIME),
        );
        sent.map(|()| bytes.len())
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! `buildmend serve`: the same pages live, with their data as JSON. It never writes to the store.

mod answer;
mod api;
mod events;
mod guard;
mod limits;
mod round_files;
mod routes;
mod tail;
mod throttles;
mod token;
mod uploads;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use buildmend_model::{Error, Result};
use buildmend_store::Store;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
pub use token::Token;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use self::throttles::Throttles;
use crate::pages::{Farm, FarmSource, Site};

const PAUSE: Duration = Duration::from_millis(50);
/// Enough to close the store. Nothing is being written, so a slow page or a silent farm need not be waited for.
const TIME_TO_CLOSE: Duration = Duration::from_secs(1);

pub struct Server {
    listener: TcpListener,
    token: Option<Token>,
}

/// What every request can reach.
struct Shared {
    store: Store,
    token: Option<Token>,
    farm: Option<Farm>,
    throttles: Throttles,
}

impl Shared {
    fn site(&self) -> Site<'_> {
        Site {
            store: &self.store,
            live: true,
            with_passes: true,
            farm: self.farm.as_ref(),
        }
    }
}

impl Server {
    pub fn bind(address: SocketAddr, token: Option<Token>) -> Result<Self> {
        if token.is_none() && !address.ip().is_loopback() {
            return Err(Error::input(
                format!("{address} can be reached from other machines, so it needs a token"),
                "set BUILDMEND_TOKEN, as to the output of `openssl rand -hex 16`; or listen on 127.0.0.1",
            ));
        }
        let listener = TcpListener::bind(address).map_err(|error| {
            Error::machine(
                format!("cannot listen on {address}: {error}"),
                "give --listen another port; 0 picks a free one",
            )
            .with_source(error)
        })?;
        Ok(Self { listener, token })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.listener.local_addr()?)
    }

    /// Serves `store` until `stop` is set.
    pub fn run(self, store: Store, farm: Option<FarmSource>, stop: &AtomicBool) -> Result<()> {
        let router = routes::router(Arc::new(Shared {
            store,
            token: self.token,
            farm: farm.map(Farm::new),
            throttles: Throttles::default(),
        }));
        self.listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()?;
        runtime.spawn(accept(
            runtime.block_on(async { tokio::net::TcpListener::from_std(self.listener) })?,
            router,
        ));
        while !stop.load(Ordering::Relaxed) {
            std::thread::sleep(PAUSE);
        }
        runtime.shutdown_timeout(TIME_TO_CLOSE);
        Ok(())
    }
}

/// In place of `axum::serve`, which puts no bound on the number of connections, or on how long they may idle.
async fn accept(listener: tokio::net::TcpListener, router: Router) {
    let connections = Arc::new(Semaphore::new(limits::CONNECTIONS));
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(PAUSE).await;
            continue;
        };
        let Ok(permit) = Arc::clone(&connections).try_acquire_owned() else {
            continue;
        };
        // A client that has gone, or speaks no HTTP, is nothing to report.
        let _ = socket.set_nodelay(true);
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(limits::HEAD_TIME)
            .max_header_size(limits::HEAD_BYTES)
            .max_buf_size(limits::HEAD_BYTES)
            .serve_connection(
                TokioIo::new(socket),
                TowerToHyperService::new(router.clone()),
            );
        tokio::spawn(async move {
            let _ = timeout(limits::CONNECTION_TIME, connection).await;
            drop(permit);
        });
    }
}

type App = axum::extract::State<Arc<Shared>>;

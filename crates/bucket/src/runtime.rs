//! Where blocking code meets the two clients, which are async.

use std::sync::LazyLock;
use std::time::Duration;

use buildmend_model::{Error, Reporter, Result};
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Result<Runtime>> = LazyLock::new(|| {
    Ok(Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?)
});

/// How often a thread that waits looks at its flags.
pub const TICK: Duration = Duration::from_millis(100);

pub fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    RUNTIME.as_ref().map_err(Error::clone)?.block_on(work)
}

/// Drops `work` once `reporter` is interrupted.
pub fn wait_unless_interrupted<T>(
    reporter: &Reporter,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    wait(async {
        tokio::select! {
            biased;
            result = work => result,
            () = interruption(reporter) => Err(Error::Interrupted),
        }
    })
}

async fn interruption(reporter: &Reporter) {
    while reporter.proceed().is_ok() {
        tokio::time::sleep(TICK).await;
    }
}

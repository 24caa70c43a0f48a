//! Where blocking code meets the two clients, which are async.

use std::sync::LazyLock;
use std::time::Duration;

use buildmend_model::{Error, Result, Watch};
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Result<Runtime>> =
    LazyLock::new(|| Ok(Builder::new_multi_thread().worker_threads(1).enable_all().build()?));

/// How often a thread that waits looks at its flags.
pub(crate) const TICK: Duration = Duration::from_millis(100);

pub(crate) fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    RUNTIME.as_ref().map_err(Error::clone)?.block_on(work)
}

/// Drops `work` once `watch` is interrupted.
pub(crate) fn wait_unless_interrupted<T>(watch: &Watch, work: impl Future<Output = Result<T>>) -> Result<T> {
    wait(async {
        tokio::select! {
            biased;
            result = work => result,
            () = interruption(watch) => Err(Error::Interrupted),
        }
    })
}

async fn interruption(watch: &Watch) {
    while watch.proceed().is_ok() {
        tokio::time::sleep(TICK).await;
    }
}

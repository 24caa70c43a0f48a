//! What the engines tell whoever is watching. They never print.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::{Error, Fix, Origin, Package, PhaseName, Result, Round};

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// A build with this id has a record now.
    BuildStarted(&'a str),
    /// Of several projects that one command builds, this is the next.
    NextProject(&'a str),
    /// A slow step outside any phase has begun.
    Working(&'a str),
    /// Something that the user should know, though it stops nothing.
    Notice(&'a str),
    DownloadStarted {
        origin: Origin,
        packages: usize,
        bytes: u64,
    },
    /// Bytes received since the download started.
    Downloaded(u64),
    DownloadFinished,
    PhaseStarted {
        round: usize,
        name: &'a PhaseName,
    },
    /// The latest line that the running phase printed.
    Output(&'a str),
    /// The round has started to compile this many source files.
    Compiling(usize),
    RoundFinished {
        number: usize,
        round: &'a Round,
    },
    /// What the next round changes. `packages` is everything that the fixes bring with them.
    FixesChosen {
        added: &'a [Fix],
        removed: &'a [Fix],
        packages: &'a [Package],
    },
}

/// The link between an engine and its caller: events go out, and an interrupt comes in.
#[derive(Clone)]
pub struct Reporter {
    observer: Arc<dyn Fn(Event<'_>) + Send + Sync>,
    interrupt: Arc<AtomicBool>,
}

impl Reporter {
    pub fn new(
        observer: impl Fn(Event<'_>) + Send + Sync + 'static,
        interrupt: Arc<AtomicBool>,
    ) -> Self {
        Self {
            observer: Arc::new(observer),
            interrupt,
        }
    }

    pub fn silent() -> Self {
        Self::new(|_| {}, Arc::default())
    }

    /// The same interrupt, with another observer.
    pub fn observed_by(&self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self::new(observer, Arc::clone(&self.interrupt))
    }

    /// The same interrupt, with nobody to observe.
    pub fn muted(&self) -> Self {
        Self::new(|_| {}, Arc::clone(&self.interrupt))
    }

    pub fn send(&self, event: Event<'_>) {
        (self.observer)(event);
    }

    /// Fails once the caller has asked to stop.
    pub fn proceed(&self) -> Result<()> {
        if self.interrupt.load(Ordering::Relaxed) {
            Err(Error::Interrupted)
        } else {
            Ok(())
        }
    }

    /// Sleeps for `time`, unless the caller asks to stop first.
    pub fn pause(&self, time: Duration) -> Result<()> {
        const TICK: Duration = Duration::from_millis(50);
        let started = Instant::now();
        while let Some(left) = time.checked_sub(started.elapsed()) {
            self.proceed()?;
            std::thread::sleep(left.min(TICK));
        }
        self.proceed()
    }

    /// Runs `attempt`, and again after each of `pauses` for as long as it ends in a network error.
    pub fn retry<T>(
        &self,
        pauses: impl IntoIterator<Item = Duration>,
        mut attempt: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        for pause in pauses {
            match attempt() {
                Err(Error::Network(_)) => self.pause(pause)?,
                settled => return settled,
            }
        }
        attempt()
    }
}

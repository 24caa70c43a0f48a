//! The page of a farm: its workers, its queues and the ends of its running logs.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use buildmend_model::{Error, FarmStatus, Result};
use minijinja::context;
use minijinja::value::Serde;

use super::Site;

const FRESH_FOR: Duration = Duration::from_secs(2);

/// Asks a farm what it is doing. It may block.
pub type FarmSource = Box<dyn Fn() -> Result<FarmStatus> + Send + Sync>;

/// However many people watch, the workers are asked once in a while.
pub(crate) struct Farm {
    source: FarmSource,
    last: Mutex<Option<(Instant, Result<FarmStatus>)>>,
    asking: Mutex<()>,
}

impl Farm {
    pub(crate) fn new(source: FarmSource) -> Self {
        Self {
            source,
            last: Mutex::default(),
            asking: Mutex::default(),
        }
    }

    /// While one caller asks, the others get the last answer: a silent farm would else take every place for pages.
    fn status(&self) -> Result<FarmStatus> {
        let last = || self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let turn = self.asking.try_lock();
        if let Some((asked, status)) = &*last()
            && (turn.is_err() || asked.elapsed() < FRESH_FOR)
        {
            return status.clone();
        }
        let status = (self.source)();
        *last() = Some((Instant::now(), status.clone()));
        status
    }
}

impl Site<'_> {
    pub(crate) fn farm_status(self) -> Result<FarmStatus> {
        let none = || {
            Error::input(
                "this server shows no farm",
                "start it with `buildmend serve --farm URL`",
            )
        };
        self.farm.ok_or_else(none)?.status()
    }

    /// While the farm cannot be reached, the page says so, and goes on listening.
    pub(crate) fn farm_page(self) -> Result<String> {
        let page = match self.farm_status() {
            Ok(status) => {
                let known: Vec<_> = self
                    .store
                    .experiments()?
                    .into_iter()
                    .map(|experiment| experiment.name)
                    .collect();
                context! { status => Serde(status), known }
            }
            Err(error @ Error::Input(_)) => return Err(error),
            Err(error) => context! { trouble => error.to_string() },
        };
        self.render("farm.html", page)
    }
}

#[cfg(test)]
mod tests {
    use buildmend_model::{QueueStatus, RunningTrial, WorkerStatus};
    use buildmend_store::Store;

    use super::*;

    fn page(status: Result<FarmStatus>) -> String {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path().try_into().unwrap()).unwrap();
        let farm = Farm::new(Box::new(move || status.clone()));
        Site {
            store: &store,
            live: true,
            with_passes: true,
            farm: Some(&farm),
        }
        .farm_page()
        .unwrap()
    }

    #[test]
    fn it_shows_what_workers_say_as_text_and_a_farm_that_is_away_as_such() {
        let trial = RunningTrial {
            log: "half\nold\r\x1b[31m<b>red\n".into(),
            ..Default::default()
        };
        let worker = WorkerStatus {
            name: "<w1>".into(),
            running: vec![trial],
            ..Default::default()
        };
        let moving = QueueStatus {
            queued: 1200,
            ..Default::default()
        };
        let stuck = QueueStatus {
            queued: 7000,
            waiting: Some("no worker has a GPU".into()),
            ..Default::default()
        };
        let shown = page(Ok(FarmStatus {
            workers: vec![worker],
            queues: vec![moving, stuck],
            pace: 60.0,
        }));
        for words in [
            "&lt;w1&gt;",
            "<span class=\"red\">&lt;b&gt;red</span>",
            "no worker has a GPU",
            "20 min 0 s",
        ] {
            assert!(shown.contains(words), "{words}: {shown}");
        }
        let drained = page(Ok(FarmStatus {
            queues: vec![QueueStatus::default()],
            ..Default::default()
        }));
        assert!(
            drained.contains("collects the results") && !shown.contains("collects the results")
        );
        assert!(
            page(Err(Error::unreachable("NATS", "refused"))).contains("cannot reach NATS: refused")
        );
    }

    #[test]
    fn nobody_waits_behind_the_one_who_asks() {
        let farm = Farm::new(Box::new(|| {
            Ok(FarmStatus {
                pace: 2.0,
                ..Default::default()
            })
        }));
        *farm.last.lock().unwrap() =
            Some((Instant::now() - 2 * FRESH_FOR, Ok(FarmStatus::default())));
        let turn = farm.asking.lock().unwrap();
        assert_eq!(farm.status().unwrap().pace, 0.0);
        drop(turn);
        assert_eq!(farm.status().unwrap().pace, 2.0);
    }
}

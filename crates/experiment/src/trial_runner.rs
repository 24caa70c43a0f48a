//! Where trials run: one machine's slots, caches and disk, shared by the threads that call it.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use buildmend_host::files;
use buildmend_model::{
    BuildSystem, Condition, Error, ExperimentConfig, Reporter, Request, Result, Source, Task,
    Trial, Verdict, names,
};
use buildmend_network::registries;
use buildmend_provision::{BuildEnv, Prerequisites, Provisioner, cleaning};
use buildmend_store::Store;

use crate::scheduler::FairScheduler;
use crate::{Capacity, tasks, trial};

pub struct TrialRunner<'a> {
    pub(crate) provisioner: &'a Provisioner,
    pub(crate) store: &'a Store,
    pub(crate) capacity: Capacity,
    pub(crate) scheduler: FairScheduler,
    /// Asking a toolchain for its version starts a process.
    versions: Mutex<HashMap<String, Vec<u64>>>,
    /// Every trial holds it for reading. Whoever removes downloads, or needs all the disk, holds it alone.
    trials: RwLock<()>,
    next_weighing: Mutex<Instant>,
    /// The experiments that it has run trials of, each with a number of retries.
    runs: Mutex<HashSet<(String, u32)>>,
}

impl<'a> TrialRunner<'a> {
    pub fn new(provisioner: &'a Provisioner, store: &'a Store, capacity: Capacity) -> Self {
        let (scheduler, next_weighing) = (
            FairScheduler::new(capacity.slots),
            Mutex::new(Instant::now()),
        );
        Self {
            provisioner,
            store,
            capacity,
            scheduler,
            versions: Mutex::default(),
            trials: RwLock::default(),
            next_weighing,
            runs: Mutex::default(),
        }
    }

    /// Runs one trial, and keeps its builds in the store. An error is this machine's fault, or an interrupt.
    pub fn run(&self, task: &Task, reporter: &Reporter) -> Result<Trial> {
        if let Ok(mut next) = self.next_weighing.try_lock()
            && *next <= Instant::now()
        {
            let clock = Instant::now();
            self.keep_to_the_cap()?;
            *next = Instant::now()
                + (clock.elapsed() * 50).clamp(Duration::from_secs(1), Duration::from_secs(300));
        }
        // A worker lives on while its machine is changed.
        if self
            .runs
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert((task.experiment.clone(), task.retries))
        {
            self.provisioner.forget_the_state_of_trees();
        }
        let provisioner = self.provisioner.watched_by(reporter.clone());
        match self.despite_a_full_disk(|| trial::run(self, &provisioner, task)) {
            Err(error) if error.is(Condition::DiskFull) => Ok(Trial::unbuilt(
                &task.source,
                Verdict::Inconclusive,
                error.to_string(),
            )),
            other => other,
        }
    }

    /// Another trial may have filled the disk for a moment, so work that finds it full is done again, with none running.
    pub(crate) fn despite_a_full_disk<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        let beside_others = self.trials.read().unwrap_or_else(PoisonError::into_inner);
        match work() {
            Err(error) if error.is(Condition::DiskFull) => drop(beside_others),
            other => return other,
        }
        let _alone = self.trials.write().unwrap_or_else(PoisonError::into_inner);
        work()
    }

    /// Compiled work goes first, the longest unused first. Downloads go all at once, when they pass half of the cap,
    /// unless they cannot be fetched again.
    pub(crate) fn keep_to_the_cap(&self) -> Result<()> {
        let (home, cap) = (&self.provisioner.home, self.capacity.disk);
        let mut downloads = cleaning::size_of_project_downloads(home);
        if downloads > cap / 2 && !registries::is_offline() {
            let _between_trials = self.trials.write().unwrap_or_else(PoisonError::into_inner);
            downloads = downloads
                .saturating_sub(cleaning::remove_project_downloads(home)?.unwrap_or_default());
        }
        cleaning::trim_compiled(home, cap.saturating_sub(downloads), None).map(drop)
    }

    /// Gets both sides' toolchains, so that one that cannot be had is an error now, and no verdict on every project.
    pub fn check(provisioner: &Provisioner, config: &ExperimentConfig) -> Result<()> {
        let mut request = Request::new(Source::Path("/".into()));
        config.options.apply_to(&mut request);
        Self::check_sides(provisioner, tasks::sides(config, &request)?.each_ref())
    }

    pub fn check_sides(provisioner: &Provisioner, sides: [&Request; 2]) -> Result<()> {
        for side in sides {
            provisioner.sandbox()?;
            BuildEnv::lay(provisioner, side, &Prerequisites::default(), None)?
                .resolve(&[])?
                .map_err(|why| {
                    Error::input(
                        format!("a toolchain is not available: {}", why.trim()),
                        "check its name and its version",
                    )
                })?;
        }
        Ok(())
    }

    /// The version of the Rust or the Python that decides which dependencies suit a project. Empty where there is none.
    pub(crate) fn language_version(
        &self,
        request: &Request,
        system: BuildSystem,
    ) -> Result<Vec<u64>> {
        let (language, needs) = match system {
            BuildSystem::Cargo => (
                "rust",
                Prerequisites {
                    rust: true,
                    ..Prerequisites::default()
                },
            ),
            BuildSystem::Python => (
                "python",
                Prerequisites {
                    python: Some(String::new()),
                    ..Prerequisites::default()
                },
            ),
            _ => return Ok(Vec::new()),
        };
        let question = files::hash_of(&(
            language,
            &request.base,
            &request.toolchains,
            &request.python,
        ));
        let mut known = self.versions.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(&question) {
            let build_env = BuildEnv::lay(self.provisioner, request, &needs, None)?;
            let version = build_env
                .resolved_env()
                .toolchains
                .get(language)
                .map(|version| names::version_numbers(version));
            known.insert(question.clone(), version.unwrap_or_default());
        }
        Ok(known[&question].clone())
    }
}

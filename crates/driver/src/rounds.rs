//! One build, from its source to its finished record.

use std::collections::BTreeMap;
use std::time::Instant;

use buildmend_build::{
    Attempt, Builder, LiveLog, Preparation, Reproduction, Scheduling, Start, new_id,
};
use buildmend_handover::Delivery;
use buildmend_host::files;
use buildmend_model::{
    AllowedHost, BuildLock, BuildRecord, BuildStore, Cause, Download, Error, Event, Fix, Outcome,
    Package, Request, ResolvedEnv, Result, Round,
};
use buildmend_provision::{Provisioner, cuda};
use buildmend_repair::workarounds::{self, Withheld};
use camino::Utf8PathBuf;

use crate::options::{Built, Keep, Options};
use crate::repairing::Repairing;
use crate::{diagnosis, libraries, next_step, notes, refusals};

/// What a build takes over from others.
#[derive(Debug, Clone, Copy, Default)]
pub struct Inherited<'a, 'p> {
    /// Fixes that are in force from the first round.
    pub fixes: &'a [Fix],
    /// Lockfiles to use as they are, by name.
    pub lockfiles: Option<&'a BTreeMap<String, String>>,
    /// Addresses that are to give these very bytes.
    pub downloads: &'a [Download],
    pub scheduling: Option<Scheduling<'p>>,
    /// The build that it repeats, with the very same packages.
    pub replay_of: Option<&'a BuildLock>,
}

/// A build that has its source and its toolchains, and its record so far.
pub struct Run<'a> {
    pub(crate) provisioner: &'a Provisioner,
    pub(crate) build_store: &'a dyn BuildStore,
    pub(crate) builder: Builder<'a>,
    pub(crate) record: BuildRecord,
    /// What a pin or a recipe added, which is not repair's doing.
    given: Vec<Package>,
    /// Each is named after all that it was made from.
    libraries: Vec<Utf8PathBuf>,
    inherited_downloads: Vec<Download>,
    /// Those that any round lacked consent for.
    refused_hosts: Vec<AllowedHost>,
    /// A workaround for its failure that only the user may allow.
    pub(crate) withheld: Option<Withheld>,
    /// Says that this build stands in for one with another build system. Repair never sees it.
    pub(crate) other_system: Option<Fix>,
    clock: Instant,
}

impl<'a> Run<'a> {
    pub fn start(
        provisioner: &'a Provisioner,
        build_store: &'a dyn BuildStore,
        source: &str,
        request: Request,
        inherited: Inherited<'_, 'a>,
        options: &Options,
    ) -> Result<Self> {
        let (id, started, clock) = (new_id(), jiff::Timestamp::now(), Instant::now());
        let (earlier, none) = (inherited.replay_of, BTreeMap::new());
        let libraries = libraries::of_the_side(provisioner, build_store, &request)?;
        let preparation = Preparation {
            id: &id,
            earlier,
            lockfiles: inherited.lockfiles.unwrap_or(&none),
            downloads: inherited.downloads,
            libraries: &libraries,
            max_download: options.max_download,
            scheduling: inherited.scheduling,
            compile_cache: options.compile_cache,
            remote_cache: options.remote_cache.as_ref(),
            install: options.out.is_some(),
        };
        let builder = Builder::prepare(provisioner, request, preparation)?;
        let mut resolved_env = match earlier {
            Some(earlier) => builder.build_env.resolve_like(&earlier.resolved_env),
            None => builder.build_env.resolve(&[])?.map_err(|why| {
                Error::input(
                    format!(
                        "the packages that were asked for cannot be had: {}",
                        why.trim()
                    ),
                    "check their names and versions",
                )
            })?,
        };
        let is_given = |package: &&Package| {
            earlier.is_none_or(|earlier| !earlier.added.contains(&package.sha256))
        };
        let given = resolved_env.additions().filter(is_given).cloned().collect();
        let mut fixes: Vec<Fix> = inherited.fixes.iter().map(Fix::unverified).collect();
        workarounds::mark(&mut fixes);
        if earlier.is_none() && !fixes.is_empty() {
            let is_users = |fix: &Fix| {
                !fix.is_search_path()
                    && builder
                        .build_env
                        .given()
                        .iter()
                        .any(|own| own.same_target(fix))
            };
            fixes.retain(|fix| !is_users(fix));
            match builder.build_env.resolve(&fixes)? {
                Ok(with_fixes) => resolved_env = with_fixes,
                // What suits another toolchain may contradict this one, which then finds fixes of its own.
                Err(_) => fixes.retain(Fix::is_of_dependencies),
            }
        }
        let record = BuildRecord {
            id,
            source: source.into(),
            outcome: Outcome::Unfinished,
            rounds: Vec::new(),
            packages: Vec::new(),
            env: BTreeMap::new(),
            pins: Vec::new(),
            fixes,
            minimize_rounds: Vec::new(),
            work: None,
            features_off: Vec::new(),
            downloads: Vec::new(),
            stopped: None,
            notes: Vec::new(),
            helped: Vec::new(),
            needed: Vec::new(),
            next: None,
            dropped: Vec::new(),
            project: builder.project.clone(),
            request: builder.request.clone(),
            plan: Vec::new(),
            resolved_env,
            sandbox: Some(provisioner.sandbox()?.kind()),
            lockfiles: Vec::new(),
            started,
            seconds: 0.0,
            replay_of: earlier.map(|earlier| earlier.id.clone()),
            bisection: None,
        };
        Ok(Self {
            provisioner,
            build_store,
            builder,
            record,
            given,
            libraries: libraries
                .into_iter()
                .map(|library| library.folder)
                .collect(),
            inherited_downloads: inherited.downloads.into(),
            refused_hosts: Vec::new(),
            withheld: None,
            other_system: None,
            clock,
        })
    }

    pub fn record(&self) -> &BuildRecord {
        &self.record
    }

    /// Settles the lockfiles that can be settled before anything is built, and gives all that it has, by name.
    pub fn resolve(&mut self) -> Result<BTreeMap<String, String>> {
        self.builder.resolve(&self.record.resolved_env)?;
        Ok(self
            .builder
            .lockfiles()
            .into_iter()
            .map(|(lockfile, text)| (lockfile.name, text))
            .collect())
    }

    /// A hash of all that goes into it, which holds on this machine alone.
    pub fn inputs(&self, options: &Options) -> String {
        let BuildRecord {
            request,
            project,
            fixes,
            resolved_env,
            ..
        } = &self.record;
        let request = Request {
            jobs: None,
            ..request.clone()
        };
        let lockfiles: Vec<_> = self
            .builder
            .lockfiles()
            .into_iter()
            .map(|(file, _)| (file.name, file.sha256))
            .collect();
        // With no cache, nothing outlives this process, and the base need not be read.
        let build_env = options
            .compile_cache
            .then(|| self.builder.build_env.fingerprint());
        files::hash_of(&(
            request,
            project,
            fixes,
            resolved_env,
            build_env,
            lockfiles,
            (&self.inherited_downloads, &self.libraries),
            &options.repair,
        ))
    }

    /// Runs one round that no record keeps, to get the compile that fails with `message`.
    pub fn reproduce(mut self, cause: &Cause, message: &str) -> Result<Option<Reproduction>> {
        self.builder.attempt(
            1,
            &self.record.resolved_env,
            &self.record.fixes,
            Start::Afresh,
        )?;
        self.builder.reproduce(cause, message)
    }

    /// Runs its rounds, and repairs it if `options` say so.
    pub fn build(mut self, options: &Options) -> Result<Built> {
        let delivery = self.run_rounds(options)?;
        self.finish(options, delivery)
    }

    /// An error in delivering the products is kept for [`Self::finish`].
    pub(crate) fn run_rounds(&mut self, options: &Options) -> Result<Result<Option<Delivery>>> {
        let (build_store, id) = (self.build_store, self.record.id.clone());
        self.builder.show_in(LiveLog::create(
            build_store.live_log(&id),
            self.record.request.limits.log_size,
        )?);
        self.save()?;
        self.provisioner.reporter.send(Event::BuildStarted(&id));
        let mut repairing = options
            .repair
            .as_ref()
            .map(|repair| Repairing::begin(self, repair))
            .transpose()?;
        let mut start = Some(Start::Afresh);
        while let Some(now) = start {
            let attempt = self.round(now);
            // An experiment makes the build again when it resumes.
            if matches!(attempt, Err(Error::Interrupted))
                && !self.record.request.is_of_an_experiment()
            {
                self.builder.keep_live_log();
                self.save()?;
            } else if attempt.is_err() && self.record.rounds.is_empty() {
                build_store.forget_record(&id)?;
            }
            let attempt = attempt?;
            start = match &mut repairing {
                Some(repairing)
                    if attempt.failure.is_some()
                        && !next_step::is_beyond_repair(&self.record, &self.builder) =>
                {
                    let next = repairing.answer(self, attempt)?;
                    self.save()?;
                    next
                }
                _ => None,
            };
        }
        self.builder.save_cache()?;
        let delivery = self.deliver(options);
        if let Some(repairing) = repairing {
            repairing.end(self)?;
        }
        if !self.has_passed() {
            next_step::explain_the_stop(
                &mut self.record,
                &self.builder,
                options,
                &self.refused_hosts,
            );
        }
        Ok(delivery)
    }

    pub(crate) fn has_passed(&self) -> bool {
        self.record
            .rounds
            .last()
            .is_some_and(|round| round.outcome == Outcome::Passed)
    }

    fn round(&mut self, start: Start) -> Result<Attempt> {
        let (resolved_env, fixes) = (self.record.resolved_env.clone(), self.record.fixes.clone());
        let (attempt, round) = self.attempt(&resolved_env, &fixes, start, None)?;
        self.record.work.clone_from(&round.work);
        self.record.features_off = attempt.features_off.clone().unwrap_or_default();
        // A replay that stopped early must still be able to be replayed itself.
        let is_cut_short = self.record.replay_of.is_some() && attempt.failure.is_some();
        self.record.downloads.clone_from(if is_cut_short {
            &self.inherited_downloads
        } else {
            &attempt.downloads
        });
        for host in refusals::hosts(&attempt) {
            self.refused_hosts
                .extend((!self.refused_hosts.contains(&host)).then_some(host));
        }
        self.record.plan.clone_from(&attempt.plan);
        self.record.rounds.push(round);
        self.keep_lockfiles()?;
        self.save()?;
        Ok(attempt)
    }

    fn attempt(
        &mut self,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
        start: Start,
        without: Option<&Fix>,
    ) -> Result<(Attempt, Round)> {
        let number = self.record.all_rounds().count() + 1;
        let attempt = self.builder.attempt(number, resolved_env, fixes, start)?;
        let round = Round {
            outcome: if attempt.failure.is_none() {
                Outcome::Passed
            } else {
                Outcome::Failed
            },
            causes: refusals::explain(&attempt, diagnosis::causes(&attempt)?),
            fixes: Vec::new(),
            phases: attempt.phases.clone(),
            removed: Vec::new(),
            undone: false,
            without: without.cloned(),
            packages: resolved_env.additions().cloned().collect(),
            work: Some(attempt.work.clone()),
            env: attempt.env.clone(),
            log: self.build_store.keep_text(&attempt.log)?,
        };
        self.provisioner.reporter.send(Event::RoundFinished {
            number,
            round: &round,
        });
        Ok((attempt, round))
    }

    /// Makes `fixes` those of the next round, and says what that round may keep of the last.
    pub(crate) fn change_to(&mut self, fixes: Vec<Fix>, resolved_env: ResolvedEnv) -> Start {
        let added: Vec<Fix> = fixes
            .iter()
            .filter(|fix| !self.record.fixes.contains(fix))
            .cloned()
            .collect();
        let removed: Vec<Fix> = self
            .record
            .fixes
            .iter()
            .filter(|fix| !fixes.contains(fix))
            .cloned()
            .collect();
        let packages: Vec<Package> = resolved_env
            .additions()
            .filter(|new| {
                !self
                    .record
                    .resolved_env
                    .additions()
                    .any(|old| old.sha256 == new.sha256)
            })
            .cloned()
            .collect();
        self.provisioner.reporter.send(Event::FixesChosen {
            added: &added,
            removed: &removed,
            packages: &packages,
        });
        if let Some(cuda) = resolved_env
            .cuda
            .as_ref()
            .filter(|_| resolved_env.cuda != self.record.resolved_env.cuda)
        {
            self.provisioner
                .reporter
                .send(Event::Notice(&cuda.to_string()));
        }
        let only_jobs = added
            .iter()
            .chain(&removed)
            .all(|fix| fix.as_jobs().is_some());
        if let Some(round) = self.record.rounds.last_mut() {
            (round.fixes, round.removed) = (added, removed);
        }
        (self.record.fixes, self.record.resolved_env) = (fixes, resolved_env);
        if only_jobs {
            Start::Resume
        } else {
            Start::EnvironmentChanged
        }
    }

    /// Leaves each fix out in turn, and for good if a clean build passes without it.
    pub(crate) fn minimize(&mut self) -> Result<()> {
        self.builder.traces_paths = false;
        for fix in self.record.fixes.clone().iter().rev() {
            let fewer: Vec<Fix> = self
                .record
                .fixes
                .iter()
                .filter(|other| *other != fix)
                .cloned()
                .collect();
            let Ok(resolved_env) = self.builder.build_env.resolve(&fewer)? else {
                continue;
            };
            let (_, round) = self.attempt(&resolved_env, &fewer, Start::Afresh, Some(fix))?;
            if round.outcome == Outcome::Passed {
                (self.record.fixes, self.record.resolved_env) = (fewer, resolved_env);
                self.keep_lockfiles()?;
            }
            self.record.minimize_rounds.push(round);
        }
        Ok(())
    }

    fn deliver(&self, options: &Options) -> Result<Option<Delivery>> {
        let out = options.out.as_ref().filter(|_| self.has_passed());
        out.map(|out| {
            buildmend_handover::deliver(
                &self.builder,
                out,
                &self.record.resolved_env,
                &self.record.fixes,
            )
        })
        .transpose()
    }

    /// The record is finished even where the products could not be delivered.
    pub(crate) fn finish(
        mut self,
        options: &Options,
        delivery: Result<Option<Delivery>>,
    ) -> Result<Built> {
        let passed = self.has_passed();
        let record = &mut self.record;
        record.outcome = if passed {
            Outcome::Passed
        } else {
            Outcome::Failed
        };
        record.fixes.extend(self.other_system.take());
        let in_force = record.fixes.clone();
        for fix in record
            .rounds
            .iter_mut()
            .flat_map(|round| &mut round.fixes)
            .chain(&mut record.fixes)
        {
            fix.verified = passed && in_force.contains(fix);
        }
        if passed {
            record.notes = notes::of_a_pass(record, &self.builder, options.out.is_some());
        } else if let Some(withheld) = &self.withheld {
            next_step::offer_workarounds(record, withheld);
        }
        record.notes.extend(notes::of_refused_calls(record));
        record
            .notes
            .extend(self.builder.build_env.gap_in_contents());
        if options.keep_workspace == Keep::Always
            || (options.keep_workspace == Keep::IfFailed && !passed)
        {
            self.builder.keep_workspace();
        }
        self.save()?;
        Ok(Built {
            record: self.record,
            delivery: delivery?,
        })
    }

    fn keep_lockfiles(&mut self) -> Result<()> {
        let keep = |(lockfile, text): (_, String)| {
            self.build_store
                .keep_text(text.as_bytes())
                .map(|_| lockfile)
        };
        self.record.lockfiles = self
            .builder
            .lockfiles()
            .into_iter()
            .map(keep)
            .collect::<Result<_>>()?;
        Ok(())
    }

    fn save(&mut self) -> Result<()> {
        let record = &mut self.record;
        record.seconds = self.clock.elapsed().as_secs_f64();
        let is_given = |package: &Package| {
            self.given
                .iter()
                .any(|given| given.sha256 == package.sha256)
        };
        record.packages = record
            .resolved_env
            .additions()
            .filter(|package| !is_given(package))
            .cloned()
            .collect();
        record.pins = record
            .fixes
            .iter()
            .filter(|fix| fix.is_a_pin())
            .cloned()
            .collect();
        let is_repairs = cuda::is_among(&record.packages);
        let of_cuda = self
            .builder
            .build_env
            .cuda_variables(&record.resolved_env)
            .into_iter()
            .filter(|fix| {
                is_repairs
                    && (fix.is_search_path()
                        || !record.request.given.iter().any(|own| own.same_target(fix)))
            });
        record.env = Fix::variables(Vec::from_iter(of_cuda).iter().chain(&record.fixes));
        self.build_store.keep_record(record)
    }
}

//! One build, and how each of its rounds enters its record.

use std::collections::BTreeMap;
use std::time::Instant;

use buildmend_build::{Attempt, Builder, Reproduction, Start};
use buildmend_host::files;
use buildmend_model::{
    AllowedHost, BuildRecord, BuildStore, Cause, Download, Event, Fix, Outcome, Package, Request,
    ResolvedEnv, Result, Round, Shortfall,
};
use buildmend_provision::{Provisioner, cuda};
use buildmend_repair::Setup;
use camino::Utf8PathBuf;

use crate::options::Options;
use crate::{diagnosis, refusals};

/// A build that has its source and its toolchains, and its record so far.
pub struct Run<'a> {
    pub(crate) provisioner: &'a Provisioner,
    pub(crate) build_store: &'a dyn BuildStore,
    pub(crate) builder: Builder<'a>,
    pub(crate) record: BuildRecord,
    /// What a pin or a recipe added, which is not repair's doing.
    pub(crate) given: Vec<Package>,
    /// Each is named after all that it was made from.
    pub(crate) libraries: Vec<Utf8PathBuf>,
    pub(crate) inherited_downloads: Vec<Download>,
    /// Those that any round lacked consent for.
    pub(crate) refused_hosts: Vec<AllowedHost>,
    /// The plan and the toolchains that repair has put in place of the first.
    pub(crate) setup: Setup,
    pub(crate) clock: Instant,
}

impl Run<'_> {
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

    pub(crate) fn has_passed(&self) -> bool {
        self.record
            .rounds
            .last()
            .is_some_and(|round| round.outcome == Outcome::Passed)
    }

    pub(crate) fn round(&mut self, start: Start) -> Result<Attempt> {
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
            if !self.refused_hosts.contains(&host) {
                self.refused_hosts.push(host);
            }
        }
        self.record.plan.clone_from(&attempt.plan);
        self.record.rounds.push(round);
        self.keep_lockfiles()?;
        self.save()?;
        Ok(attempt)
    }

    pub(crate) fn attempt(
        &mut self,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
        start: Start,
        without: Option<&Fix>,
    ) -> Result<(Attempt, Round)> {
        let number = self.record.all_rounds().count() + 1;
        let mut attempt = self.builder.attempt(number, resolved_env, fixes, start)?;
        let fewest = self
            .setup
            .plan
            .as_ref()
            .map_or(0, |plan| plan.fewest_sources);
        if attempt.failure.is_none() && attempt.work.compiled.is_some_and(|count| count < fewest) {
            attempt.fall_short(
                Shortfall::NothingBuilt,
                "these commands build too little of the project to count as a pass",
            );
        }
        let round = self.round_of(&attempt, resolved_env, without)?;
        Ok((attempt, round))
    }

    /// Finds the causes of `attempt`, and says that it has ended.
    pub(crate) fn round_of(
        &self,
        attempt: &Attempt,
        resolved_env: &ResolvedEnv,
        without: Option<&Fix>,
    ) -> Result<Round> {
        let mut causes = refusals::explain(attempt, diagnosis::causes(attempt)?);
        for cause in &mut causes {
            self.builder.name_the_unknown_macro(attempt, cause);
        }
        let round = Round {
            outcome: if attempt.failure.is_none() {
                Outcome::Passed
            } else {
                Outcome::Failed
            },
            causes,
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
            number: self.record.all_rounds().count() + 1,
            round: &round,
        });
        Ok(round)
    }

    /// Has the next rounds built by another plan, with other toolchains, or on another base.
    pub(crate) fn switch_to(&mut self, setup: &Setup) -> Result<()> {
        self.builder.switch_to(
            setup.plan.as_deref(),
            &setup.toolchains,
            setup.base.as_ref(),
        )?;
        self.setup = setup.clone();
        self.record.request = self.builder.request.to_stored();
        self.record.project = self.builder.project.clone();
        Ok(())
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
        let only_jobs = !added.is_empty()
            && added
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

    pub(crate) fn keep_lockfiles(&mut self) -> Result<()> {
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

    pub(crate) fn save(&mut self) -> Result<()> {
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

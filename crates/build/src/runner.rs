//! Runs the phases of one round, and keeps their log.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use buildmend_downloads::{Downloads, Refusal};
use buildmend_model::transcript::{REMARK, round_heading};
use buildmend_model::{
    BuildSystem, CacheUse, Download, Error, Event, FeatureOff, Fix, Limit, Origin, Overrun, Phase,
    PhaseKind, PhaseName, PhaseOutcome, Plan, Request, ResolvedEnv, Shortfall, Stage, Step, Used,
    Work, mask_secrets,
};
use buildmend_provision::{BuildEnv, Environment, Provisioner};
use buildmend_sandbox::{Depth, Ending, Finished, Job, Sandbox, TraceEvent};
use camino::Utf8PathBuf;

use crate::activity::Activity;
use crate::compile_cache::CompileCache;
use crate::features::{self, GpuCode};
use crate::live_log::LiveLog;
use crate::lockfiles::Lockfiles;
use crate::scheduling::Scheduling;
use crate::side_libraries::{BuiltLibrary, LibraryFiles};
use crate::test_counts;
use crate::workspace::Workspace;

/// One round's phases, as they went.
#[derive(Debug, Default)]
pub struct Attempt {
    pub phases: Vec<Phase>,
    pub log: Vec<u8>,
    /// The variables of its sealed phases.
    pub env: BTreeMap<String, String>,
    pub failure: Option<Failure>,
    pub work: Work,
    pub plan: Plan,
    pub downloads: Vec<Download>,
    /// What its phases asked for in vain, and the submodules that are empty.
    pub refused: Vec<Refused>,
    /// None until the project is compiled, or a feature that was asked for is seen to be off.
    pub features_off: Option<Vec<FeatureOff>>,
    /// Those of them that were asked for.
    pub wanted_off: Vec<FeatureOff>,
    /// The paths of the system that its last phase asked for, the last first, each with whether it was there.
    pub paths: Option<Vec<(Utf8PathBuf, bool)>>,
    /// Where the latest phase's output is in the log.
    pub(crate) latest_output: Range<usize>,
}

/// Something that a build had to do without, since buildmend did not download it.
#[derive(Debug, Clone)]
pub struct Refused {
    /// None for a submodule whose commit is not known.
    pub refusal: Option<Refusal>,
    pub submodule: Option<Utf8PathBuf>,
    /// The line of the log that says so.
    pub line: u64,
    pub text: String,
}

impl Attempt {
    /// Adds a line of buildmend's own to the log, and gives its number.
    pub(crate) fn remark(&mut self, text: &str) -> u64 {
        self.log.extend(format!("{REMARK}{text}\n").as_bytes());
        self.log.iter().filter(|&&byte| byte == b'\n').count() as u64
    }
}

#[derive(Debug)]
pub struct Failure {
    pub phase: Phase,
    /// Where the phase's output is in the log. After a limit or a shortfall, the next line says so.
    pub output: Range<usize>,
}

/// Why the phases that remain do not run.
pub(crate) enum Halt {
    /// A phase failed, or was the last that the user asked for.
    Done,
    Error(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

pub(crate) type Flow<T = ()> = Result<T, Halt>;

pub(crate) struct Runner<'r> {
    pub(crate) provisioner: &'r Provisioner,
    pub(crate) request: &'r Request,
    pub(crate) system: BuildSystem,
    /// Since the workspace was last emptied.
    pub(crate) activity: &'r mut Activity,
    pub(crate) gpu_code: &'r [GpuCode],
    pub(crate) libraries: &'r [BuiltLibrary],
    pub(crate) library_files: LibraryFiles,
    pub(crate) downloads: &'r Downloads,
    pub(crate) build_env: &'r BuildEnv<'r>,
    pub(crate) resolved_env: &'r ResolvedEnv,
    pub(crate) workspace: &'r Workspace,
    pub(crate) lockfiles: &'r mut Lockfiles,
    pub(crate) cache: Option<&'r CompileCache>,
    pub(crate) scheduling: Option<Scheduling<'r>>,
    /// Whether it may take compiled dependencies that it shares with other builds.
    pub(crate) shares: bool,
    pub(crate) live: Option<&'r mut LiveLog>,
    /// The user's own and repair's.
    pub(crate) fixes: Vec<Fix>,
    /// What every sealed phase starts from.
    pub(crate) environment: Environment,
    /// The project's folder in the sandbox.
    pub(crate) folder: Utf8PathBuf,
    pub(crate) jobs: usize,
    /// Whether the user wants the products, so that they are to be installed.
    pub(crate) install: bool,
    /// Whether the workspace still has to be emptied and given a new copy of the source.
    pub(crate) stale: bool,
    /// The requirements that are being built for the project's sake, the innermost last.
    pub(crate) detours: Vec<String>,
    /// The logins that its dependencies' addresses hold.
    pub(crate) masked: Vec<String>,
    pub(crate) traces_paths: bool,
    pub(crate) round: usize,
    pub(crate) attempt: Attempt,
}

impl Runner<'_> {
    pub(crate) fn pins_from(&self, origin: Origin) -> impl Iterator<Item = &Fix> {
        self.fixes
            .iter()
            .filter(move |fix| fix.is_a_pin() && fix.origin() == Some(origin))
    }

    /// `name`, marked where it belongs to a requirement.
    fn phase_name(&self, name: impl Into<PhaseName>) -> PhaseName {
        match (self.detours.last(), name.into()) {
            (Some(requirement), PhaseName::Own(stage)) => {
                PhaseName::OfRequirement(requirement.clone(), stage)
            }
            (_, name) => name,
        }
    }

    /// A lockfile's or a folder's name, marked where it belongs to a requirement.
    pub(crate) fn named(&self, name: &str) -> String {
        self.detours.last().map_or_else(
            || name.into(),
            |requirement| format!("{requirement}:{name}"),
        )
    }

    /// A job that runs `command` in the project's folder, sealed.
    pub(crate) fn job(&self, command: impl IntoIterator<Item = impl Into<String>>) -> Job {
        Job {
            folder: self.folder.clone(),
            ..self.environment.job(command)
        }
    }

    /// Runs a phase with the network on. The caller sees to it that no code of the project runs in it.
    pub(crate) fn fetch(&mut self, stage: Stage, job: Job) -> Flow {
        let name = &self.phase_name(stage);
        self.execute(name, job)?;
        self.stop_if_asked(name)
    }

    /// Runs a sealed phase, with the recipe's commands around it or in its place.
    pub(crate) fn phase(&mut self, name: impl Into<PhaseName>, job: Job) -> Flow {
        self.checked_phase(name, job, |_| Ok(()))
    }

    /// Runs the tests, and fails if there were none.
    pub(crate) fn test(&mut self, job: Job) -> Flow {
        self.checked_phase(Stage::Test, job, |runner| {
            if runner.attempt.work.tests == Some(0) {
                Err(runner.no_tests())
            } else {
                Ok(())
            }
        })
    }

    /// A phase whose success `check` has to confirm. A recipe's command in its place is taken at its word.
    pub(crate) fn checked_phase(
        &mut self,
        name: impl Into<PhaseName>,
        job: Job,
        check: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        let name = &self.phase_name(name);

        self.refresh()?;
        self.attempt.env.clone_from(&self.environment.variables);
        let hook = self.request.hook_of(name);
        let script = |script: String| Job {
            command: vec!["sh".into(), "-ec".into(), script],
            folder: self.folder.clone(),
            ..job.clone()
        };
        let [before, instead, after] =
            [hook.before, hook.instead, hook.after].map(|text| text.map(script));
        if let (Some(job), PhaseName::Own(stage)) = (before, name) {
            self.execute(&PhaseName::Before(*stage), job)?;
        }
        let is_replaced = instead.is_some();
        let flow = self.execute(name, instead.unwrap_or(job));
        if name.kind() == PhaseKind::Test {
            self.attempt.work.tests = test_counts::count(
                &self.latest_output(),
                Some(self.system).filter(|_| !is_replaced),
            );
            let is_uncounted = is_replaced && self.attempt.work.tests.is_none();
            self.attempt
                .work
                .uncounted_tests
                .extend(is_uncounted.then(|| "the recipe's command".into()));
        }
        flow.and_then(|()| if is_replaced { Ok(()) } else { check(self) })?;
        if let (Some(job), PhaseName::Own(stage)) = (after, name) {
            self.execute(&PhaseName::After(*stage), job)?;
        }
        match name {
            PhaseName::Own(Stage::Configure) => features::check_configured(self)?,
            PhaseName::Own(Stage::Build) => features::check_built(self)?,
            _ => {}
        }
        self.stop_if_asked(name)
    }

    /// Empties the workspace if that is still to do, and says whether it was.
    pub(crate) fn refresh(&mut self) -> Flow<bool> {
        let is_stale = std::mem::take(&mut self.stale);
        if is_stale {
            self.workspace.start_afresh(self.provisioner)?;
            *self.activity = Activity::of(self.request);
            self.downloads.forget_what_was_served();
        }
        Ok(is_stale)
    }

    /// Ends the round in a phase that buildmend itself found fault with.
    pub(crate) fn refuse(&mut self, stage: Stage, why: &str) -> Halt {
        let finished = Finished::at_once(1, &format!("error: {}\n", mask_secrets(why)));
        self.record(&self.phase_name(stage), Vec::new(), false, &finished)
            .err()
            .unwrap_or(Halt::Done)
    }

    /// Runs a sealed job that only asks a question, and is no phase.
    pub(crate) fn ask(&mut self, mut job: Job) -> Flow<Finished> {
        self.refresh()?;
        (job.limits, job.scratch) = (self.request.limits, self.workspace.scratch());
        job.add_secrets(&self.request.secret_env);
        Ok(self
            .provisioner
            .sandbox()?
            .run(&job, &self.provisioner.reporter)?)
    }

    /// Runs `job` in place of the latest phase, which did not do what it was for.
    pub(crate) fn redo(&mut self, job: Job, why: &str) -> Flow {
        let name = self
            .attempt
            .phases
            .last()
            .map_or(Stage::Build.into(), |phase| phase.name.clone());
        self.start_over(why);
        self.execute(&name, job)
    }

    /// Puts `step` in place of the one of its name, where only the build itself could show what to run.
    pub(crate) fn revise_the_plan(&mut self, step: &Step) {
        self.attempt
            .plan
            .iter_mut()
            .filter(|own| own.name == step.name)
            .for_each(|own| own.clone_from(step));
    }

    pub(crate) fn no_tests(&mut self) -> Halt {
        self.attempt.work.tests = Some(0);
        self.fall_short(Shortfall::NoTests, "no test ran")
    }

    /// Fails the latest phase, whose command succeeded.
    pub(crate) fn fall_short(&mut self, shortfall: Shortfall, why: &str) -> Halt {
        let attempt = &mut self.attempt;
        attempt.remark(why);
        if let Some(phase) = attempt.phases.last_mut() {
            (phase.outcome, phase.shortfall) = (PhaseOutcome::Failed, Some(shortfall));
            attempt.failure = Some(Failure {
                phase: phase.clone(),
                output: attempt.latest_output.clone(),
            });
        }
        Halt::Done
    }

    pub(crate) fn is_traced(&self) -> bool {
        self.provisioner.sandbox().is_ok_and(Sandbox::can_trace)
    }

    pub(crate) fn latest_output(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.attempt.log[self.attempt.latest_output.clone()])
    }

    /// What the phase that failed printed.
    pub(crate) fn failed_output(&self) -> Option<Cow<'_, str>> {
        Some(String::from_utf8_lossy(
            &self.attempt.log[self.attempt.failure.as_ref()?.output.clone()],
        ))
    }

    /// Forgets the last phase, which is to run again once what stood in its way is mended. Its output stays in the log.
    pub(crate) fn start_over(&mut self, why: &str) {
        self.attempt.failure = None;
        self.attempt.phases.pop();
        self.attempt.remark(why);
    }

    fn stop_if_asked(&self, name: &PhaseName) -> Flow {
        if self.request.ends_with(name) {
            Err(Halt::Done)
        } else {
            Ok(())
        }
    }

    fn execute(&mut self, name: &PhaseName, mut job: Job) -> Flow {
        let Provisioner { reporter, .. } = self.provisioner;
        job.limits = self.request.limits;
        job.scratch = self.workspace.scratch();
        let command = job.command.clone();
        job.masked.extend_from_slice(&self.masked);
        if !job.network {
            job.add_secrets(&self.request.secret_env);
            self.workspace.note_job(&job)?;
        }
        let cache = self.cache.filter(|_| name.kind() == PhaseKind::Build);
        if let Some(cache) = cache {
            cache.wrap(&mut job);
        }
        let slot = self
            .scheduling
            .filter(|_| !job.network)
            .map(|scheduling| scheduling.acquire(reporter))
            .transpose()?;
        reporter.send(Event::PhaseStarted {
            round: self.round,
            name,
        });
        self.announce(name, &command);
        // What a fetch prints may hold a login, and is shown only once that is masked.
        let mut live = self.live.as_deref_mut().filter(|_| !job.network);
        let listener = |bytes: &[u8]| live.iter_mut().for_each(|live| live.push(bytes));
        // What a configure script or a requirement compiles is not the project's code.
        let is_of_the_project =
            !job.network && self.detours.is_empty() && name.kind() != PhaseKind::Configure;
        let may_use_a_library = is_of_the_project && name.kind() != PhaseKind::Install;
        let (sandbox, activity) = (self.provisioner.sandbox()?, &mut *self.activity);
        activity.ran_its_own_program = false;
        let traces_paths = self.traces_paths && !job.network && sandbox.can_trace();
        let mut observer = |action| match action {
            TraceEvent::Ran(exec) if is_of_the_project => activity.observe(&exec),
            TraceEvent::Ran(_) => {}
            // Meson examines every library in the linker's directories, and links one that it wants.
            TraceEvent::AskedFor { path, opens: false }
                if self.system == BuildSystem::Meson && path.ends_with(".so") => {}
            TraceEvent::AskedFor { path, opens } => {
                if opens && may_use_a_library && self.library_files.holds(&path) {
                    activity.used.insert(Used::Library);
                }
                activity.files.observe(path)
            }
        };
        let run = |job: &Job| match (traces_paths, is_of_the_project) {
            (true, _) => sandbox.run_traced(job, reporter, listener, Depth::Paths, &mut observer),
            (_, true) => {
                sandbox.run_traced(job, reporter, listener, Depth::Programs, &mut observer)
            }
            _ => sandbox.run_heard(job, reporter, listener),
        };
        // Tests start servers and expect failures of their own, which a proxy would disturb.
        let (mut finished, refusals) = match name.kind() {
            PhaseKind::Test | PhaseKind::Verify => (run(&job)?, Vec::new()),
            _ if job.network => (run(&job)?, Vec::new()),
            _ => self
                .downloads
                .during(&mut job, &self.workspace.scratch(), run)?,
        };
        activity.files.latest = None;
        if traces_paths {
            activity.files.end_phase(&job.mounts);
        }
        if finished.ending == Ending::Stopped(Overrun::of_the_machine(Limit::Disk)) {
            // The store and other builds need the room now.
            self.workspace.clear()?;
        }
        drop(slot);
        if job.network {
            finished.log = mask_secrets(&finished.text()).into_bytes();
            self.show(&finished.log);
        }
        let cache_use = cache.and_then(|_| CompileCache::last_use(self.workspace));
        let flow = self.conclude(name, command, job.network, &finished);
        self.note_cache_use(cache_use);
        for refusal in refusals {
            let text = refusal.to_string();
            let line = self.attempt.remark(&text);
            self.attempt.refused.push(Refused {
                refusal: Some(refusal),
                submodule: None,
                line,
                text,
            });
        }
        flow
    }

    /// Says what the latest phase got from a cache.
    pub(crate) fn note_cache_use(&mut self, cache_use: Option<CacheUse>) {
        if let Some(phase) = self.attempt.phases.last_mut() {
            phase.cache = cache_use;
        }
    }

    /// Adds a phase that ran out of sight.
    pub(crate) fn record(
        &mut self,
        name: &PhaseName,
        command: Vec<String>,
        network: bool,
        finished: &Finished,
    ) -> Flow {
        self.announce(name, &command);
        self.show(&finished.log);
        self.conclude(name, command, network, finished)
    }

    fn announce(&mut self, name: &PhaseName, command: &[String]) {
        let shown = shlex::try_join(command.iter().map(String::as_str))
            .unwrap_or_default()
            .replace('\n', " ");
        let line = format!("{} {name}: {shown}\n", round_heading(self.round));
        self.attempt.log.extend(line.as_bytes());
        self.show(line.as_bytes());
    }

    fn show(&mut self, bytes: &[u8]) {
        self.live.iter_mut().for_each(|live| live.push(bytes));
    }

    fn conclude(
        &mut self,
        name: &PhaseName,
        command: Vec<String>,
        network: bool,
        finished: &Finished,
    ) -> Flow {
        let log = &mut self.attempt.log;
        let first_line = log.iter().filter(|&&byte| byte == b'\n').count() as u64 + 1;
        let start = log.len();
        log.extend(&finished.log);
        if !log.ends_with(b"\n") {
            log.push(b'\n');
        }
        let output = start..log.len();
        self.attempt.latest_output = output.clone();
        let (exit_code, limit) = match finished.ending {
            Ending::Exited(code) => (Some(code), None),
            Ending::Stopped(overrun) => {
                log.extend(
                    format!("{REMARK}{}\n", self.request.limits.why_stopped(overrun)).as_bytes(),
                );
                (None, Some(overrun.limit))
            }
        };
        let phase = Phase {
            name: name.clone(),
            outcome: if finished.passed() {
                PhaseOutcome::Passed
            } else {
                PhaseOutcome::Failed
            },
            seconds: finished.seconds,
            command,
            cpu_seconds: finished.cpu_seconds,
            peak_memory: finished.peak_memory,
            network,
            first_line,
            exit_code,
            limit,
            shortfall: None,
            cache: None,
            refused_calls: finished.refused_calls.clone(),
        };
        self.attempt.phases.push(phase.clone());
        if finished.passed() {
            return Ok(());
        }
        self.attempt.failure = Some(Failure { phase, output });
        Err(Halt::Done)
    }
}

//! Runs one phase's command in the sandbox, and adds it to the round's log.

use buildmend_model::transcript::round_heading;
use buildmend_model::{
    BuildSystem, CacheUse, Event, Limit, Overrun, PhaseKind, PhaseName, Used, mask_secrets,
};
use buildmend_provision::Provisioner;
use buildmend_sandbox::{Depth, Ending, Finished, Job, TraceEvent};

use super::{Flow, Halt, Runner};
use crate::attempt::Refused;
use crate::compile_cache::CompileCache;
use crate::no_root;

impl Runner<'_> {
    pub(super) fn execute(&mut self, name: &PhaseName, mut job: Job) -> Flow {
        let Provisioner { reporter, .. } = self.provisioner;
        job.limits = self.request.limits;
        job.scratch = self.workspace.scratch();
        let command = job.command.clone();
        job.masked.extend_from_slice(&self.masked);
        if !self.system.has_a_registry() {
            no_root::stand_in(name, &mut job, self.workspace)?;
        }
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
        if name.kind() == PhaseKind::Build && self.has_traced_enough()? {
            self.traces_paths = false;
            self.activity.files.has_gaps = true;
        }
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
            TraceEvent::Ran(exec) if is_of_the_project => {
                let before = activity.sources.len();
                activity.observe(&exec);
                if activity.sources.len() > before {
                    reporter.send(Event::Compiling(activity.sources.len()));
                }
            }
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

    fn has_traced_enough(&self) -> Flow<bool> {
        match (self.has_seen_enough, self.activity.files.used()) {
            (Some(is_enough), Some(used)) => {
                Ok(is_enough(self.build_env, self.resolved_env, used)?)
            }
            _ => Ok(false),
        }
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
        self.attempt
            .add_phase(name, command, network, finished, &self.request.limits);
        if finished.passed() {
            return Ok(());
        }
        Err(Halt::Done)
    }
}

//! Runs the phases of one round, and keeps their log.

mod execution;

use std::borrow::Cow;

use buildmend_downloads::Downloads;
use buildmend_model::{
    BuildSystem, Error, Fix, Origin, PhaseKind, PhaseName, Request, ResolvedEnv, Shortfall, Stage,
    Step, mask_secrets,
};
use buildmend_provision::{BuildEnv, Environment, Provisioner};
use buildmend_sandbox::{Finished, Job, Sandbox};
use camino::Utf8PathBuf;

use crate::activity::Activity;
use crate::attempt::Attempt;
use crate::compile_cache::CompileCache;
use crate::file_trace::SeenEnough;
use crate::gpu_code::GpuCode;
use crate::live_log::LiveLog;
use crate::lockfiles::Lockfiles;
use crate::scheduling::Scheduling;
use crate::side_libraries::{BuiltLibrary, LibraryFiles};
use crate::test_counts;
use crate::workspace::Workspace;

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
    pub(crate) has_seen_enough: Option<&'r SeenEnough>,
    /// May still fail a phase that has passed.
    pub(crate) after_a_phase: fn(&mut Runner<'_>, &PhaseName) -> Flow,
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
        (self.after_a_phase)(self, name)?;
        self.stop_if_asked(name)
    }

    /// Empties the workspace if that is still to do, and says whether it was.
    pub(crate) fn refresh(&mut self) -> Flow<bool> {
        let is_stale = std::mem::take(&mut self.stale);
        if is_stale {
            self.workspace.start_afresh(self.provisioner)?;
            *self.activity = Activity::of(self.request);
            self.downloads.forget_what_was_served();
            self.apply_repairs_patch()?;
        }
        Ok(is_stale)
    }

    /// None of the project's code has seen the new copy yet.
    fn apply_repairs_patch(&mut self) -> Flow {
        let Some(patch) = self.fixes.iter().find_map(Fix::as_patch) else {
            return Ok(());
        };
        let finished = match buildmend_patch::apply(&patch.text, &self.workspace.path("src")) {
            Ok(files) => {
                let lines: String = files
                    .iter()
                    .map(|file| format!("patching file {file}\n"))
                    .collect();
                Finished::at_once(0, &lines)
            }
            Err(why) => {
                Finished::at_once(1, &format!("error: repair's patch does not apply: {why}\n"))
            }
        };
        self.record(&Stage::Patch.into(), Vec::new(), false, &finished)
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
        self.attempt.fall_short(shortfall, why);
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
}

//! One round: its environment, its phases, and what they leave to be said.

use buildmend_facts::is_an_offline_switch;
use buildmend_model::text::one_line;
use buildmend_model::transcript::in_source;
use buildmend_model::{BuildSystem, Fix, ResolvedEnv, Result, Shortfall, Stage, Used};
use buildmend_provision::Environment;
use buildmend_source::EmptySubmodule;
use camino::Utf8PathBuf;

use super::{Builder, Start};
use crate::attempt::{Attempt, Refused};
use crate::live_log::LiveLog;
use crate::made::Made;
use crate::runner::{Halt, Runner};
use crate::side_libraries::{self, LibraryFiles};
use crate::{features, no_root, systems, wrappers};

impl Builder<'_> {
    /// Runs the phases once, in the environment that `resolved_env` and `fixes` make.
    pub fn attempt(
        &mut self,
        round: usize,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
        start: Start,
    ) -> Result<Attempt> {
        let (jobs, plan, request) = (self.jobs(fixes), self.plan(fixes), self.request_with(fixes));
        let environment = self.environment(
            resolved_env,
            fixes,
            &self.sources_to_check(resolved_env, fixes)?,
        )?;
        let may_keep = match start {
            Start::Afresh => false,
            Start::EnvironmentChanged => self.system.notices_a_changed_environment(),
            Start::Resume => true,
        };
        let has_the_same_patch = self.latest.as_ref().is_some_and(|(_, before)| {
            before.iter().find_map(Fix::as_patch) == fixes.iter().find_map(Fix::as_patch)
        });
        let is_kept = may_keep && has_the_same_patch && self.workspace.path("src").is_dir();
        self.latest = Some((resolved_env.clone(), fixes.into()));
        self.activity.commands.start_a_round();
        self.live.as_mut().map_or(Ok(()), LiveLog::clear)?;
        let mut runner = Runner {
            provisioner: self.provisioner,
            request: &request,
            system: self.project.system,
            gpu_code: &self.gpu_code,
            libraries: &self.libraries,
            library_files: LibraryFiles::of(
                &self.request,
                &self.libraries,
                &self.build_env,
                resolved_env,
            )?,
            downloads: &self.downloads,
            activity: &mut self.activity,
            build_env: &self.build_env,
            resolved_env,
            workspace: &self.workspace,
            lockfiles: &mut self.lockfiles,
            // It cannot see the flags that a wrapper adds.
            cache: self
                .cache
                .as_ref()
                .filter(|_| !fixes.iter().any(Fix::adds_flags)),
            scheduling: self.scheduling,
            shares: self.shares,
            live: self.live.as_mut(),
            fixes: [self.build_env.given(), fixes].concat(),
            environment,
            folder: in_source(&self.source.subdirectory),
            jobs,
            install: self.install,
            stale: !is_kept,
            detours: Vec::new(),
            masked: Vec::new(),
            traces_paths: self.traces_paths || self.request.has_a_sides_library(),
            has_seen_enough: self
                .has_seen_enough
                .as_deref()
                .filter(|_| !self.request.has_a_sides_library()),
            after_a_phase: features::check_after,
            round,
            attempt: Attempt {
                plan,
                ..Attempt::default()
            },
        };
        let mut run = || {
            if let Some((command, finished)) = &self.patching {
                runner.record(&Stage::Patch.into(), command.clone(), false, finished)?;
            }
            if request.ends_with(&Stage::Patch.into()) {
                return Ok(());
            }
            self.system.run(&mut runner)?;
            // Cargo's other modes have no phase `build`.
            if runner.attempt.features_off.is_none() {
                features::check_built(&mut runner)?;
            }
            Ok(())
        };
        if let Err(Halt::Error(error)) = run() {
            return Err(error);
        }
        let (is_traced, mut attempt) = (runner.is_traced(), runner.attempt);
        if self.workspace.is_in_place() {
            return Ok(attempt);
        }
        self.activity.files.has_gaps |= !self.traces_paths && !fixes.is_empty();
        attempt.paths.clone_from(&self.activity.files.latest);
        attempt.downloads = self.downloads.served();
        if attempt.failure.is_some() {
            attempt.include_folders = self
                .failed_commands()
                .iter()
                .flat_map(|command| command.include_folders())
                .collect();
        }
        if attempt.failure.is_none() && self.has_built_only_what_is_vendored() {
            let why = "this plan builds the code that the project has vendored, and not its own";
            attempt.fall_short(Shortfall::NothingBuilt, why);
        }
        self.note_empty_submodules(&mut attempt);
        self.describe_the_work(&mut attempt, is_traced);
        self.note_what_was_passed_over(&mut attempt);
        self.note_what_was_made(&mut attempt);
        note_an_offline_switch(fixes, &mut attempt);
        Ok(attempt)
    }

    /// `checked` are the sources that must also compile without the flags of `fixes`.
    pub(super) fn environment(
        &self,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
        checked: &[Utf8PathBuf],
    ) -> Result<Environment> {
        let mut environment = self.build_env.environment(resolved_env, fixes)?;
        if !self.workspace.is_in_place() {
            environment.set_default("SOURCE_DATE_EPOCH", self.project.epoch.to_string());
            for name in Fix::JOB_VARIABLES {
                environment.set_default(name, self.jobs(fixes).to_string());
            }
        }
        for (name, value) in Fix::variables(&self.request.cuda_variables()) {
            environment.set_default(&name, value);
        }
        side_libraries::show(
            &self.libraries,
            &resolved_env.platform.multiarch(),
            &mut environment,
        );
        let chosen = self.build_env.chosen_compilers.as_ref();
        wrappers::install(
            &mut environment,
            chosen,
            &self.request,
            fixes,
            checked,
            &self.workspace,
        )?;
        environment.mounts.extend(self.workspace.mounts());
        if let Some(repository) = &self.source.repository {
            environment
                .mounts
                .extend(repository.mounts(&self.workspace.path("git")));
        }
        if let Some(cache) = &self.cache {
            cache.announce(&mut environment);
        }
        Ok(environment)
    }

    fn note_empty_submodules(&self, attempt: &mut Attempt) {
        for EmptySubmodule { path, refusal } in self.empty_submodules.clone() {
            let why = match &refusal {
                Some(refusal) => refusal.to_string(),
                None => "nothing in the source says where to get its very commit".into(),
            };
            let text = one_line(&format!("the submodule {path} is empty: {why}"), 700);
            let line = attempt.remark(&text);
            attempt.refused.push(Refused {
                refusal,
                submodule: Some(path),
                line,
                text,
            });
        }
    }

    fn note_what_was_passed_over(&mut self, attempt: &mut Attempt) {
        let (commands, left_out) = (
            no_root::passed_over(&self.workspace),
            &mut attempt.work.left_out,
        );
        if !commands.is_empty() {
            left_out.extend(
                commands
                    .iter()
                    .map(|command| format!("`{command}`, which needs root")),
            );
            // An export then has the same stand-ins.
            self.lockfiles
                .settle(no_root::PASSED_OVER, "", false, String::new());
        }
        if self.workspace.has_a_changed_git_directory() {
            left_out.push("what it wrote to .git, which went to a copy".into());
        }
    }

    fn note_what_was_made(&self, attempt: &mut Attempt) {
        let has_passed = attempt.failure.is_none();
        // Their folders also hold their dependencies' files.
        if self.project.system.has_a_registry() {
            attempt.work.made = self.system.names_of_products(&self.workspace);
            return;
        }
        let made = Made::in_workspace(&self.workspace);
        attempt.work.made = made.names(has_passed);
        if let Some(target) = self.request.target
            && has_passed
            && made.is_all_for_others_than(target)
        {
            let why = format!(
                "nothing was built for {target}: its build files name a compiler of their own"
            );
            attempt.fall_short(Shortfall::NothingBuilt, &why);
        }
    }

    fn describe_the_work(&self, attempt: &mut Attempt, is_traced: bool) {
        let work = &mut attempt.work;
        if attempt.failure.is_none() {
            work.left_out
                .extend(attempt.refused.iter().map(|refused| refused.text.clone()));
        }
        work.compiled = is_traced.then_some(self.activity.sources.len() as u64);
        work.used.extend(&self.activity.used);
        if self.project.system == BuildSystem::Python {
            work.used.insert(Used::Python);
        }
        if self.project.system != BuildSystem::Python && systems::has_bindings(&self.folder()) {
            work.left_out
                .push("its Python bindings, which `--system python` builds".into());
        }
        let (top, directory) = self.top_and_directory();
        for other in systems::builds_beside(&top, directory) {
            work.left_out
                .push(format!("the build in {other}, which --subdirectory picks"));
        }
        if let Some(channel) = &self.unused_channel {
            work.left_out.push(format!(
                "the Rust of its toolchain file, which `--toolchain rustup:{channel}` uses"
            ));
        }
        match self.source.ignored_code.as_slice() {
            [] => {}
            [only] => work.left_out.push(format!("code that git ignores: {only}")),
            [first, others @ ..] => work.left_out.push(format!(
                "code that git ignores: {first} and {} more",
                others.len()
            )),
        }
    }
}

/// What it would have downloaded may have been meant for its products.
fn note_an_offline_switch(fixes: &[Fix], attempt: &mut Attempt) {
    for name in Fix::variables(fixes).keys() {
        if is_an_offline_switch(name) {
            let text = format!("what it downloads unless {name} is set");
            attempt.work.left_out.push(text);
        }
    }
}

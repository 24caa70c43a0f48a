//! Runs a failed compile or link again by itself, and asks the build's own compiler and libraries about a name.

use buildmend_host::files;
use buildmend_model::{Fix, ResolvedEnv, Result};
use buildmend_provision::layout;
use buildmend_sandbox::{Finished, Job};
use camino::Utf8Path;

use super::Builder;
use crate::commands::without_outputs;
use crate::lookups::{self, headers, symbols};
use crate::project_files;
use crate::wrappers::ORIGINALS;

impl Builder<'_> {
    /// Runs the command of the latest round that failed to make `output`, with other fixes.
    /// Gives whether it passes now, and what it prints. None if there is no such command, or it cannot be run.
    pub fn probe(
        &self,
        output: &Utf8Path,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
    ) -> Result<Option<(bool, String)>> {
        self.probe_with(output, &[], resolved_env, fixes)
    }

    /// The same, with more `options` for the compiler.
    pub(super) fn probe_with(
        &self,
        output: &Utf8Path,
        options: &[&str],
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
    ) -> Result<Option<(bool, String)>> {
        let failed = self.failed_commands();
        let Some(command) = failed.iter().rfind(|command| command.output == output) else {
            return Ok(None);
        };
        // A wheel's backend may have removed its build directory.
        if !self.workspace.has(&command.exec.folder) {
            return Ok(None);
        }
        let mut words = without_outputs(&command.exec);
        words.extend(options.iter().map(ToString::to_string));
        if command.links || command.sources.len() == 1 {
            words.extend(["-o", "/tmp/probe.out"].map(String::from));
        }
        self.with_a_job(resolved_env, fixes, |job| {
            let finished = self.run_aside(Job {
                command: words,
                folder: command.exec.folder.clone(),
                ..job
            })?;
            Ok(Some((finished.passed(), finished.text())))
        })
    }

    /// The standard header that declares `name`. `hint` is one that the compiler has named.
    pub fn header_declaring(
        &self,
        name: &str,
        hint: Option<&str>,
        is_cxx: bool,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
    ) -> Result<Option<String>> {
        self.look_up(resolved_env, fixes, |shell| {
            headers::declaring(name, hint, is_cxx, shell)
        })
    }

    /// The installed libraries that export `symbol`, as `-l` takes them. None if the project defines it: a library's
    /// would be another thing of the same name.
    pub fn libraries_exporting(
        &self,
        symbol: &str,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
    ) -> Result<Vec<String>> {
        let libraries = self.look_up(resolved_env, fixes, |shell| {
            symbols::exporting(symbol, shell)
        })?;
        if libraries.is_empty() {
            return Ok(libraries);
        }
        let root = self.workspace.source();
        let mut sources = project_files::list(&root);
        sources.retain(|file| project_files::is_a_source(file));
        let mut texts = sources
            .iter()
            .filter_map(|file| files::read_contained(&root, file));
        if texts.any(|text| symbols::is_defined_in(&text, symbol)) {
            return Ok(Vec::new());
        }
        Ok(libraries)
    }

    pub(super) fn look_up<T>(
        &self,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
        question: impl FnOnce(&lookups::Shell<'_>) -> Result<T>,
    ) -> Result<T> {
        // A header that repair already forces on every compile would seem to be in each of the others.
        let mut fixes = fixes.to_vec();
        fixes.retain(|fix| !fix.adds_flags());
        self.with_a_job(resolved_env, &fixes, |job| {
            let run = |command: Vec<String>| {
                self.run_aside(Job {
                    command,
                    folder: "/tmp".into(),
                    ..job.clone()
                })
            };
            question(&lookups::Shell {
                mounts: &job.mounts,
                run: &run,
            })
        })
    }

    /// Gives `work` a job that sees the latest round's files, and other fixes than that had.
    pub(super) fn with_a_job<T>(
        &self,
        resolved_env: &ResolvedEnv,
        fixes: &[Fix],
        work: impl FnOnce(Job) -> Result<T>,
    ) -> Result<T> {
        let mut job = self.environment(resolved_env, fixes, &[])?.job([""; 0]);
        // A build system may have shown its phases more, such as Cargo's crates.
        for mount in self
            .workspace
            .last_job()
            .into_iter()
            .flat_map(|last| last.mounts)
        {
            let at = mount.at();
            let is_of_a_fix = at.starts_with(ORIGINALS) || at.starts_with(layout::PREFIX);
            let is_ours = at.starts_with("/build") || at.starts_with("/buildmend");
            if is_ours && !is_of_a_fix && job.mounts.iter().all(|known| known.at() != at) {
                job.mounts.push(mount);
            }
        }
        job.limits = self.request.limits;
        job.scratch = self.workspace.scratch();
        job.add_secrets(&self.request.secret_env);
        let result = work(job);
        // `buildmend shell` is to find the compilers' wrappers as the round had them.
        if let Some((resolved_env, fixes)) = &self.latest
            && (fixes.iter().any(Fix::adds_flags)
                || self.build_env.chosen_compilers.is_some()
                || !self.request.side_flags.is_empty())
        {
            self.environment(
                resolved_env,
                fixes,
                &self.sources_to_check(resolved_env, fixes)?,
            )?;
        }
        result
    }

    pub(super) fn run_aside(&self, job: Job) -> Result<Finished> {
        let reporter = self.provisioner.reporter.muted();
        let _slot = self
            .scheduling
            .map(|scheduling| scheduling.acquire(&reporter))
            .transpose()?;
        self.provisioner.sandbox()?.run(&job, &reporter)
    }
}

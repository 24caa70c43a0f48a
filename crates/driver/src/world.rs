//! Answers repair's questions from one build's base, archive, store and latest round.

use std::time::Instant;

use buildmend_build::Builder;
use buildmend_facts::{Command, Edit, Output, Reading, Symptom};
use buildmend_model::{
    BuildStore, Category, Cause, Error, Fix, Origin, Patch, PhaseName, ResolvedEnv, Result, Stage,
};
use buildmend_provision::{InstalledPackage, Owner, SystemFile};
use buildmend_repair::{Probed, Quote, World};

use crate::diagnosis;
use crate::run::Run;

pub(crate) struct BuildWorld<'a> {
    builder: &'a Builder<'a>,
    build_store: &'a dyn BuildStore,
    /// The phase that the latest round failed in.
    failed: PhaseName,
}

impl<'a> BuildWorld<'a> {
    pub(crate) fn of(run: &'a Run<'_>) -> Self {
        let failed = run
            .record
            .rounds
            .last()
            .and_then(|round| round.failed_phase());
        Self {
            builder: &run.builder,
            build_store: run.build_store,
            failed: failed.map_or(Stage::Build.into(), |phase| phase.name.clone()),
        }
    }

    /// `answer` is given the packages of `fixes`. Where those cannot be had, there is none to give.
    fn with<T: Default>(
        &self,
        fixes: &[Fix],
        answer: impl FnOnce(&ResolvedEnv) -> Result<T>,
    ) -> Result<T> {
        match self.builder.build_env.resolve(fixes)? {
            Ok(resolved_env) => answer(&resolved_env),
            Err(_) => Ok(T::default()),
        }
    }
}

impl World for BuildWorld<'_> {
    fn owners(&self, _: &[Fix], file: &SystemFile) -> Result<Vec<Owner>> {
        match self.builder.build_env.contents()? {
            Some(contents) => Ok(contents.owners(file)?),
            None => Ok(Vec::new()),
        }
    }

    fn holders(&self, _: &[Fix], path: &str) -> Result<Vec<String>> {
        Ok(self.builder.build_env.holders(path)?.into_iter().collect())
    }

    fn in_the_archive(&self, _: &[Fix], names: &[String]) -> Result<Vec<String>> {
        self.builder.build_env.in_the_archive(names)
    }

    fn size_of(&self, _: &[Fix], package: &str) -> Result<Option<u64>> {
        let packages = self
            .builder
            .build_env
            .resolve_alone(Origin::Debian, package)?;
        Ok(packages
            .ok()
            .map(|packages| packages.iter().map(|package| package.size).sum()))
    }

    fn base_has(&self, _: &[Fix], path: &str) -> Result<bool> {
        Ok(self.builder.build_env.base_has(path))
    }

    fn has(&self, fixes: &[Fix], file: &SystemFile) -> Result<bool> {
        let build_env = &self.builder.build_env;
        if fixes.is_empty() {
            return Ok(build_env.may_have(file));
        }
        self.with(fixes, |resolved_env| {
            Ok(build_env
                .environment(resolved_env, fixes)?
                .may_have(file, resolved_env.platform))
        })
    }

    fn quote(&self, fixes: &[Fix], added: &[Fix], removed: &[Fix]) -> Result<Quote> {
        let build_env = &self.builder.build_env;
        let kept = fixes.iter().filter(|fix| !removed.contains(fix));
        let after = match build_env.resolve(&Fix::merged(kept.chain(added)))? {
            Ok(resolved_env) => resolved_env,
            Err(why) => {
                let refusal = Some(why.lines().take(3).collect::<Vec<_>>().join(" "));
                return Ok(Quote {
                    refusal,
                    ..Quote::default()
                });
            }
        };
        let before = build_env.resolve(fixes)?;
        let new = after
            .additions()
            .filter(|package| !before.as_ref().is_ok_and(|before| before.has(package)));
        Ok(Quote {
            refusal: None,
            added: new.map(|package| package.size.max(1)).sum(),
            download: build_env.download_size(&after),
        })
    }

    fn host_compiler_for(&self, fixes: &[Fix], offer: &[Fix]) -> Result<Vec<Fix>> {
        let mut with_it = self
            .builder
            .build_env
            .with_a_host_compiler(offer.into(), fixes)?;
        Ok(with_it.split_off(offer.len()))
    }

    fn options_for_an_installed_copy(&self, _: &[Fix], library: &str) -> Result<Vec<String>> {
        Ok(self.builder.options_for_an_installed_copy(library))
    }

    fn recall(&self, _: &[Fix], key: &str) -> Result<Vec<Fix>> {
        self.build_store.recall(key)
    }

    fn newer_than(&self, fixes: &[Fix], tool: &str, read: &[Reading]) -> Result<Option<String>> {
        match self.builder.build_env.resolve(fixes)? {
            Ok(resolved_env) => self.builder.newer_than(tool, read, &resolved_env, fixes),
            Err(why) => Ok(Some(why)),
        }
    }

    fn header_declaring(
        &self,
        fixes: &[Fix],
        name: &str,
        hint: Option<&str>,
        is_cxx: bool,
    ) -> Result<Option<String>> {
        self.with(fixes, |resolved_env| {
            self.builder
                .header_declaring(name, hint, is_cxx, resolved_env, fixes)
        })
    }

    fn libraries_exporting(&self, fixes: &[Fix], symbol: &str) -> Result<Vec<String>> {
        self.with(fixes, |resolved_env| {
            self.builder
                .libraries_exporting(symbol, resolved_env, fixes)
        })
    }

    fn package_with(&self, fixes: &[Fix], header: &str) -> Result<Option<InstalledPackage>> {
        self.with(fixes, |resolved_env| {
            self.builder.build_env.package_with(resolved_env, header)
        })
    }

    fn header_behind(&self, fixes: &[Fix], name: &str) -> Result<Option<String>> {
        self.with(fixes, |resolved_env| {
            self.builder.header_behind(name, resolved_env, fixes)
        })
    }

    fn releases_of(&self, _: &[Fix], package: &str) -> Result<Vec<(String, String)>> {
        match self.builder.build_env.releases_of(package) {
            // It is only a guess that the build needs one.
            Err(Error::Network(_)) => Ok(Vec::new()),
            releases => releases,
        }
    }

    fn folders_with(&self, fixes: &[Fix], file: &SystemFile) -> Result<Vec<String>> {
        self.with(fixes, |resolved_env| {
            let folders = self
                .builder
                .build_env
                .folders_with(resolved_env, fixes, file)?;
            Ok(folders.into_iter().map(Into::into).collect())
        })
    }

    fn patch(&self, fixes: &[Fix], edits: &[Edit]) -> Result<Option<Patch>> {
        self.with(fixes, |resolved_env| {
            self.builder.patch(edits, resolved_env, fixes)
        })
    }

    fn probe(&self, fixes: &[Fix], commands: &[Command]) -> Result<Option<Probed>> {
        self.with(fixes, |resolved_env| {
            // Packages are installed before the clock starts.
            self.builder.build_env.environment(resolved_env, fixes)?;
            let (mut output, clock) = (Output::default(), Instant::now());
            for command in commands {
                let Some((has_passed, log)) =
                    self.builder.probe(&command.output, resolved_env, fixes)?
                else {
                    return Ok(None);
                };
                if has_passed {
                    continue;
                }
                let first_line = output.log.lines().count() as u64 + 1;
                let mut causes = diagnosis::of_an_output(log.as_bytes(), first_line)?;
                if causes.is_empty() {
                    causes.push(Cause::new(
                        Category::Other,
                        None,
                        first_line,
                        "it failed and printed nothing",
                    ));
                }
                for cause in causes {
                    output.symptoms.push(Symptom {
                        command: Some(command.clone()),
                        ..self.builder.symptom(cause, &self.failed)
                    });
                }
                output.log += &format!("{}\n", log.trim_end());
            }
            Ok(Some(Probed {
                output,
                seconds: clock.elapsed().as_secs_f64(),
            }))
        })
    }

    fn libraries_yet_to_link(&self, fixes: &[Fix]) -> Result<Vec<String>> {
        self.with(fixes, |resolved_env| {
            self.builder.libraries_yet_to_link(resolved_env, fixes)
        })
    }

    fn survey(&self, fixes: &[Fix]) -> Result<Vec<Output>> {
        let mut outputs = Vec::new();
        for stretch in self.with(fixes, |resolved_env| {
            self.builder.survey(resolved_env, fixes)
        })? {
            let causes = diagnosis::of_an_output(stretch.log.as_bytes(), 1)?;
            let symptom = |cause| self.builder.symptom(cause, &Stage::Configure.into());
            outputs.push(Output {
                symptoms: causes.into_iter().map(symptom).collect(),
                log: stretch.log,
                paths: Some(stretch.paths),
            });
        }
        Ok(outputs)
    }
}

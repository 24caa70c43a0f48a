//! `pip install`.

use buildmend_host::files;
use buildmend_model::{Event, Result};

use super::imports::Checked;
use super::{Pip, Upgrade, unforeseen};
use crate::environment::Stage;
use crate::requirement::Requirement;
use crate::uv::{self, Call};
use crate::{Outcome, resolution};

impl Pip<'_> {
    pub fn install(mut self, upgrade: Upgrade) -> Result<Outcome> {
        if let Some(lock) = self.wanted.lock.take() {
            return self.install_pylock(lock, upgrade);
        }
        let environment = self.lock_the_environment()?;
        if self.holds_torch {
            let pin = self
                .torch()
                .and_then(|torch| Requirement::parse(&torch.pin()).ok());
            self.wanted.constraints.extend(pin);
        }
        let has_sources = self
            .wanted
            .requirements
            .iter()
            .any(|each| each.direct.is_some());
        let Some(environment) = environment else {
            if has_sources || !self.plan(upgrade)?.0.is_empty() {
                return Err(self.not_writable());
            }
            return Ok(self.outcome());
        };

        // Most lists need only ready wheels, and so one run of uv.
        if !has_sources && self.wanted.options.no_binary.is_empty() {
            let stage = environment.stage(&self.layout, &self.installed)?;
            let arguments = self.installing(upgrade, &self.wanted.options.formats());
            if self
                .run(|call| {
                    self.uv.pip(
                        &arguments,
                        Call {
                            prefix: Some(&stage.root),
                            ..call
                        },
                    )
                })?
                .is_ok()
            {
                let new = stage.finish()?;
                return self.move_in(&environment, &stage, &new, &[]);
            }
        }
        self.stage_the_named_torch(upgrade)?;
        self.build_direct_sources()?;
        loop {
            let (planned, locked) = self.plan(upgrade)?;
            self.keep_the_chosen_wheels(&locked);
            // One that failed may be what the others import.
            if !self.builds.failed.is_empty() {
                return Ok(self.outcome());
            }
            let stage = environment.stage(&self.layout, &self.installed)?;
            self.fill(&stage, upgrade, &planned)?;
            let new = stage.finish()?;
            if self.check(&stage, &new)? == Checked::Final {
                return self.move_in(&environment, &stage, &new, &[]);
            }
        }
    }

    /// What would be installed, as lines for uv and as a lock. Whatever of it has no wheel is built.
    fn plan(&mut self, upgrade: Upgrade) -> Result<(String, Vec<resolution::Locked>)> {
        let (formats, stage) = (
            self.formats(),
            self.scratch_stage("planned", &self.installed)?,
        );
        let options = [
            &formats[..],
            &["--dry-run".into(), "--no-build-isolation".into()],
        ]
        .concat();
        let dry_run = self.installing(upgrade, &options);
        self.settle(|pip| {
            pip.run(|call| {
                let planned = match pip.uv.pip(
                    &dry_run,
                    Call {
                        prefix: Some(&stage.root),
                        ..call
                    },
                )? {
                    Ok(output) => [uv::changes(&output, "+"), uv::changes(&output, "~")]
                        .concat()
                        .join("\n"),
                    Err(release) => return Ok(Err(release)),
                };
                let arguments = [&formats[..], &["--no-deps".into()]].concat();
                let locked = resolution::lock(
                    &pip.uv,
                    &arguments,
                    Call {
                        requirements: &planned,
                        constraints: "",
                        ..call
                    },
                )?;
                Ok(locked.map(|locked| (planned, locked)))
            })
        })
    }

    /// Has uv install what was planned, and each wheel that was built from its very file.
    fn fill(&self, stage: &Stage, upgrade: Upgrade, planned: &str) -> Result<()> {
        self.reporter().send(Event::Working("unpacking"));
        let (mut options, mut built) = (Vec::new(), String::new());
        for wheel in self
            .builds
            .wheels
            .iter()
            .filter(|wheel| wheel.order.release.is_some())
        {
            options.push(format!("--reinstall-package={}", wheel.name));
            built += &format!(
                "{} --hash=sha256:{}\n",
                wheel.requirement(""),
                files::sha256_of_file(&wheel.file)?
            );
        }
        let arguments = self.installing(upgrade, &options);
        let answer = self.run(|call| {
            let requirements = &format!("{}{built}", call.requirements);
            let constraints = &format!("{}{planned}", call.constraints);
            self.uv.pip(
                &arguments,
                Call {
                    requirements,
                    constraints,
                    prefix: Some(&stage.root),
                    ..call
                },
            )
        })?;
        answer.map(drop).map_err(unforeseen)
    }

    /// The arguments of `uv pip install`, up to the name of its file of requirements.
    fn installing(&self, upgrade: Upgrade, more: &[String]) -> Vec<String> {
        let mut arguments = [&["install".into()], more, &self.choosing()].concat();
        let named = || {
            self.wanted
                .requirements
                .iter()
                .filter_map(|each| each.name.as_deref())
        };
        // As in pip, one hash requires all.
        let has_hashes = self
            .wanted
            .requirements
            .iter()
            .any(|each| !each.hashes.is_empty() && !each.text.contains('@'));
        arguments.extend(
            (self.wanted.options.require_hashes || has_hashes).then(|| "--require-hashes".into()),
        );
        arguments.extend(
            named()
                .filter(|_| upgrade.to_the_newest)
                .map(|name| format!("--upgrade-package={name}")),
        );
        match (upgrade.reinstall, self.holds_torch) {
            (true, false) => arguments.push("--reinstall".into()),
            (true, true) => {
                arguments.extend(named().map(|name| format!("--reinstall-package={name}")))
            }
            (false, _) => {}
        }
        arguments.extend(
            self.direct
                .iter()
                .map(|wheel| format!("--reinstall-package={}", wheel.name)),
        );
        arguments.push("--requirements".into());
        arguments
    }
}

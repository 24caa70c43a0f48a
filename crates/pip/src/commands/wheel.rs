//! `pip wheel`.

use buildmend_handover::deliver_files;
use buildmend_host::files;
use buildmend_model::{Error, Event, Result};
use camino::{Utf8Path, Utf8PathBuf};
use url::Url;

use super::imports::Checked;
use super::{Pip, Upgrade, unforeseen};
use crate::environment::Stage;
use crate::uv::Call;
use crate::{Outcome, resolution};

impl Pip<'_> {
    /// Saves a wheel of each package in `folder`, whatever the environment has.
    pub fn wheel(mut self, folder: &Utf8Path) -> Result<Outcome> {
        if self.wanted.lock.is_some() {
            return Err(Error::input(
                "`pip wheel` does not take a pylock.toml",
                "give it a list of requirements, such as `uv export` writes",
            ));
        }
        self.read_the_environment();
        self.stage_the_named_torch(Upgrade::default())?;
        self.build_direct_sources()?;
        let mut arguments = [self.formats(), self.choosing()].concat();
        // It may be in no index, and the user has it.
        if self.holds_torch {
            fs_err::write(self.uv.scratch.join("excluded.txt"), "torch")?;
            arguments.push("--excludes=excluded.txt".into());
        }
        self.save_wheels(&arguments, folder)
    }

    fn save_wheels(mut self, arguments: &[String], folder: &Utf8Path) -> Result<Outcome> {
        let ((), locked) = self.settle(|pip| {
            let locked = pip.run(|call| resolution::lock(&pip.uv, arguments, call))?;
            Ok(locked.map(|locked| ((), locked)))
        })?;
        self.keep_the_chosen_wheels(&locked);
        if !self.builds.failed.is_empty() {
            return Ok(self.outcome());
        }
        let (built, provisioner) = (&self.builds.wheels, self.builds.settings.provisioner);
        let mut wheels: Vec<Utf8PathBuf> = built.iter().map(|wheel| wheel.file.clone()).collect();
        let ready = locked
            .iter()
            .filter(|each| built.iter().all(|own| own.name != each.name));
        for (package, file) in ready.filter_map(|package| Some((package, package.wheel()?))) {
            provisioner
                .reporter
                .send(Event::Working(&format!("downloading {}", package.name)));
            let file = file.obtain(&self.uv, &provisioner.reporter)?;
            let sha256 = files::sha256_of_file(&file)?;
            if !self
                .wanted
                .names(&package.name)
                .all(|each| each.allows(&sha256))
            {
                let message = format!(
                    "the wheel of {} has the hash {sha256}, which the requirements do not list",
                    package.name
                );
                return Err(Error::input(message, "if you trust it, add that hash"));
            }
            wheels.push(file);
        }
        if !built.is_empty() {
            let stage = self.stage_files(&wheels)?;
            if self.check(&stage, &stage.finish()?)? == Checked::Rebuilt {
                return self.save_wheels(arguments, folder);
            }
        }
        if !self.builds.failed.is_empty() {
            return Ok(self.outcome());
        }
        Ok(Outcome {
            wheels: deliver_files(&wheels, folder, &provisioner.home)?,
            ..self.outcome()
        })
    }

    fn stage_files(&self, wheels: &[Utf8PathBuf]) -> Result<Stage> {
        let stage = self.scratch_stage("checked", &[])?;
        let addresses = wheels
            .iter()
            .filter_map(|file| Url::from_file_path(file).ok());
        let requirements = &addresses
            .map(|address| format!("{address}\n"))
            .collect::<String>();
        let (arguments, prefix) = (
            ["install", "--no-deps", "--requirements"],
            Some(stage.root.as_path()),
        );
        let answer = self.run(|call| {
            self.uv.pip(
                &arguments,
                Call {
                    requirements,
                    constraints: "",
                    prefix,
                    ..call
                },
            )
        })?;
        answer.map_err(unforeseen)?;
        Ok(stage)
    }
}

//! Installs the packages of a lock, with no resolving: for `-r pylock.toml`, and for `uv sync`.

use std::collections::BTreeSet;

use buildmend_model::names::normalised_name;
use buildmend_model::{Error, Event, Result};
use camino::Utf8Path;

use super::imports::Checked;
use super::{Pip, Upgrade};
use crate::builds::{Additions, Order};
use crate::environment::Stage;
use crate::pylock::{Package, Pylock};
use crate::stand_in::StandIn;
use crate::{Outcome, uv};

/// What an environment lacks of a lock, and has beyond it.
pub(crate) struct LockedChange<'a> {
    pub(crate) lock: Pylock,
    /// The names of the packages to install.
    pub(crate) wanted: BTreeSet<String>,
    pub(crate) unwanted: Vec<String>,
    /// What the build of each package gets, by its name.
    pub(crate) additions: &'a dyn Fn(&str) -> Additions,
    /// For `uv pip install`.
    pub(crate) options: Vec<String>,
}

impl Pip<'_> {
    pub(super) fn install_pylock(mut self, mut lock: Pylock, upgrade: Upgrade) -> Result<Outcome> {
        self.read_the_environment();
        let no_binary = &self.wanted.options.no_binary;
        for package in &mut lock.packages {
            if no_binary
                .iter()
                .any(|name| name == ":all:" || normalised_name(name) == package.name)
            {
                package.drop_wheels();
            }
        }
        let stage = self.scratch_stage("planned", &self.installed)?;
        let only_binary = self.wanted.options.only_binary.iter();
        let mut options: Vec<String> = only_binary
            .map(|name| format!("--only-binary={name}"))
            .collect();
        options.extend(["--dry-run".into(), format!("--prefix={}", stage.root)]);
        if upgrade.reinstall {
            options.push("--reinstall".into());
        }
        let output = self
            .uv
            .install_lock(&lock.text(), &self.target.python, &options)?;
        let output = output.map_err(|output| uv::failure(&output))?;
        let changes = [uv::changes(&output, "+"), uv::changes(&output, "~")].concat();
        self.install_locked(LockedChange {
            lock,
            wanted: changes.iter().map(|change| uv::name_in(change)).collect(),
            unwanted: Vec::new(),
            additions: &|_| Additions::default(),
            options: Vec::new(),
        })
    }

    pub(crate) fn install_locked(mut self, change: LockedChange<'_>) -> Result<Outcome> {
        if change.wanted.is_empty() && change.unwanted.is_empty() {
            return Ok(self.outcome());
        }
        let environment = self
            .lock_the_environment()?
            .ok_or_else(|| self.not_writable())?;
        let mut ready = change.lock.clone();
        ready.take(|package| !package.is_for(&self.layout.markers));
        for package in &ready.packages {
            if let Some(version) = package.version() {
                self.builds
                    .lowest_versions
                    .insert(package.name.clone(), version);
            }
        }
        let mut sources = self.take_the_sources(&mut ready)?;
        sources.retain(|package| change.wanted.contains(&package.name));
        self.build_locked(&sources, &ready, &change)?;
        ready.take(|package| !change.wanted.contains(&package.name));
        loop {
            if !self.builds.failed.is_empty() {
                return Ok(self.outcome());
            }
            let stage = environment.stage(&self.layout, &[])?;
            self.reporter().send(Event::Working("unpacking"));
            self.unpack(&ready, &self.target.python, Some(&stage), &change.options)?;
            self.unpack_what_was_built(&stage)?;
            let new = stage.finish()?;
            if self.check(&stage, &new)? == Checked::Final {
                return self.move_in(&environment, &stage, &new, &change.unwanted);
            }
        }
    }

    /// Takes out the packages for which uv finds no wheel. It names one at a time.
    fn take_the_sources(&self, lock: &mut Pylock) -> Result<Vec<Package>> {
        let stage = self.scratch_stage("planned", &[])?;
        let options = [
            "--dry-run".into(),
            "--no-build".into(),
            format!("--prefix={}", stage.root),
        ];
        let mut sources = Vec::new();
        while let Err(output) = self
            .uv
            .install_lock(&lock.text(), &self.target.python, &options)?
        {
            let refusal = output.lines().find(|line| line.contains("`--no-build`"));
            let name = refusal
                .and_then(|line| line.split('`').nth(1))
                .map(uv::name_in);
            let taken = lock.take(|package| Some(&package.name) == name.as_ref());
            if taken.is_empty() {
                return Err(uv::failure(&output));
            }
            sources.extend(taken);
        }
        Ok(sources)
    }

    fn build_locked(
        &mut self,
        sources: &[Package],
        ready: &Pylock,
        change: &LockedChange<'_>,
    ) -> Result<()> {
        let mut orders = Vec::new();
        for package in sources {
            orders.push(self.order_for(package, change)?);
        }
        let is_new = |package: &Package| change.wanted.contains(&package.name);
        let has_a_new_torch = ready
            .packages
            .iter()
            .any(|each| each.name == "torch" && is_new(each));
        let sees_the_environment = |order: &Order| {
            order.additions.sees_the_environment || !self.builds.settings.is_isolated
        };
        let sees_new_packages =
            orders.iter().any(sees_the_environment) && ready.packages.iter().any(is_new);
        // The environment gets its packages only at the end, and a build needs them now.
        if !orders.is_empty() && (has_a_new_torch || sees_new_packages) {
            self.reporter().send(Event::Working(
                "getting the locked packages, to build against",
            ));
            let python = self.uv.scratch_venv(&self.target.python)?;
            self.unpack(ready, &python, None, &change.options)?;
            self.builds.settings.request.python = Some(python);
        }
        for (package, order) in sources.iter().zip(orders) {
            let Some(wheel) = self.builds.build(order)? else {
                continue;
            };
            let version = package.version().unwrap_or_else(|| wheel.version.clone());
            if wheel.name != package.name || !wheel.has_the_version(&version) {
                let message = format!("the lock has {} {version} in its place", package.name);
                self.builds.failed.push(wheel.failure(message));
            }
        }
        Ok(())
    }

    fn order_for(&self, package: &Package, change: &LockedChange<'_>) -> Result<Order> {
        let mut order = package.order(&self.uv.indexes)?.ok_or_else(|| {
            Error::input(
                format!(
                    "the lock has no wheel of {} for this Python, and no source",
                    package.name
                ),
                "use another Python, or lock again",
            )
        })?;
        order.additions = (change.additions)(&package.name);
        // Before the build, so that an edit during it still counts as new.
        if let Some(path) = order.direct_url.as_ref().and_then(|url| url.path()) {
            let version = package.version().unwrap_or_else(|| "0".into());
            let stand_in = StandIn::new(&self.uv, &self.target.python)?;
            order.uv_stamp = stand_in.stamp(&path, &package.name, &version)?;
            if order.uv_stamp.is_none() {
                let notice = format!(
                    "plain uv will take {} as out of date, and build it again",
                    package.name
                );
                self.reporter().send(Event::Notice(&notice));
            }
        }
        Ok(order)
    }

    /// Into `stage`, or else into the environment of `python`.
    fn unpack(
        &self,
        lock: &Pylock,
        python: &Utf8Path,
        stage: Option<&Stage>,
        options: &[String],
    ) -> Result<()> {
        if lock.packages.is_empty() {
            return Ok(());
        }
        let mut options = options.to_vec();
        options.extend(stage.map(|stage| format!("--prefix={}", stage.root)));
        let output = self.uv.install_lock(&lock.text(), python, &options)?;
        output.map(drop).map_err(|output| uv::failure(&output))
    }

    pub(super) fn unpack_what_was_built(&self, stage: &Stage) -> Result<()> {
        let options = ["--no-config", "--no-cache", "--link-mode=copy"].map(String::from);
        let lock = Pylock::of_wheels(&self.builds.wheels)?;
        self.unpack(&lock, &self.target.python, Some(stage), &options)
    }
}

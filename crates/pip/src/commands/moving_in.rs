//! Puts a stage that has been checked into the environment.

use buildmend_build::wheel;
use buildmend_handover::deliver_in_place;
use buildmend_model::{Error, Event, Result};

use super::Pip;
use crate::environment::{self, Change, Distribution, LockedEnvironment, Stage};
use crate::inspection::inspect;
use crate::{Outcome, editable};

impl Pip<'_> {
    /// `stage` holds `new`. The `unwanted` packages leave.
    pub(super) fn move_in(
        mut self,
        environment: &LockedEnvironment,
        stage: &Stage,
        new: &[Distribution],
        unwanted: &[String],
    ) -> Result<Outcome> {
        if !self.builds.failed.is_empty() || (new.is_empty() && unwanted.is_empty()) {
            return Ok(self.outcome());
        }
        let (mut deliveries, mut editable_modules) = (Vec::new(), Vec::new());
        for (number, wheel) in self.builds.wheels.iter_mut().enumerate() {
            let Some(package) = new.iter().find(|each| each.name == wheel.name) else {
                continue;
            };
            stage.note_origin(package, &wheel.order)?;
            let Some(folder) = wheel.order.editable_folder() else {
                continue;
            };
            editable_modules.extend(package.compiled_modules()?);
            let aside = self.uv.scratch.join("products").join(&wheel.name);
            let editable = editable::convert(stage, package, (&folder, wheel.started), &aside)?;
            wheel.warnings.extend(editable.warnings);
            wheel.editable = Some(folder.clone());
            if !editable.products.is_empty() {
                deliveries.push((number, folder, editable.products));
            }
        }
        // Another tool may have changed it while the wheels were built.
        let earlier = environment::installed(&self.layout);
        let change = Change::plan(&self.layout, &earlier, stage, new, unwanted)?;
        self.reporter().proceed()?;
        self.reporter().send(Event::Working("installing"));
        for (number, folder, products) in deliveries {
            for backup in
                deliver_in_place(&products, &folder, &self.builds.settings.provisioner.home)?
            {
                let warning = format!("a file that was in the way is now {backup}");
                self.builds.wheels[number].warnings.push(warning);
            }
        }
        environment.apply(&change, || {
            self.verify_built_wheels(&change)?;
            self.verify_editables(&editable_modules)
        })?;

        let mut staying = earlier.clone();
        staying.retain(|old| old.is_inherited || !unwanted.contains(&old.name));
        let conflicts = environment::conflicts(&self.layout, &staying, new);
        let hidden = self.hidden_among(new);
        let mut outcome = self.outcome();
        outcome.warnings.extend(hidden);
        outcome.installed = new.iter().map(Distribution::pin).collect();
        for old in earlier.iter().filter(|old| !old.is_inherited) {
            let is_replaced = new
                .iter()
                .any(|each| each.name == old.name && each.version != old.version);
            if is_replaced || unwanted.contains(&old.name) {
                outcome.removed.push(old.pin());
            }
        }
        outcome
            .warnings
            .extend(conflicts.iter().map(ToString::to_string));
        outcome.conflicts = conflicts;
        Ok(outcome)
    }

    /// They were checked as wheels. Now their compiled `modules` must also load from where they are.
    fn verify_editables(&self, modules: &[String]) -> Result<()> {
        if modules.is_empty() {
            return Ok(());
        }
        let editables = self
            .builds
            .wheels
            .iter()
            .filter(|wheel| wheel.editable.is_some());
        let names: Vec<String> = editables.map(|wheel| wheel.name.clone()).collect();
        let settings = &self.builds.settings;
        let (python, mounts) = (&self.target.python, &settings.request.mount);
        let inspection = inspect(settings.provisioner, &self.layout, python, mounts, &names)?;
        for broken in inspection.broken {
            let inside = format!("{}.", broken.module);
            if modules
                .iter()
                .any(|own| *own == broken.module || own.starts_with(&inside))
            {
                return Err(Error::input(
                    format!(
                        "{} imports as a wheel, and not from its folder: {}",
                        broken.module, broken.error
                    ),
                    "the environment is as it was; install it without -e",
                ));
            }
        }
        Ok(())
    }

    /// A warning for each that Python will not find first, as where `~/.local` has another copy.
    fn hidden_among(&self, new: &[Distribution]) -> Vec<String> {
        let (all, mut warnings) = (environment::installed(&self.layout), Vec::new());
        for package in new {
            let first = all.iter().find(|each| each.name == package.name);
            if let Some(other) = first.filter(|first| first.is_inherited) {
                warnings.push(format!(
                    "{} is hidden by {} in {}",
                    package.pin(),
                    other.pin(),
                    other.site()
                ));
            }
        }
        warnings
    }

    fn verify_built_wheels(&self, change: &Change) -> Result<()> {
        let site = &self.layout.purelib;
        for built in self
            .builds
            .wheels
            .iter()
            .filter(|wheel| wheel.editable.is_none())
        {
            let differing = wheel::files_that_differ(&built.file, site)?;
            if let Some(file) = differing.iter().find(|file| !change.shared.contains(*file)) {
                return Err(Error::machine(
                    format!(
                        "{file} would not be the one that was built for {} {}",
                        built.name, built.version
                    ),
                    "nothing was changed; save the wheel with `buildmend pip wheel`, and install that file",
                ));
            }
        }
        Ok(())
    }
}

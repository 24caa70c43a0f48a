//! Imports what was built before anything is installed, and builds again what does not fit its NumPy.

use buildmend_build::check_imports;
use buildmend_build::wheel::Staged;
use buildmend_model::{Event, Fix, Origin, PlanChange, Result, names};

use super::Pip;
use crate::environment::{Distribution, Stage};
use crate::{BuiltWheel, Misfit};

#[derive(PartialEq, Eq)]
pub(super) enum Checked {
    /// Each wheel imports, or is among the failures.
    Final,
    /// The stage holds a wheel that has since been replaced.
    Rebuilt,
}

impl Pip<'_> {
    /// Imports each wheel that was built from `stage`, which holds `new`. It has nothing of repair's, as for its user.
    pub(super) fn check(&mut self, stage: &Stage, new: &[Distribution]) -> Result<Checked> {
        if self.builds.wheels.is_empty() {
            return Ok(Checked::Final);
        }
        self.reporter()
            .send(Event::Working("importing what was built"));
        stage.link_neighbours(&self.layout)?;
        let settings = &self.builds.settings;
        let staged = Staged {
            python: self
                .layout
                .seen_sealed(&self.target.python, &settings.request.mount),
            prefix: &stage.root,
            site: &self.layout.staged_purelib,
            lacks_dependencies: self.no_deps,
        };
        let names = self.builds.wheels.iter().map(|wheel| wheel.name.as_str());
        let results = check_imports(settings.provisioner, &staged, names)?;
        let (mut for_another_numpy, mut notes) = (Vec::new(), Vec::new());
        for (wheel, result) in self.builds.wheels.iter().zip(results) {
            match result {
                Ok(warnings) => notes.push(warnings),
                Err(fault) if self.may_build_for_its_numpy(wheel, &fault) => {
                    for_another_numpy.push(wheel.clone())
                }
                Err(fault) => {
                    notes.push(Vec::new());
                    let message = format!("it builds, and does not import: {fault}");
                    self.builds.failed.push(wheel.failure(message));
                }
            }
        }
        if !for_another_numpy.is_empty() {
            // The others may have failed only because they import these.
            self.builds.failed.clear();
            for wheel in for_another_numpy {
                self.build_for_its_numpy(wheel, new)?;
            }
            let has_failed = !self.builds.failed.is_empty();
            return Ok(if has_failed {
                Checked::Final
            } else {
                Checked::Rebuilt
            });
        }
        for (wheel, warnings) in self.builds.wheels.iter_mut().zip(notes) {
            // A library that is opened later, as by ctypes, gets past the import.
            for library in &wheel.missing {
                if !self.layout.has_library(library, &stage.root) {
                    wheel
                        .warnings
                        .push(format!("it needs {library}, which this machine lacks"));
                }
            }
            wheel.warnings.extend(warnings);
        }
        Ok(Checked::Final)
    }

    fn may_build_for_its_numpy(&self, wheel: &BuiltWheel, fault: &str) -> bool {
        let was_tried = wheel
            .order
            .additions
            .fixes
            .contains(&Fix::plan(PlanChange::AnyNumpy));
        Misfit::of(fault) == Misfit::Numpy
            && !was_tried
            && self.builds.settings.options.repair.is_some()
    }

    fn build_for_its_numpy(&mut self, wheel: BuiltWheel, new: &[Distribution]) -> Result<()> {
        let numpy = new
            .iter()
            .chain(&self.installed)
            .find(|each| each.name == "numpy");
        let version = numpy.map(|numpy| numpy.version.clone()).unwrap_or_default();
        self.reporter().send(Event::Notice(&format!(
            "{} {} does not import beside NumPy {version}, so it is built for that",
            wheel.name, wheel.version
        )));
        let mut order = wheel.order;
        order.additions.fixes.push(Fix::plan(PlanChange::AnyNumpy));
        // A build against the newest serves all of NumPy 2, and leaves repair free to step back where it may.
        if numpy.is_some() && names::is_before(&version, "2") {
            order
                .additions
                .fixes
                .push(Fix::pin(Origin::Pypi, "numpy", &version));
        }
        self.builds.wheels.retain(|each| each.id != wheel.id);
        match self.builds.build(order)? {
            Some(wheel) => self.allow_hash_of(&wheel),
            None => Ok(()),
        }
    }
}

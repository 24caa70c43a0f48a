//! `pip repair`: builds again, or gives its libraries to, each package that does not load.

use buildmend_model::names::normalised_name;
use buildmend_model::{Error, Event, Fix, Origin, PlanChange, Result};

use super::Pip;
use crate::builds::Order;
use crate::environment::Distribution;
use crate::inspection::inspect;
use crate::provenance::UV_STAMP;
use crate::requirement::{DirectSource, Requirement};
use crate::uv::Release;
use crate::{Broken, Failed, Mend, Misfit, Outcome, Way};

/// A package that does not load.
struct Patient {
    package: Distribution,
    broken: Vec<Broken>,
    /// Where the user says that its source is.
    source: Option<DirectSource>,
}

impl Pip<'_> {
    /// Each of `named` is `NAME` or `NAME @ SOURCE`. With none, all packages are mended.
    pub fn repair(mut self, named: &[String], dry_run: bool) -> Result<Outcome> {
        let environment = self.lock_the_environment()?;
        let patients = self.find_patients(named)?;
        let mut mends: Vec<Mend> = patients.iter().map(Patient::mend).collect();
        self.builds
            .failed
            .extend(patients.iter().filter_map(Patient::hopeless));
        if dry_run || patients.is_empty() || !self.builds.failed.is_empty() {
            return Ok(Outcome {
                mends,
                dry_run,
                ..self.outcome()
            });
        }
        let environment = environment.ok_or_else(|| self.not_writable())?;
        for mend in &mends {
            self.reporter().send(Event::Notice(&format!("will {mend}")));
        }
        for (patient, mend) in patients.iter().zip(&mut mends) {
            if mend.way == Way::Rebuild || !self.supply_libraries(&patient.package)? {
                mend.way = Way::Rebuild;
                self.rebuild(patient)?;
            }
        }
        if !self.builds.failed.is_empty() {
            return Ok(Outcome {
                mends,
                ..self.outcome()
            });
        }
        let stage = environment.stage(&self.layout, &[])?;
        self.unpack_what_was_built(&stage)?;
        let new = stage.finish()?;
        for (patient, wheel) in patients.iter().zip(&self.builds.wheels) {
            if let Some(module) = patient.lost_module(&new)? {
                let message =
                    format!("the new build has no {module}, so it would only hide the fault");
                self.builds.failed.push(wheel.failure(message));
            }
        }
        if self.builds.failed.is_empty() {
            // Its NumPy is pinned already, so nothing is built again.
            self.check(&stage, &new)?;
        }
        let outcome = self.move_in(&environment, &stage, &new, &[])?;
        Ok(Outcome { mends, ..outcome })
    }

    fn find_patients(&self, named: &[String]) -> Result<Vec<Patient>> {
        let mut requirements = Vec::new();
        for text in named {
            let requirement = Requirement::parse(text).ok();
            let name = requirement.as_ref().and_then(|each| each.name.clone());
            let Some(name) =
                name.filter(|name| self.installed.iter().any(|each| each.name == *name))
            else {
                return Err(Error::input(
                    buildmend_model::mask_secrets(&format!(
                        "`{text}` names no package of this environment"
                    )),
                    "write an installed package's NAME, or 'NAME @ SOURCE' to say where its source is",
                ));
            };
            requirements.push((name, requirement.and_then(|each| each.direct)));
        }
        let only: Vec<String> = requirements.iter().map(|(name, _)| name.clone()).collect();
        let settings = &self.builds.settings;
        let (python, mounts) = (&self.target.python, &settings.request.mount);
        let mut broken = inspect(settings.provisioner, &self.layout, python, mounts, &only)?.broken;
        let mut patients = Vec::new();
        for package in &self.installed {
            let own: Vec<Broken> = broken
                .extract_if(.., |each| each.package == package.pin())
                .collect();
            let named = requirements.iter().find(|(name, _)| *name == package.name);
            if !own.is_empty() && (named.is_some() || only.is_empty()) {
                patients.push(Patient {
                    package: package.clone(),
                    broken: own,
                    source: named.and_then(|(_, source)| source.clone()),
                });
            }
        }
        if let (Some(other), true) = (broken.first(), patients.is_empty()) {
            let name = normalised_name(other.package.split("==").next().unwrap_or_default());
            let message = format!("it is {} that does not load", other.package);
            return Err(Error::input(message, format!("name {name} too")));
        }
        Ok(patients)
    }

    fn rebuild(&mut self, patient: &Patient) -> Result<()> {
        let (package, mut order) = (&patient.package, patient.order());
        order.additions.fixes.push(Fix::plan(PlanChange::AnyNumpy));
        if let Some(numpy) = self.installed.iter().find(|each| each.name == "numpy") {
            let public = numpy.version.split('+').next().unwrap_or_default();
            order
                .additions
                .fixes
                .push(Fix::pin(Origin::Pypi, "numpy", public));
        }
        order.additions.sees_the_environment = patient
            .broken
            .iter()
            .any(|each| each.misfit == Misfit::Torch);
        let is_editable = order.editable_folder().is_some();
        let Some(wheel) = self.builds.build(order)? else {
            if let Some(failed) = self
                .builds
                .failed
                .last_mut()
                .filter(|failed| failed.id.is_none())
            {
                failed.requirement = package.pin();
                failed.message = format!("its source is not available: {}", failed.message);
                failed.next = Some(format!(
                    "buildmend pip repair '{} @ ./ITS-SOURCE'",
                    package.name
                ));
            }
            return Ok(());
        };
        // An editable install follows its folder, whatever version that has come to.
        if wheel.name != package.name || !(is_editable || wheel.has_the_version(&package.version)) {
            let message = format!(
                "that source does not give {}, which is what you have",
                package.pin()
            );
            self.builds.failed.push(wheel.failure(message));
        }
        Ok(())
    }
}

impl Patient {
    fn mend(&self) -> Mend {
        let lacks_only_libraries = self
            .broken
            .iter()
            .all(|each| each.misfit == Misfit::Library);
        let is_editable = self.order().editable_folder().is_some();
        let is_a_wheel = self.package.info.join("WHEEL").is_file();
        let way = if lacks_only_libraries && is_a_wheel && !is_editable && self.source.is_none() {
            Way::SupplyLibraries
        } else {
            Way::Rebuild
        };
        let why = self.broken.first().map(|first| first.message.clone());
        Mend {
            package: self.package.pin(),
            way,
            why: why.unwrap_or_default(),
        }
    }

    /// Its failure, if it is its Python code that is at fault.
    fn hopeless(&self) -> Option<Failed> {
        let is_of_its_code =
            |each: &Broken| each.misfit == Misfit::Other && each.file.as_str().is_empty();
        let first = self
            .broken
            .first()
            .filter(|_| self.broken.iter().all(is_of_its_code))?;
        Some(Failed {
            requirement: self.package.pin(),
            message: format!(
                "its Python code fails, which no build mends: {}. To mend the other packages alone, name them",
                first.error
            ),
            ..Failed::default()
        })
    }

    /// From the source that the user names, or that it came from, or else from the index.
    fn order(&self) -> Order {
        let direct_url = self.package.direct_url();
        let is_editable = direct_url
            .as_ref()
            .is_some_and(|url| url.editable_folder().is_some());
        if let Some(named) = &self.source {
            return Order::of_a_place(&named.source, named.subdirectory.clone(), is_editable);
        }
        if let Some(url) = direct_url
            && let Some(source) = url.source()
        {
            return Order {
                uv_stamp: std::fs::read(self.package.info.join(UV_STAMP)).ok(),
                ..Order::of_a_place(&source, url.subdirectory, is_editable)
            };
        }
        let public = self.package.version.split('+').next().unwrap_or_default();
        Order::of_a_release(&Release {
            name: self.package.name.clone(),
            version: public.into(),
        })
    }

    /// A module that did not load, and that its new build, among `new`, does not have at all.
    fn lost_module(&self, new: &[Distribution]) -> Result<Option<&str>> {
        let Some(rebuilt) = new.iter().find(|each| each.name == self.package.name) else {
            return Ok(None);
        };
        let modules = rebuilt.compiled_modules()?;
        let mut compiled = self
            .broken
            .iter()
            .filter(|each| !each.file.as_str().is_empty());
        let lost = compiled.find(|each| !modules.contains(&each.module));
        Ok(lost.map(|each| each.module.as_str()))
    }
}

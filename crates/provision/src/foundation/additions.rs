//! What a recipe or repair lays on a foundation: packages and variables that change from round to round.

use std::collections::BTreeSet;

use buildmend_model::{Error, Fix, FixKind, Layer, Origin, Package, Result, Setup};

use super::Foundation;
use crate::debian::Apt;
use crate::{Contents, Environment, Resolution, Spec, layout, registries};

impl Foundation<'_> {
    /// The exact packages that the user's own choices and `fixes` come to.
    pub fn resolve(&self, fixes: &[Fix]) -> Result<Resolution<Setup>> {
        let specs = |kind: FixKind, origin: Origin| {
            let fixes = self.given.iter().chain(fixes).filter(|fix| fix.is(kind, origin));
            let mut specs: Vec<Spec> = fixes.map(|fix| Spec::new(&fix.name, &fix.value)).collect();
            specs.sort();
            specs.dedup();
            specs
        };
        let conda =
            self.solve(&specs(FixKind::Package, Origin::CondaForge), &specs(FixKind::Pin, Origin::CondaForge), &[])?;
        let debian = self.resolve_debian(&specs(FixKind::Package, Origin::Debian))?;
        Ok(conda.and_then(|conda| Ok(self.setup_with(conda, debian?))))
    }

    /// This foundation with the additions of an earlier build.
    pub fn setup_like(&self, earlier: &Setup) -> Setup {
        self.setup_with(earlier.layer(Layer::Conda).to_vec(), earlier.layer(Layer::Debian).to_vec())
    }

    fn setup_with(&self, conda: Vec<Package>, debian: Vec<Package>) -> Setup {
        let mut setup = self.setup.clone();
        setup
            .layers
            .extend([(Layer::Conda, conda), (Layer::Debian, debian)].into_iter().filter(|(_, all)| !all.is_empty()));
        setup
    }

    /// The packages of the base's archive that the base lacks of `wanted` and their dependencies.
    pub fn resolve_debian(&self, wanted: &[Spec]) -> Result<Resolution> {
        if wanted.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let apt = match self.apt()? {
            Ok(apt) => apt,
            Err(why) => return Ok(Err(why)),
        };
        let mut answers = self.debian_answers.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let question = format!("{wanted:?}");
        if let Some(answer) = answers.get(&question) {
            return Ok(answer.clone());
        }
        Ok(answers.entry(question).or_insert(apt.resolve(wanted)?).clone())
    }

    /// The index of the files in the base's archive, made on first use; None where the base takes no Debian packages.
    pub fn contents(&self) -> Result<Option<Contents>> {
        match self.apt()?.ok().map(|apt| apt.contents()) {
            // Repair has other places to look, which may all be cached.
            Some(Err(Error::Network { .. })) if registries::is_offline() => Ok(None),
            contents => contents.transpose(),
        }
    }

    /// The packages of the base's archive that hold the file or folder `path`; none if the base has it.
    pub fn holders(&self, path: &str) -> Result<BTreeSet<String>> {
        self.apt()?.map_or(Ok(BTreeSet::new()), |apt| apt.holders(path.into()))
    }

    /// Bytes that `setup` has yet to download.
    pub fn download_size(&self, setup: &Setup) -> u64 {
        let conda = self.provisioner.conda.missing(setup.layer(Layer::Conda));
        let debian = Apt::of(self.provisioner, &self.root).map(|apt| apt.missing(setup.layer(Layer::Debian)));
        conda.iter().chain(debian.iter().flatten()).map(|package| package.size).sum()
    }

    /// The sealed world of a round.
    pub fn environment(&self, setup: &Setup, fixes: &[Fix]) -> Result<Environment> {
        let debian = match setup.layer(Layer::Debian) {
            [] => None,
            packages => {
                let apt =
                    self.apt()?.map_err(|why| Error::machine(why, "build afresh, or with --base debian:bookworm"))?;
                Some(apt.overlay(packages)?)
            }
        };
        let conda = match setup.layer(Layer::Conda) {
            [] => None,
            packages => Some(self.provisioner.conda.prefix(packages, layout::PREFIX, |_| Ok(()))?),
        };
        let mut environment = self.with_toolchains(debian.as_deref(), conda.as_deref());
        fixes
            .iter()
            .chain(&self.given)
            .filter(|fix| fix.kind == FixKind::Env)
            .for_each(|fix| fix.apply_to(&mut environment.variables));
        self.driver.iter().for_each(|driver| driver.add_to(&mut environment));
        Ok(environment)
    }

    fn apt(&self) -> Result<Resolution<Apt<'_>>> {
        if !self.provisioner.sandbox()?.has_overlays() {
            return Ok(Err("Debian's packages need overlays, which this kernel or disk does not allow".into()));
        }
        Ok(Apt::of(self.provisioner, &self.root).ok_or_else(|| "Debian's packages need a Debian or Ubuntu base".into()))
    }
}

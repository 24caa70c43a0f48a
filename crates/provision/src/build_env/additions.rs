//! What a recipe or repair lays on the base and the toolchains: packages and variables that change from round to round.

use std::collections::{BTreeSet, HashSet};

use buildmend_host::files;
use buildmend_model::{Error, Fix, Layer, Origin, Package, ResolvedEnv, Result};
use buildmend_network::registries;
use camino::{Utf8Path, Utf8PathBuf};

use super::BuildEnv;
use crate::debian::Apt;
use crate::repository::{self, BaseArchive, Repository};
use crate::{Contents, Environment, Resolution, Spec};

impl BuildEnv<'_> {
    /// The exact packages that the user's own choices and `fixes` come to.
    pub fn resolve(&self, fixes: &[Fix]) -> Result<Resolution<ResolvedEnv>> {
        let mut resolved_env = self.resolved_env.clone();
        for repository in self.repositories() {
            let [wanted, pins] = [Fix::package_from, Fix::pin_from].map(|spec_of| {
                let specs = self
                    .given
                    .iter()
                    .chain(fixes)
                    .filter_map(|fix| spec_of(fix, repository.origin()));
                Vec::from_iter(
                    specs
                        .map(|spec| Spec::new(&spec.name, &spec.versions))
                        .collect::<BTreeSet<_>>(),
                )
            });
            let packages = match self.ask(repository.as_ref(), &wanted, &pins)? {
                Ok(packages) if repository.layer() == Layer::Conda => self.within_cuda_bounds(
                    repository.as_ref(),
                    (&wanted, &pins),
                    packages,
                    &mut resolved_env,
                )?,
                answer => answer,
            };
            match packages {
                Ok(packages) => resolved_env
                    .layers
                    .extend((!packages.is_empty()).then(|| (repository.layer(), packages))),
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(Ok(resolved_env))
    }

    /// This environment with the additions of an earlier build.
    pub fn resolve_like(&self, earlier: &ResolvedEnv) -> ResolvedEnv {
        let (mut resolved_env, layers) = (
            self.resolved_env.clone(),
            self.repositories().map(|repository| repository.layer()),
        );
        resolved_env.layers.extend(
            layers
                .into_iter()
                .filter_map(|layer| Some((layer, earlier.layers.get(&layer)?.clone()))),
        );
        self.warn_if_unfit(resolved_env.layer(Layer::Conda));
        resolved_env.cuda = earlier
            .cuda
            .clone()
            .filter(|cuda| cuda.own_root.is_none())
            .or(resolved_env.cuda);
        resolved_env
    }

    /// What the base lacks of one package and its dependencies.
    pub fn resolve_alone(&self, origin: Origin, name: &str) -> Result<Resolution> {
        let repository = self
            .repositories()
            .into_iter()
            .find(|repository| repository.origin() == origin);
        repository.map_or(Ok(Ok(Vec::new())), |repository| {
            self.ask(repository.as_ref(), &[Spec::new(name, "")], &[])
        })
    }

    pub(super) fn ask(
        &self,
        repository: &dyn Repository,
        wanted: &[Spec],
        pins: &[Spec],
    ) -> Result<Resolution> {
        if wanted.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let mut answers = self
            .answers
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        let question = files::hash_of(&(repository.origin(), wanted, pins));
        if let Some(answer) = answers.get(&question) {
            return Ok(answer.clone());
        }
        Ok(answers
            .entry(question)
            .or_insert(repository.resolve(wanted, pins)?)
            .clone())
    }

    /// Whether any file of those packages of `resolved_env` that `is_meant` is among `used`.
    pub fn is_any_used(
        &self,
        resolved_env: &ResolvedEnv,
        is_meant: impl Fn(&Package) -> bool,
        used: &HashSet<Utf8PathBuf>,
    ) -> Result<bool> {
        for repository in self.repositories() {
            let packages = resolved_env.layer(repository.layer());
            let (meant, others): (Vec<&Package>, Vec<&Package>) =
                packages.iter().partition(|package| is_meant(package));
            if meant.is_empty() {
                continue;
            }
            let folder = repository.install(packages)?;
            let mut hits: HashSet<_> = meant
                .iter()
                .flat_map(|package| repository.files_of(package, &folder))
                .filter(|file| used.contains(file))
                .collect();
            // A directory that others make too would be there without them.
            for other in others {
                if !hits.is_empty() {
                    repository
                        .files_of(other, &folder)
                        .iter()
                        .for_each(|file| _ = hits.remove(file));
                }
            }
            if !hits.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The paths in the sandbox of what the package that `fix` names has installed.
    pub fn files_of(&self, resolved_env: &ResolvedEnv, fix: &Fix) -> Result<Vec<Utf8PathBuf>> {
        let Some(spec) = fix.spec() else {
            return Ok(Vec::new());
        };
        let Some(repository) = self
            .repositories()
            .into_iter()
            .find(|each| each.origin() == spec.origin)
        else {
            return Ok(Vec::new());
        };
        let packages = resolved_env.layer(repository.layer());
        // The headers of `zlib` are its own, and those of `libboost` are in `libboost-headers`.
        let own = packages.iter().filter(|package| {
            package
                .name
                .trim_start_matches("lib")
                .starts_with(spec.name.trim_start_matches("lib"))
        });
        let folder = repository.install(packages)?;
        Ok(own
            .flat_map(|package| repository.files_of(package, &folder))
            .collect())
    }

    /// The one of `resolved_env`'s additions that has the file `path` of the sandbox.
    pub fn holder_of(
        &self,
        resolved_env: &ResolvedEnv,
        path: &Utf8Path,
    ) -> Result<Option<Package>> {
        for repository in self
            .repositories()
            .iter()
            .filter(|each| !resolved_env.layer(each.layer()).is_empty())
        {
            let packages = resolved_env.layer(repository.layer());
            let folder = repository.install(packages)?;
            let holds = |package: &&Package| {
                repository
                    .files_of(package, &folder)
                    .iter()
                    .any(|file| file == path)
            };
            if let Some(package) = packages.iter().find(holds) {
                return Ok(Some(package.clone()));
            }
        }
        Ok(None)
    }

    /// The index of the files in the base's archive, made on first use; None where the base takes no Debian packages.
    pub fn contents(&self) -> Result<Option<Contents>> {
        let Ok(apt) = self.apt()? else {
            return Ok(None);
        };
        let contents = apt.contents();
        self.note_gap(&apt);
        match contents {
            // Repair has other places to look, which may all be cached.
            Err(Error::Network(_)) if registries::is_offline() => Ok(None),
            contents => contents.map(Some),
        }
    }

    /// The packages of the base's archive that hold the file or folder `path`; none if the base has it.
    pub fn holders(&self, path: &str) -> Result<BTreeSet<String>> {
        let Ok(apt) = self.apt()? else {
            return Ok(BTreeSet::new());
        };
        let holders = apt.holders(path.into())?;
        self.note_gap(&apt);
        Ok(holders)
    }

    /// A note for the record, if either of those answered from old or incomplete lists.
    pub fn gap_in_contents(&self) -> Option<String> {
        self.gap_in_contents.get().cloned()
    }

    fn note_gap(&self, apt: &Apt<'_>) {
        if let Some(gap) = apt.gap_in_contents() {
            self.gap_in_contents.get_or_init(|| gap);
        }
    }

    /// Those of `names` that are packages of the base's archive.
    pub fn in_the_archive(&self, names: &[String]) -> Result<Vec<String>> {
        self.apt()?.map_or(Ok(Vec::new()), |apt| apt.known(names))
    }

    /// Bytes that `resolved_env` has yet to download.
    pub fn download_size(&self, resolved_env: &ResolvedEnv) -> u64 {
        self.repositories()
            .iter()
            .map(|repository| repository.download_size(resolved_env.layer(repository.layer())))
            .sum()
    }

    /// The sealed world of a round.
    pub fn environment(&self, resolved_env: &ResolvedEnv, fixes: &[Fix]) -> Result<Environment> {
        let mut installed = std::collections::BTreeMap::new();
        for repository in self
            .repositories()
            .iter()
            .filter(|each| !resolved_env.layer(each.layer()).is_empty())
        {
            installed.insert(
                repository.layer(),
                repository.install(resolved_env.layer(repository.layer()))?,
            );
        }
        let [debian, conda] =
            [Layer::Debian, Layer::Conda].map(|layer| installed.get(&layer).map(AsRef::as_ref));
        let mut environment = self.with_toolchains(debian, conda);
        self.show_toolkits(&mut environment, resolved_env);
        for variable in fixes.iter().chain(&self.given).filter_map(Fix::as_variable) {
            variable.apply_to(&mut environment.variables);
        }
        self.driver
            .iter()
            .for_each(|driver| driver.add_to(&mut environment));
        Ok(environment)
    }

    fn repositories(&self) -> [Box<dyn Repository + '_>; 2] {
        repository::all(self.provisioner, &self.root)
    }

    fn apt(&self) -> Result<Resolution<Apt<'_>>> {
        BaseArchive {
            provisioner: self.provisioner,
            root: &self.root,
        }
        .apt()
    }
}

//! Which release of CUDA a build gets: the base's own where that will do, and else the newest that every bound allows.

use buildmend_model::{
    Cuda, Error, Event, Fix, Layer, Origin, Package, Request, ResolvedEnv, Result, Tool, names,
};

use super::BuildEnv;
use crate::cuda::{self, Bound, Part, Release, VERSION_PACKAGE};
use crate::repository::Repository;
use crate::{Resolution, Spec, base, gpu};

const NAME_OTHER_GPUS: &str =
    "pin a release that suits; to build for another machine, name its GPUs with --cuda-arch";

impl BuildEnv<'_> {
    pub(super) fn add_cuda(&mut self, request: &Request) -> Result<()> {
        self.cuda_bounds = self.bounds_of(request);
        self.find_own_toolkit(request)?;
        let Some(version) = request.pinned(Tool::Cuda) else {
            return Ok(());
        };
        self.resolved_env
            .toolchains
            .insert("cuda".into(), version.into());
        self.given
            .insert(0, Fix::pin(Origin::CondaForge, VERSION_PACKAGE, version));
        let is_locked = self
            .locked
            .as_ref()
            .is_some_and(|locked| cuda::is_among(locked.layer(Layer::Conda)));
        if self.own_toolkit.is_some() || is_locked {
            return Ok(());
        }
        self.conflict()
            .map_or(Ok(()), |why| Err(Error::input(why, NAME_OTHER_GPUS)))?;
        self.provisioner
            .vet_cuda(version, &base::glibc_version(&self.root.folder))?;
        self.given
            .splice(1..1, Part::compiler(self.provisioner.platform));
        Ok(())
    }

    /// The firm ones, and then the others, the weightiest first.
    fn bounds_of(&self, request: &Request) -> Vec<Bound> {
        let mut bounds = Vec::from_iter(request.pinned(Tool::Cuda).and_then(Bound::of_a_pin));
        let of_torch = self
            .torch()
            .and_then(|torch| Release::parse(torch.cuda.as_ref()?));
        bounds.extend(
            of_torch
                .into_iter()
                .flat_map(|release| Bound::like(release, &format!("your torch's CUDA {release}"))),
        );
        // An experiment hands nothing over, and GPUs that the user names may be another machine's.
        let runs_here = request.gpu
            || (request.named_cuda_archs().is_empty() && !request.is_of_an_experiment());
        let as_due = |bound: Bound| if runs_here { bound } else { bound.soft() };
        let archs = request
            .cuda_archs
            .iter()
            .filter_map(|arch| Bound::of_an_arch(arch));
        bounds.extend(archs.map(|bound| {
            if request.has_detected_archs {
                as_due(bound)
            } else {
                bound
            }
        }));
        // Any other gcc is replaced, for nvcc alone, if it is too new.
        bounds.extend(
            self.resolved_env
                .toolchains
                .get("gcc")
                .and_then(|version| Bound::of_gcc(version)),
        );
        let of_the_driver = gpu::driver_version()
            .and_then(|version| Bound::of_a_driver(&version, gpu::newest_cuda()));
        bounds.extend(of_the_driver.into_iter().flatten().map(as_due));
        bounds.sort_by_key(|bound| !bound.is_firm);
        bounds
    }

    pub(super) fn firm_cuda_bounds(&self) -> impl Iterator<Item = &Bound> + Clone {
        self.cuda_bounds.iter().filter(|bound| bound.is_firm)
    }

    fn conflict(&self) -> Option<String> {
        let firm = self.firm_cuda_bounds();
        let (one, other) = firm
            .clone()
            .find_map(|one| Some((one, firm.clone().find(|other| one.excludes(other))?)))?;
        Some(format!("no release of CUDA suits both {one} and {other}"))
    }

    /// Moves a solution to the release that the bounds allow, if it holds any of CUDA, and notes what decided.
    pub(super) fn within_cuda_bounds(
        &self,
        repository: &dyn Repository,
        (wanted, pins): (&[Spec], &[Spec]),
        mut packages: Vec<Package>,
        resolved_env: &mut ResolvedEnv,
    ) -> Result<Resolution> {
        if Release::of(&packages).is_none() {
            return Ok(Ok(packages));
        }
        if let Some(why) = self.conflict() {
            return Ok(Err(why));
        }
        let is_users = self
            .given
            .iter()
            .any(|fix| fix.names_package(VERSION_PACKAGE));
        let pin = pins
            .iter()
            .chain(wanted)
            .find(|pin| pin.name == VERSION_PACKAGE);
        let mut decider = pin.map(|pin| {
            if is_users {
                format!("the pin cuda={}", pin.versions)
            } else {
                "the project".into()
            }
        });
        // A part that goes beside the base's own toolkit is to match that.
        let own = self
            .own_toolkit
            .as_ref()
            .filter(|_| !cuda::has_the_compiler(&packages));
        let of_own = own.map(|own| Bound::like(own.release, "the base's own toolkit"));
        let (firm, soft) = self.cuda_bounds.split_at(self.firm_cuda_bounds().count());
        let mut held = pins.to_vec();
        for bound in firm
            .iter()
            .chain(of_own.iter().flatten())
            .chain(soft)
            .filter(|bound| !bound.versions().is_empty())
        {
            held.push(Spec::new(VERSION_PACKAGE, bound.versions()));
            if Release::of(&packages).is_none_or(|release| bound.allows(release)) {
                continue;
            }
            match self.ask(repository, wanted, &held)? {
                Ok(allowed) => (packages, decider) = (allowed, Some(bound.source.clone())),
                Err(_) if bound.is_firm => {
                    return Ok(Err(format!(
                        "conda-forge has no such CUDA that suits {bound}"
                    )));
                }
                Err(_) => drop(held.pop()),
            }
        }
        if let Some(release) =
            Release::of(&packages).filter(|_| own.is_none() && cuda::is_among(&packages))
        {
            let of_torch = self
                .torch()
                .and_then(|torch| Release::parse(torch.cuda.as_ref()?));
            let why = match (of_torch, decider) {
                (Some(own), _) if own == release => "which matches your torch's".into(),
                (_, Some(source)) => format!("the newest that suits {source}"),
                (Some(own), None) => format!("the newest that suits your torch's CUDA {own}"),
                (None, None) => "the newest that conda-forge has".into(),
            };
            resolved_env.cuda = Some(Cuda {
                release: release.to_string(),
                why,
                own_root: None,
            });
        }
        Ok(Ok(packages))
    }

    /// A replay keeps its release, whatever this machine would choose.
    pub(super) fn warn_if_unfit(&self, packages: &[Package]) {
        let Some(release) = Release::of(packages) else {
            return;
        };
        if let Some(bound) = self.firm_cuda_bounds().find(|bound| !bound.allows(release)) {
            let notice = format!(
                "it was recorded with CUDA {release}, which does not suit {bound}: run `buildmend build` again"
            );
            self.provisioner.reporter.send(Event::Notice(&notice));
        }
    }

    /// `fixes`, and a host compiler for nvcc where the release that they come to cannot work with the base's.
    pub fn with_a_host_compiler(&self, fixes: Vec<Fix>, in_force: &[Fix]) -> Result<Vec<Fix>> {
        let Ok(resolved_env) = self.resolve(&Fix::merged(in_force.iter().chain(&fixes)))? else {
            return Ok(fixes);
        };
        let packages = resolved_env.layer(Layer::Conda);
        let is_due = cuda::has_the_compiler(packages) && self.chosen_compilers.is_none();
        let Some(release) = Release::of(packages).filter(|_| is_due) else {
            return Ok(fixes);
        };
        let gcc = self
            .version_of(&["gcc", "-dumpversion"])?
            .and_then(|text| names::version_numbers(&text).first().copied());
        let is_fit = release.works_with(gcc, &base::glibc_version(&self.root.folder));
        Ok(if is_fit {
            fixes
        } else {
            [fixes, release.host_compiler(resolved_env.platform)].concat()
        })
    }
}

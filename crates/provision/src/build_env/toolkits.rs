//! Shows a build its GPU toolkits where projects look for them.

use buildmend_host::{files, programs};
use buildmend_model::{Cuda, Event, Fix, Layer, Request, ResolvedEnv, Result};
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};

use super::BuildEnv;
use crate::Environment;
use crate::cuda::{self, IN_THE_PREFIX, Release, USUAL_PLACE};
use crate::toolchain::in_place;

const LOCAL: &str = "/usr/local";

/// A toolkit that the base came with.
#[derive(Debug, Clone)]
pub(super) struct OwnToolkit {
    root: Utf8PathBuf,
    pub(super) release: Release,
}

impl BuildEnv<'_> {
    /// Takes the base's first toolkit that the firm bounds allow, unless the user has brought one.
    pub(super) fn find_own_toolkit(&mut self, request: &Request) -> Result<()> {
        let mounts = self.with_toolchains(None, None).mounts;
        let has_nvcc = |bin: &Utf8Path| Mount::resolve(&mounts, &bin.join("nvcc")).is_some();
        let is_mounted = request
            .mounts
            .iter()
            .any(|folder| has_nvcc(&folder.join("bin")));
        if is_mounted
            || request
                .given
                .iter()
                .filter_map(Fix::as_variable)
                .any(|variable| cuda::sets(&variable.name))
        {
            return Ok(());
        }
        // What a conda environment holds is not laid out as a toolkit, and is much else besides.
        let on_path = self
            .root
            .is_host()
            .then(|| programs::find("nvcc")?.canonicalize_utf8().ok())
            .flatten();
        let on_path = on_path.and_then(|nvcc| Some(nvcc.ancestors().nth(2)?.to_owned()));
        let on_path = on_path.filter(|root| !root.join("conda-meta").exists());
        let usual = [USUAL_PLACE, "/usr"]
            .map(Utf8PathBuf::from)
            .into_iter()
            .filter(|root| has_nvcc(&root.join("bin")));
        for root in on_path.into_iter().chain(usual).collect::<Vec<_>>() {
            let before = self.mounts.len();
            self.mounts
                .extend(self.root.is_host().then(|| in_place(&root)).flatten());
            let said = self.output_of(&[root.join("bin/nvcc").as_str(), "--version"])?;
            let release = said.and_then(|said| Release::parse(said.split_once("release ")?.1));
            let unmet = release
                .and_then(|release| self.firm_cuda_bounds().find(|bound| !bound.allows(release)));
            match (release, unmet) {
                (Some(release), None) => {
                    let (why, own_root) = ("the base's own".into(), Some(root.clone()));
                    self.resolved_env.cuda = Some(Cuda {
                        release: release.to_string(),
                        why,
                        own_root,
                    });
                    self.own_toolkit = Some(OwnToolkit { root, release });
                    return Ok(());
                }
                (Some(release), Some(bound)) if !self.hides_own_toolkits => {
                    let notice = format!(
                        "the base's CUDA {release} is not used, as it does not suit {bound}"
                    );
                    self.provisioner.reporter.send(Event::Notice(&notice));
                    self.hides_own_toolkits = true;
                }
                _ => {}
            }
            self.mounts.truncate(before);
        }
        Ok(())
    }

    /// The variables that lead to the toolkit from conda-forge that `resolved_env` holds.
    pub fn cuda_variables(&self, resolved_env: &ResolvedEnv) -> Vec<Fix> {
        let packages = resolved_env.layer(Layer::Conda);
        match self.own_toolkit_in(resolved_env) {
            _ if !cuda::is_among(packages) => Vec::new(),
            Some(_) => cuda::search_paths(IN_THE_PREFIX).into(),
            None if self.can_show_the_usual_place() => {
                cuda::variables(USUAL_PLACE, cuda::has_the_compiler(packages))
            }
            None => cuda::variables(IN_THE_PREFIX, cuda::has_the_compiler(packages)),
        }
    }

    /// None where conda-forge's compiler has taken its place.
    fn own_toolkit_in(&self, resolved_env: &ResolvedEnv) -> Option<&OwnToolkit> {
        self.own_toolkit
            .as_ref()
            .filter(|_| !cuda::has_the_compiler(resolved_env.layer(Layer::Conda)))
    }

    fn can_show_the_usual_place(&self) -> bool {
        let is_users = |mount: &Mount| mount.at().starts_with(USUAL_PLACE) || mount.at() == LOCAL;
        self.root
            .folder
            .join(&LOCAL[1..])
            .symlink_metadata()
            .is_ok_and(|folder| folder.is_dir())
            && !self.mounts.iter().any(is_users)
    }

    pub(super) fn show_toolkits(&self, environment: &mut Environment, resolved_env: &ResolvedEnv) {
        let own = self
            .own_toolkit_in(resolved_env)
            .map(|own| own.root.as_str())
            .filter(|root| *root != "/usr");
        let is_added = cuda::is_among(resolved_env.layer(Layer::Conda))
            && self.own_toolkit_in(resolved_env).is_none();
        let target = if is_added { Some(IN_THE_PREFIX) } else { own };
        if self.can_show_the_usual_place()
            && target.map_or(self.hides_own_toolkits, |root| root != USUAL_PLACE)
        {
            self.replace_the_usual_place(&mut environment.mounts, target);
        }
        let of_own = own
            .map(|root| cuda::variables(root, true))
            .unwrap_or_default();
        for variable in self
            .cuda_variables(resolved_env)
            .iter()
            .chain(&of_own)
            .filter_map(Fix::as_variable)
        {
            variable.apply_to(&mut environment.variables);
        }
        self.pinned_path
            .iter()
            .rev()
            .for_each(|folder| environment.prepend("PATH", folder));
        show_rocm(environment);
    }

    /// `/usr` is read-only, so `/usr/local` is made anew from all else that it holds.
    fn replace_the_usual_place(&self, mounts: &mut Vec<Mount>, target: Option<&str>) {
        let (outside, local) = (self.root.folder.join(&LOCAL[1..]), Utf8Path::new(LOCAL));
        let is_kept = |name: &String| {
            let is_the_target =
                target.is_some_and(|root| Utf8Path::new(root).starts_with(local.join(name)));
            // A private folder is hidden by a mount of its own.
            let is_covered = mounts.iter().any(|mount| mount.at() == local.join(name));
            (is_the_target || (name != "cuda" && !name.starts_with("cuda-"))) && !is_covered
        };
        let kept = files::names_in(&outside).into_iter().filter(is_kept);
        let kept: Vec<Mount> = kept
            .filter_map(|name| Mount::mirror(&outside.join(&name), local.join(name)))
            .collect();
        mounts.push(Mount::Hidden { at: local.into() });
        mounts.extend(kept);
        mounts.extend(target.map(|root| Mount::Symlink {
            target: root.into(),
            at: USUAL_PLACE.into(),
        }));
    }
}

/// Debian installs under `/usr` what AMD's installer puts at `/opt/rocm`.
fn show_rocm(environment: &mut Environment) {
    if Mount::resolve(&environment.mounts, "/usr/bin/hipcc".into()).is_none() {
        return;
    }
    // An image's `/opt` is read-only, and mostly empty.
    let is_empty = |mount: &Mount| matches!(mount, Mount::ReadOnly { from, at } if at == "/opt" && files::names_in(from).is_empty());
    environment.mounts.retain(|mount| !is_empty(mount));
    if !environment
        .mounts
        .iter()
        .any(|mount| mount.at().starts_with("/opt/rocm") || mount.at() == "/opt")
    {
        environment.mounts.push(Mount::Symlink {
            target: "/usr".into(),
            at: "/opt/rocm".into(),
        });
    }
}

//! The base and the toolchains of one build, which stay the same in every round.

mod additions;
mod cuda;
mod fingerprint;
mod installed;
mod languages;
mod toolkits;
mod tools;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, OnceLock};

use buildmend_model::{
    Error, Fix, Layer, Package, Request, ResolvedEnv, Result, Secrets, SidePatch,
};
use buildmend_network::registries;
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};
pub use installed::InstalledPackage;
use toolkits::OwnToolkit;

use crate::base::{self, Root};
use crate::bases;
use crate::cuda::Bound;
use crate::gpu::Driver;
use crate::toolchain::{self, Rust, compilers, rust};
use crate::{Environment, Provisioner, Python, Resolution, Spec, SystemFile, layout};

/// What a project's build system needs before the first round.
#[derive(Debug, Clone, Default)]
pub struct Prerequisites {
    pub rust: bool,
    /// The project's `requires-python`; empty for any Python.
    pub python: Option<String>,
    /// Whether it is built against torch.
    pub torch: bool,
    /// From conda-forge, but for a CMake, a Ninja or a Meson that the base has in a version that will do.
    pub tools: Vec<Spec>,
    /// From conda-forge only where the base lacks them.
    pub basics: Vec<&'static str>,
    pub compile_cache: bool,
}

pub struct BuildEnv<'p> {
    provisioner: &'p Provisioner,
    root: Root,
    resolved_env: ResolvedEnv,
    /// In a replay, the packages to use in place of whatever a solver would pick today.
    locked: Option<ResolvedEnv>,
    /// The user's own packages, variables and pins, with those that their toolchains imply.
    given: Vec<Fix>,
    mounts: Vec<Mount>,
    /// Those that the user has shown it.
    users_folders: Vec<Utf8PathBuf>,
    variables: BTreeMap<String, String>,
    /// Folders on `PATH` before repair's, since the user chose them.
    pinned_path: Vec<String>,
    /// Folders on `PATH` after repair's.
    default_path: Vec<String>,
    /// What the repositories have said, by a hash of the question.
    answers: Mutex<HashMap<String, Resolution>>,
    /// What the index of the base's files lacked, if that was asked.
    gap_in_contents: OnceLock<String>,
    /// With `--gpu`. A fetch never gets it.
    driver: Option<Driver>,
    /// The firm ones first.
    cuda_bounds: Vec<Bound>,
    own_toolkit: Option<OwnToolkit>,
    /// Whether the base has a CUDA that a build must not use.
    hides_own_toolkits: bool,
    rust: Option<Rust>,
    pub python: Option<Python>,
    /// The C and the C++ compiler of a toolchain that the user named, as a build sees them.
    pub chosen_compilers: Option<[Utf8PathBuf; 2]>,
}

impl<'p> BuildEnv<'p> {
    pub fn lay(
        provisioner: &'p Provisioner,
        request: &Request,
        needs: &Prerequisites,
        locked: Option<&ResolvedEnv>,
    ) -> Result<Self> {
        let driver = request
            .gpu
            .then(|| Driver::of_this_machine(&request.base, &provisioner.reporter))
            .transpose()?;
        let root = bases::open(provisioner, &request.base)?;
        let resolved_env = ResolvedEnv {
            platform: provisioner.platform,
            distribution: root.distribution(),
            base_sha256: root.sha256.clone(),
            base_revision: root.revision(),
            toolchains: BTreeMap::new(),
            tools: BTreeMap::new(),
            cuda: None,
            layers: BTreeMap::new(),
        };
        let mut build_env = Self {
            provisioner,
            root,
            resolved_env,
            locked: locked.cloned(),
            given: request.given.clone(),
            mounts: Vec::new(),
            users_folders: request.mounts.clone(),
            variables: BTreeMap::new(),
            pinned_path: Vec::new(),
            default_path: Vec::new(),
            answers: Mutex::default(),
            gap_in_contents: OnceLock::new(),
            driver,
            cuda_bounds: Vec::new(),
            own_toolkit: None,
            hides_own_toolkits: false,
            rust: None,
            python: None,
            chosen_compilers: None,
        };
        build_env.add_users_folders(&request.mounts)?;
        build_env.add_users_folders(
            &request
                .cargo
                .patches
                .iter()
                .filter_map(SidePatch::folder)
                .collect::<Vec<_>>(),
        )?;
        build_env.add_compilers(request)?;
        build_env.add_rust(request, needs)?;
        build_env.add_python(request, needs)?;
        build_env.add_tools(needs)?;
        build_env.add_cuda(request)?;
        // A side that names no C compiler still has one, which its verdicts speak of.
        if request.is_of_an_experiment()
            && request.pinned_compiler().is_none()
            && build_env.rust.is_none()
        {
            let version = build_env.version_of(&["cc", "-dumpfullversion", "-dumpversion"])?;
            build_env
                .resolved_env
                .toolchains
                .extend(version.map(|version| ("cc".into(), version)));
        }
        Ok(build_env)
    }

    /// The world of a fetch: the toolchains and the network, with nothing from repair or a recipe.
    pub fn fetching(&self) -> Environment {
        self.with_toolchains(None, None).connected()
    }

    pub fn given(&self) -> &[Fix] {
        &self.given
    }

    pub fn resolved_env(&self) -> &ResolvedEnv {
        &self.resolved_env
    }

    /// Whether it has a Rust of version 1.`minor` or later.
    pub fn has_rust_from(&self, minor: u64) -> bool {
        self.rust
            .as_ref()
            .is_some_and(|rust| rust.is_at_least(minor))
    }

    pub fn base_has(&self, path: &str) -> bool {
        self.root
            .folder
            .join(path.trim_start_matches('/'))
            .symlink_metadata()
            .is_ok()
    }

    /// Whether the base or a toolchain has anything, in a usual place, that may stand for `file`.
    pub fn may_have(&self, file: &SystemFile) -> bool {
        self.with_toolchains(None, None)
            .may_have(file, self.resolved_env.platform)
    }

    /// Tells this base from others, for caches of what worked on it.
    pub fn base_id(&self) -> &str {
        &self.root.id
    }

    fn with_toolchains(&self, debian: Option<&Utf8Path>, conda: Option<&Utf8Path>) -> Environment {
        let mut environment =
            Environment::sealed([self.root.mounts(debian), self.mounts.clone()].concat());
        environment
            .mounts
            .extend(hiding(&self.private_folders(), &environment.mounts));
        // An image may have been made with a token in it, which no record is to hold.
        let (mut own, mut secrets) = (
            Vec::from_iter(
                self.root
                    .variables
                    .iter()
                    .map(|(name, value)| Fix::env(name, value)),
            ),
            Secrets::default(),
        );
        secrets.take_from(&mut own);
        environment.variables.extend(Fix::variables(&own));
        environment.private_variables.extend(
            secrets
                .values()
                .map(|(name, value)| (name.clone(), value.clone())),
        );
        environment.variables.extend(self.variables.clone());
        environment
            .mounts
            .extend(conda.map(|prefix| Mount::read_only(prefix, layout::PREFIX)));
        let added = conda.map(|_| format!("{}/bin", layout::PREFIX));
        for folder in self
            .pinned_path
            .iter()
            .chain(&added)
            .chain(&self.default_path)
            .rev()
        {
            environment.prepend("PATH", folder);
        }
        environment
    }

    /// Those that hold credentials and other builds. Some images keep them under `/usr/local`.
    fn private_folders(&self) -> Vec<Utf8PathBuf> {
        // A service's home may be a folder of the system.
        let users = dirs::home_dir().and_then(|home| Utf8PathBuf::try_from(home).ok());
        let users = users.filter(|home| home.iter().any(|part| part == "home"));
        let folders = [
            Some(self.provisioner.home.path().into()),
            Some(registries::cargo_home()),
            users,
        ];
        folders
            .into_iter()
            .flatten()
            .filter_map(|folder| folder.canonicalize_utf8().ok())
            .collect()
    }

    fn add_users_folders(&mut self, folders: &[Utf8PathBuf]) -> Result<()> {
        for folder in folders {
            if !toolchain::may_be_mounted(folder) {
                let why = if folder.is_dir() {
                    "a build may not see that folder"
                } else {
                    "there is no such folder"
                };
                return Err(Error::input(
                    format!("--mount {folder}: {why}"),
                    "name the toolkit's own folder",
                ));
            }
            self.mounts.push(Mount::read_only(folder, folder));
            self.pinned_path.extend(
                Some(folder.join("bin"))
                    .filter(|bin| bin.is_dir())
                    .map(String::from),
            );
        }
        Ok(())
    }

    /// What a quick command of the base or a toolchain prints, if it is there and succeeds.
    fn output_of(&self, command: &[&str]) -> Result<Option<String>> {
        let job = self
            .with_toolchains(None, None)
            .job(command.iter().copied());
        let finished = self
            .provisioner
            .sandbox()?
            .run(&job, &self.provisioner.reporter)?;
        Ok(finished.passed().then(|| finished.text()))
    }

    /// The first word of that which starts with a digit.
    fn version_of(&self, command: &[&str]) -> Result<Option<String>> {
        let is_a_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
        Ok(self
            .output_of(command)?
            .and_then(|text| text.split_whitespace().find(is_a_version).map(Into::into)))
    }

    fn solve(&self, wanted: &[Spec], pins: &[Spec], leave_out: &[&str]) -> Result<Resolution> {
        if wanted.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        self.provisioner.conda.solve(
            wanted,
            pins,
            &base::glibc_version(&self.root.folder),
            leave_out,
        )
    }

    /// Installs and mounts a layer from conda-forge. Gives the version of the first package wanted.
    fn add_layer(&mut self, layer: Layer, wanted: &[Spec], leave_out: &[&str]) -> Result<String> {
        let packages = match self
            .locked
            .as_ref()
            .and_then(|locked| locked.layers.get(&layer))
        {
            Some(packages) => packages.clone(),
            None => self
                .solve(wanted, &[], leave_out)?
                .map_err(|why| unavailable(wanted, &why))?,
        };
        self.mounts.push(self.mount_layer(layer, &packages)?);
        let first = packages
            .iter()
            .find(|package| wanted.first().is_some_and(|spec| spec.name == package.name));
        let version = first
            .map(|package| package.version.clone())
            .unwrap_or_default();
        self.resolved_env.layers.insert(layer, packages);
        Ok(version)
    }

    /// Programs from conda-forge that buildmend uses for itself, and that no record names.
    pub fn own_tools(&self, wanted: &[Spec], leave_out: &[&str], at: &str) -> Result<Mount> {
        let packages = self
            .solve(wanted, &[], leave_out)?
            .map_err(|why| unavailable(wanted, &why))?;
        Ok(Mount::read_only(
            self.provisioner.conda.prefix(&packages, at, |_| Ok(()))?,
            at,
        ))
    }

    fn mount_layer(&self, layer: Layer, packages: &[Package]) -> Result<Mount> {
        let at = layout::of(layer);
        let prefix = self.provisioner.conda.prefix(packages, at, |prefix| {
            adapt(self.provisioner, layer, packages, prefix, at)
        })?;
        Ok(Mount::read_only(prefix, at))
    }
}

/// Mounts that cover `folders` of this machine wherever `mounts` would show them as part of something larger.
fn hiding(folders: &[Utf8PathBuf], mounts: &[Mount]) -> Vec<Mount> {
    let shown = mounts.iter().filter_map(|mount| match mount {
        Mount::ReadOnly { from, at }
        | Mount::Overlaid {
            lower: from, at, ..
        } => Some((from, at)),
        _ => None,
    });
    let hide = |(from, at): (&Utf8PathBuf, &Utf8PathBuf)| {
        let within = folders
            .iter()
            .filter(|folder| *folder != from)
            .filter_map(|folder| folder.strip_prefix(from).ok());
        within
            .map(|within| Mount::Hidden {
                at: at.join(within),
            })
            .collect::<Vec<_>>()
    };
    shown.flat_map(hide).collect()
}

/// Makes a freshly installed prefix fit for its use at `at`.
pub(crate) fn adapt(
    provisioner: &Provisioner,
    layer: Layer,
    packages: &[Package],
    prefix: &Utf8Path,
    at: &str,
) -> Result<()> {
    match layer {
        Layer::Rust => rust::adapt(prefix),
        Layer::Compilers => compilers::adapt(prefix, at, &provisioner.reporter),
        Layer::Python => ["python", "python3"]
            .iter()
            .try_for_each(|name| toolchain::expose(prefix, name, name)),
        Layer::Tools => tools::adapt(prefix, packages),
        Layer::Conda => {
            if crate::llvm::is_among(packages) {
                crate::llvm::lay_out(prefix)?;
            }
            if crate::cuda::is_among(packages) {
                crate::cuda::lay_out(prefix, provisioner.platform, &provisioner.reporter)?;
            }
            Ok(())
        }
        Layer::CompileCache | Layer::Debian => Ok(()),
    }
}

fn exposed(at: &str) -> String {
    format!("{at}/{}", layout::EXPOSED)
}

pub(crate) fn unavailable(wanted: &[Spec], why: &str) -> Error {
    let wanted: Vec<String> = wanted.iter().map(ToString::to_string).collect();
    Error::input(
        format!(
            "conda-forge cannot supply {}: {}",
            wanted.join(" and "),
            why.trim()
        ),
        "pick a version that it has",
    )
}

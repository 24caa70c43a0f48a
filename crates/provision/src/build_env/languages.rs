//! Adds the C compiler, Rust and Python that a request names or a project needs.

use buildmend_model::{Error, Event, Layer, Request, Result, Tool, Toolchain};
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};

use super::{BuildEnv, Prerequisites, exposed};
use crate::toolchain::{Rust, compilers, in_place, python, rust};
use crate::{Python, Spec, identity, layout};

impl BuildEnv<'_> {
    pub(super) fn add_compilers(&mut self, request: &Request) -> Result<()> {
        let mut programs = None;
        if let Some((tool, version)) = request.pinned_compiler() {
            let (wanted, leave_out) = compilers::packages(tool, version, self.provisioner.platform);
            let version = self.add_layer(Layer::Compilers, &wanted, leave_out)?;
            self.resolved_env
                .toolchains
                .insert(tool.name().into(), version);
            self.pinned_path.push(exposed(layout::COMPILERS));
            programs = Some(compilers::programs(tool).map(String::from));
            self.chosen_compilers = Some(
                compilers::programs(tool)
                    .map(|name| Utf8Path::new(&exposed(layout::COMPILERS)).join(name)),
            );
        }
        for toolchain in &request.toolchains {
            let Toolchain::Path(folder) = toolchain else {
                continue;
            };
            identity::folder_of(toolchain, self.provisioner.platform)?;
            if let Some(found) = compilers::in_folder(folder).filter(|_| programs.is_none()) {
                let at = request.seen_at.get(folder).unwrap_or(folder);
                self.mounts.push(Mount::read_only(folder, at));
                self.pinned_path.push(at.join("bin").into());
                let found =
                    found.map(|program| at.join(program.strip_prefix(folder).unwrap_or(&program)));
                (programs, self.chosen_compilers) =
                    (Some(found.clone().map(String::from)), Some(found));
            }
        }
        match programs {
            Some([c, cxx]) => self
                .variables
                .extend([("CC".into(), c), ("CXX".into(), cxx)]),
            None => {
                if let Some(prefix) = self.root.is_host().then(compilers::on_path).flatten() {
                    self.mounts.extend(in_place(&prefix));
                    self.default_path.push(prefix.join("bin").into());
                }
            }
        }
        Ok(())
    }

    pub(super) fn add_rust(&mut self, request: &Request, needs: &Prerequisites) -> Result<()> {
        let named = request
            .toolchains
            .iter()
            .find_map(|toolchain| rust::named(toolchain, self.provisioner.platform).transpose());
        let (named, pinned) = (named.transpose()?, request.pinned(Tool::Rust));
        let is_chosen = named.is_some() || pinned.is_some();
        if !needs.rust && !is_chosen {
            return Ok(());
        }
        let is_locked = self
            .locked
            .as_ref()
            .is_some_and(|locked| locked.layers.contains_key(&Layer::Rust));
        let has_the_target = |sysroot: &Utf8PathBuf| {
            request.target.is_none_or(|target| {
                sysroot
                    .join("lib/rustlib")
                    .join(target.rust_triple())
                    .is_dir()
            })
        };
        let on_path = || {
            (pinned.is_none() && !is_locked)
                .then(rust::on_path)?
                .filter(has_the_target)
        };
        let (rust, folder) = match named.or_else(on_path) {
            Some(sysroot) => (
                self.add_sysroot(&sysroot, request)?,
                format!("{}/bin", layout::RUST),
            ),
            None => {
                if !is_chosen && !is_locked {
                    self.provisioner
                        .reporter
                        .send(Event::Notice(match request.target {
                            Some(_) => {
                                "there is no Rust on PATH for that target, so conda-forge's is used"
                            }
                            None => "there is no working Rust on PATH, so conda-forge's is used",
                        }));
                }
                let mut version = pinned.unwrap_or_default().to_owned();
                let libraries = request
                    .cargo
                    .target
                    .as_ref()
                    .map(|target| format!("rust-std-{target}"));
                // They suit only the very release that compiled them, and the newest Rust may have none yet.
                if let Some(name) = libraries.as_ref().filter(|_| !is_locked)
                    && let Ok(packages) =
                        self.solve(&[Spec::new(name, &version)], &[], &rust::LEAVE_OUT)?
                    && let Some(newest) = packages.into_iter().find(|package| package.name == *name)
                {
                    version = newest.version;
                }
                let names = std::iter::once("rust".into()).chain(libraries);
                let wanted: Vec<Spec> = names
                    .map(|name: String| Spec::new(name, &version))
                    .collect();
                (
                    Rust {
                        version: self.add_layer(Layer::Rust, &wanted, &rust::LEAVE_OUT)?,
                    },
                    exposed(layout::RUST),
                )
            }
        };
        if is_chosen {
            &mut self.pinned_path
        } else {
            &mut self.default_path
        }
        .push(folder);
        self.resolved_env
            .toolchains
            .insert("rust".into(), rust.version.clone());
        self.rust = Some(rust);
        Ok(())
    }

    fn add_sysroot(&mut self, sysroot: &Utf8Path, request: &Request) -> Result<Rust> {
        let builds_libraries = request
            .cargo
            .flags
            .iter()
            .any(|flag| flag.contains("build-std"));
        let is_missing = |target: &&String| {
            !builds_libraries && !sysroot.join("lib/rustlib").join(target).is_dir()
        };
        if let Some(target) = request.cargo.target.as_ref().filter(is_missing) {
            let hint = format!(
                "run `rustup target add {target}`, or pin a Rust from conda-forge with rust=VERSION"
            );
            return Err(Error::input(
                format!("the Rust in {sysroot} has no libraries for {target}"),
                hint,
            ));
        }
        self.mounts.push(Mount::read_only(sysroot, layout::RUST));
        // A compiler fresh from its own build has no Cargo beside it.
        if !sysroot.join("bin/cargo").is_file() {
            let (mount, folder) = self.recent_cargo(84)?;
            self.mounts.push(mount);
            self.default_path.push(folder);
        }
        rust::describe(sysroot)
    }

    /// A Cargo of version 1.`minor` or later, to pick dependencies for an older Rust: its mount, and its folder there.
    pub fn recent_cargo(&self, minor: u64) -> Result<(Mount, String)> {
        let is_recent = |sysroot: &Utf8PathBuf| {
            rust::describe(sysroot).is_ok_and(|rust| rust.is_at_least(minor))
        };
        let mount = match rust::on_path().filter(is_recent) {
            Some(sysroot) => Mount::read_only(sysroot, layout::RESOLVER),
            None => self.own_tools(
                &[Spec::new("rust", format!(">=1.{minor}"))],
                &rust::LEAVE_OUT,
                layout::RESOLVER,
            )?,
        };
        Ok((mount, format!("{}/bin", layout::RESOLVER)))
    }

    pub(super) fn add_python(&mut self, request: &Request, needs: &Prerequisites) -> Result<()> {
        let python = match (&request.python, request.pinned(Tool::Python), &needs.python) {
            (Some(path), ..) => self.add_users_python(path, request.is_isolated, needs.torch)?,
            (None, Some(version), _) => self.add_conda_python(version)?,
            (None, None, Some(requirement)) => match self.add_bases_python(requirement)? {
                Some(python) => python,
                None => self.add_conda_python(&requirement.replace(' ', ""))?,
            },
            (None, None, None) => return Ok(()),
        };
        self.resolved_env
            .toolchains
            .insert("python".into(), python.version.clone());
        self.python = Some(python);
        Ok(())
    }

    fn describe_python(&self, program: &str, mounts: &[Mount]) -> Result<Option<Python>> {
        let mut environment = self.with_toolchains(None, None);
        environment.mounts.extend_from_slice(mounts);
        Python::describe(self.provisioner, &environment, program)
    }

    fn add_users_python(
        &mut self,
        path: &Utf8Path,
        is_isolated: bool,
        needs_torch: bool,
    ) -> Result<Python> {
        let (executable, mounts) = python::users_own(path)?;
        let mut python = self.describe_python(executable.as_str(), &mounts)?.ok_or_else(|| {
            let hint = "it must be Python 3.8 or later; a venv made from the system's Python needs --base host";
            Error::input(format!("{executable} does not run in the sandbox"), hint)
        })?;
        self.mounts.extend(mounts);
        python.users_packages.clone_from(&python.installed);
        if is_isolated && !(needs_torch && python.torch.is_some()) {
            return Ok(python.isolated());
        }
        self.pinned_path
            .extend(executable.parent().map(ToString::to_string));
        self.resolved_env.toolchains.extend(
            python
                .torch
                .as_ref()
                .map(|torch| ("torch".into(), torch.version.clone())),
        );
        Ok(python)
    }

    /// None where the base has no Python that meets `requirement`.
    fn add_bases_python(&mut self, requirement: &str) -> Result<Option<Python>> {
        if self
            .locked
            .as_ref()
            .is_some_and(|locked| locked.layers.contains_key(&Layer::Python))
        {
            return Ok(None);
        }
        let on_path = self.root.is_host().then(python::on_path).flatten();
        let (program, mount) = on_path.unwrap_or_else(|| ("python3".into(), None));
        let python = self
            .describe_python(program.as_str(), mount.as_slice())?
            .filter(|python| python.meets(requirement));
        self.mounts.extend(mount.filter(|_| python.is_some()));
        Ok(python.map(Python::isolated))
    }

    fn add_conda_python(&mut self, versions: &str) -> Result<Python> {
        let version = self.add_layer(
            Layer::Python,
            &[Spec::new("python", versions)],
            &python::LEAVE_OUT,
        )?;
        self.pinned_path.push(exposed(layout::PYTHON));
        Ok(Python {
            executable: format!("{}/bin/python3", layout::PYTHON),
            version,
            installed: Default::default(),
            users_packages: Default::default(),
            torch: None,
            is_isolated: true,
        })
    }
}

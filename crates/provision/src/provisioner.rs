//! The caches and the sandbox that every build in one home shares.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use buildmend_host::{cache, files, programs};
use buildmend_model::{Base, Condition, Error, Package, Platform, Problem, Reporter, Result};
use buildmend_sandbox::Sandbox;
use camino::{Utf8Path, Utf8PathBuf};

use crate::bases;
use crate::conda::{Conda, Spec};
use crate::debian::Apt;
use crate::{Home, SCRATCH_PREFIX, base};

/// The packages that satisfy a request, or why none do. The second is an answer, and no error.
pub type Resolution<T = Vec<Package>> = std::result::Result<T, String>;

pub struct Provisioner {
    pub home: Home,
    pub reporter: Reporter,
    pub platform: Platform,
    pub(crate) conda: Conda,
    sandbox: Arc<OnceLock<Sandbox>>,
    /// The state of each of the user's toolchains and folders, as first seen.
    pub(crate) trees: Arc<Mutex<HashMap<Utf8PathBuf, String>>>,
}

impl Provisioner {
    pub fn new(home: Home, reporter: Reporter) -> Result<Self> {
        let platform = Platform::current().ok_or_else(|| {
            let message = format!("buildmend cannot build on {}", std::env::consts::ARCH);
            Error::machine(
                message,
                "use an x86-64 or an aarch64 machine; `buildmend explain` works anywhere",
            )
        })?;
        let conda = Conda::new(home.clone(), reporter.clone(), platform);
        Ok(Self {
            home,
            reporter,
            platform,
            conda,
            sandbox: Arc::default(),
            trees: Arc::default(),
        })
    }

    /// The same for one piece of work, with its own observer and interrupt.
    pub fn watched_by(&self, reporter: Reporter) -> Self {
        let (home, platform) = (self.home.clone(), self.platform);
        let conda = Conda::new(home.clone(), reporter.clone(), platform);
        Self {
            home,
            reporter,
            platform,
            conda,
            sandbox: Arc::clone(&self.sandbox),
            trees: Arc::clone(&self.trees),
        }
    }

    /// Has the base and the user's toolchains looked at again, for a process that outlives changes to them.
    pub fn forget_the_state_of_trees(&self) {
        self.trees
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
            .clear();
    }

    /// A sandbox that has been seen to start.
    pub fn sandbox(&self) -> Result<&Sandbox> {
        if let Some(sandbox) = self.sandbox.get() {
            return Ok(sandbox);
        }
        let landlock = || Sandbox::probe_landlock(&self.home.folder("tmp")?, SCRATCH_PREFIX);
        let sandbox = match std::env::var("BUILDMEND_SANDBOX").unwrap_or_default().as_str() {
            "bubblewrap" => self.bubblewrap(),
            "landlock" => landlock(),
            "" => self.bubblewrap().or_else(|first| match &first {
                Error::Machine(Problem { hint, .. }) | Error::Network(Problem { hint, .. })
                    if !first.is(Condition::DiskFull) =>
                {
                    landlock().map_err(|second| {
                        Error::machine(
                            format!("no sandbox can start, and buildmend never builds without one. {first}. {second}"),
                            hint,
                        )
                    })
                }
                _ => Err(first),
            }),
            _ => {
                Err(Error::input("BUILDMEND_SANDBOX names no sandbox", "set it to bubblewrap or landlock, or unset it"))
            }
        }?;
        Ok(self.sandbox.get_or_init(|| sandbox))
    }

    fn bubblewrap(&self) -> Result<Sandbox> {
        match programs::find("bwrap") {
            Some(bwrap) if Sandbox::knows_overlays(&bwrap) => self.probe(&bwrap),
            older => match (
                self.own_bubblewrap().and_then(|own| self.probe(&own)),
                older,
            ) {
                // It does without overlays, but AppArmor may let no other start, and it needs no download.
                (Err(error @ (Error::Machine(_) | Error::Network(_))), Some(older)) => {
                    self.probe(&older).map_err(|_| error)
                }
                (own, _) => own,
            },
        }
    }

    fn probe(&self, program: &Utf8Path) -> Result<Sandbox> {
        let scratch = self.home.scratch()?;
        let probed = Sandbox::probe_bubblewrap(program, &scratch);
        files::remove_tree(&scratch)?;
        probed
    }

    /// The newest package of that name that would run on this machine.
    pub fn newest_from_conda_forge(&self, name: &str) -> Result<Package> {
        let packages = self.solve_for_this_machine(&[Spec::new(name, "")])?;
        let package = packages
            .unwrap_or_default()
            .into_iter()
            .find(|package| package.requested);
        package.ok_or_else(|| {
            Error::machine(
                format!("conda-forge has no {name} for this machine"),
                "check your mirror",
            )
        })
    }

    /// The versions of those of `names` that the archive of `base` has. None where it has no such archive.
    pub fn versions_in_the_archive(
        &self,
        base: &Base,
        names: &[&str],
    ) -> Result<Option<BTreeMap<String, String>>> {
        let root = bases::open(self, base)?;
        Apt::of(self, &root)
            .map(|apt| apt.upstream_versions(names))
            .transpose()
    }

    pub(crate) fn solve_for_this_machine(&self, wanted: &[Spec]) -> Result<Resolution> {
        self.conda
            .solve(wanted, &[], &base::glibc_version("/".into()), &[])
    }

    /// The user's own git, so that their keys and mirrors hold, or else conda-forge's.
    pub fn git(&self) -> Result<Utf8PathBuf> {
        let own = || {
            Ok(self
                .own_program(Spec::new("git", ""), write_git_launcher)?
                .join("git"))
        };
        programs::find("git").map_or_else(own, Ok)
    }

    pub fn uv(&self) -> Result<Utf8PathBuf> {
        Ok(self
            .own_program(Spec::new("uv", ">=0.12"), |_| Ok(()))?
            .join("bin/uv"))
    }

    fn own_bubblewrap(&self) -> Result<Utf8PathBuf> {
        Ok(self
            .own_program(Spec::new("bubblewrap", ">=0.11"), |_| Ok(()))?
            .join("bin/bwrap"))
    }

    /// The prefix of a program from conda-forge that runs outside the sandbox. `finish` adapts it, once.
    fn own_program(
        &self,
        wanted: Spec,
        finish: impl FnOnce(&Utf8Path) -> Result<()>,
    ) -> Result<Utf8PathBuf> {
        let prefix = self.home.folder("conda")?.join(&wanted.name);
        cache::keep(&prefix, &self.reporter, |partial| {
            let packages = self
                .solve_for_this_machine(std::slice::from_ref(&wanted))?
                .map_err(|why| {
                    Error::machine(
                        format!("this machine has no {wanted}, nor does conda-forge: {why}"),
                        format!("install {wanted}"),
                    )
                })?;
            self.conda.link(&packages, partial, &prefix)?;
            finish(partial)
        })?;
        Ok(prefix)
    }
}

/// By itself conda-forge's git breaks when the home moves, and trusts only the certificates that come with it.
fn write_git_launcher(prefix: &Utf8Path) -> Result<()> {
    const LAUNCHER: &str = r#"#!/bin/sh
here=${0%/*}
GIT_EXEC_PATH=$here/libexec/git-core GIT_CONFIG_SYSTEM=$here/gitconfig GIT_TEMPLATE_DIR= exec "$here/bin/git" "$@"
"#;
    let setting = programs::certificates()
        .map(|bundle| format!("[http]\nsslCAInfo = {:?}\n", bundle.as_str()));
    files::write_whole(&prefix.join("gitconfig"), setting.unwrap_or_default())?;
    Ok(files::write_script(&prefix.join("git"), LAUNCHER)?)
}

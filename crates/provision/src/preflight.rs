//! Quick checks that install nothing: of this machine, and of toolchains that other machines are to provision.

use buildmend_model::{Base, Error, Result, Tool, Toolchain};
use buildmend_sandbox::{Job, Mount};
use bytesize::ByteSize;

use crate::build_env::unavailable;
use crate::cuda::{Part, Release, VERSION_PACKAGE};
use crate::toolchain::compilers;
use crate::{Provisioner, Spec, base, identity};

impl Provisioner {
    /// Fails unless the home has `room` bytes free, and a sandbox can write there now.
    pub fn vet_machine(&self, room: u64) -> Result<()> {
        let folder = self.home.folder("tmp")?;
        if self.home.room()? < room {
            let message = format!(
                "the disk of {} has less than {} free",
                self.home.path(),
                ByteSize(room)
            );
            return Err(Error::machine(
                message,
                "free some disk, as with `buildmend gc`",
            ));
        }
        let scratch = tempfile::TempDir::with_prefix_in(crate::SCRATCH_PREFIX, &folder)?;
        let scratch = Mount::writable(scratch.path().to_string_lossy().as_ref(), "/tmp");
        let job = Job::new(
            ["/bin/sh", "-c", "echo >/tmp/probe"],
            [Mount::system("/".into()), vec![scratch]].concat(),
        );
        let finished = self.sandbox()?.run(&job, &self.reporter)?;
        let failure = || {
            Error::machine(
                format!("the sandbox fails: {}", finished.text().trim()),
                "run `buildmend doctor`",
            )
        };
        finished.passed().then_some(()).ok_or_else(failure)
    }

    /// Fails on a slip: a version that conda-forge lacks, or a folder that is not there.
    pub fn vet_choices<'t>(
        &self,
        base: Option<&Base>,
        toolchains: impl Iterator<Item = &'t Toolchain>,
    ) -> Result<()> {
        if let Some(Base::Root(path)) =
            base.filter(|base| matches!(base, Base::Root(path) if !path.exists()))
        {
            return Err(Error::input(
                format!("{path} does not exist"),
                "correct --base",
            ));
        }
        for toolchain in toolchains {
            match toolchain {
                Toolchain::Host => {}
                Toolchain::Pin(tool, version) => self.vet_pin(*tool, version)?,
                Toolchain::Path(_) | Toolchain::Rustup(_) => {
                    drop(identity::folder_of(toolchain, self.platform)?)
                }
            }
        }
        Ok(())
    }

    /// The versions that conda-forge has of a package, in no order.
    pub fn versions_on_conda_forge(&self, name: &str) -> Result<Vec<String>> {
        self.conda.versions(name)
    }

    pub fn versions_of(&self, tool: Tool) -> Result<Vec<String>> {
        match tool {
            Tool::Gcc | Tool::Clang => self
                .conda
                .versions(&compilers::packages(tool, "", self.platform).0[0].name),
            Tool::Rust | Tool::Python => self.conda.versions(tool.name()),
            Tool::Cuda => self.conda.versions(VERSION_PACKAGE),
        }
    }

    /// Says in one line what the solver would in fifty.
    pub(crate) fn vet_cuda(&self, version: &str, glibc: &str) -> Result<()> {
        let mut wanted = Vec::from_iter(
            Part::compiler(self.platform)
                .iter()
                .filter_map(|fix| fix.spec())
                .map(|spec| Spec::new(&spec.name, "")),
        );
        wanted.sort();
        if self
            .conda
            .solve(&wanted, &[Spec::new(VERSION_PACKAGE, version)], glibc, &[])?
            .is_ok()
        {
            return Ok(());
        }
        let newest = self
            .conda
            .solve(&wanted, &[], glibc, &[])?
            .ok()
            .and_then(|packages| Release::of(&packages));
        let range = newest.map_or("none for this base".into(), |newest| {
            format!("releases from 12.0 to {newest}")
        });
        Err(Error::input(
            format!("conda-forge cannot supply cuda={version}: it has {range}"),
            "pin one of those, or use a toolkit of your own with --mount",
        ))
    }

    fn vet_pin(&self, tool: Tool, version: &str) -> Result<()> {
        let wanted = match tool {
            Tool::Gcc | Tool::Clang => compilers::packages(tool, version, self.platform).0,
            Tool::Rust | Tool::Python => vec![Spec::new(tool.name(), version)],
            Tool::Cuda => return self.vet_cuda(version, &base::glibc_version("/".into())),
        };
        let as_pinned = [Spec::new(tool.name(), version)];
        self.solve_for_this_machine(&wanted)?
            .map(drop)
            .map_err(|why| unavailable(&as_pinned, &why))
    }
}

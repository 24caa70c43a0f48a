//! Finds a Python and learns what it holds, by asking it inside a sandbox.

use std::collections::BTreeMap;

use buildmend_host::programs;
use buildmend_model::{Error, Result};
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use super::{holds_the_home, in_place};
use crate::{Environment, Provisioner};

const DESCRIBE: &str = include_str!("describe_python.py");

/// conda-forge's Python asks for these, and would put a pip and a linker of its own before the build's.
pub(crate) const LEAVE_OUT: [&str; 2] = ["pip", "ld_impl_"];

#[derive(Debug, Clone, Deserialize)]
pub struct Python {
    /// Its path in the sandbox.
    pub executable: String,
    pub version: String,
    /// The version of each installed distribution, by normalised name.
    pub installed: BTreeMap<String, String>,
    pub torch: Option<Torch>,
    /// Whether builds see none of its packages.
    #[serde(skip)]
    pub is_isolated: bool,
    /// The packages of the user's own environment, whether or not builds see them.
    #[serde(skip)]
    pub users_packages: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Torch {
    pub version: String,
    /// The CUDA release that it was built with.
    pub cuda: Option<String>,
    /// The directory that it is installed in, beside NVIDIA's wheels.
    pub site: Utf8PathBuf,
}

impl Python {
    /// None where `program` does not run in `environment`.
    pub(crate) fn describe(
        provisioner: &Provisioner,
        environment: &Environment,
        program: &str,
    ) -> Result<Option<Self>> {
        let job = environment.job([program, "-I", "-c", DESCRIBE]);
        let finished = provisioner.sandbox()?.run(&job, &provisioner.reporter)?;
        Ok(finished
            .text()
            .lines()
            .last()
            .and_then(|line| serde_json::from_str(line).ok()))
    }

    pub(crate) fn isolated(self) -> Self {
        Self {
            installed: BTreeMap::new(),
            torch: None,
            is_isolated: true,
            ..self
        }
    }

    /// Whether it meets a project's `requires-python`. A requirement that does not parse is the backend's to report.
    pub(crate) fn meets(&self, requirement: &str) -> bool {
        match (
            requirement.parse::<pep440_rs::VersionSpecifiers>(),
            self.version.parse(),
        ) {
            (Ok(specifiers), Ok(version)) => specifiers.contains(&version),
            _ => true,
        }
    }
}

/// The interpreter behind `python3` on `PATH`, past any shim or virtual environment, with the mount that shows it.
pub(crate) fn on_path() -> Option<(Utf8PathBuf, Option<Mount>)> {
    let executable = programs::ask(
        programs::find("python3")?,
        &["-I", "-S", "-c", "import sys; print(sys.executable)"],
    )?;
    let executable = Utf8Path::new(&executable).canonicalize_utf8().ok()?;
    let prefix = executable.parent()?.parent()?;
    (!holds_the_home(prefix)).then(|| (executable.clone(), in_place(prefix)))
}

/// The interpreter of the user's own environment, and the mounts that show the environment and what it links to.
pub(crate) fn users_own(path: &Utf8Path) -> Result<(Utf8PathBuf, Vec<Mount>)> {
    let refuse = |why: &str| {
        Error::input(
            format!("--python {path}: {why}"),
            "name a venv or a conda environment, or the python in its bin",
        )
    };
    let candidates = [
        path.join("bin/python"),
        path.join("bin/python3"),
        path.into(),
    ];
    let executable = candidates
        .into_iter()
        .find(|file| file.is_file())
        .ok_or_else(|| refuse("there is no Python there"))?;
    // The last link stays, since that is how Python finds its venv.
    let folder = executable
        .parent()
        .filter(|folder| folder.as_str().contains("/.."))
        .map(Utf8Path::canonicalize_utf8);
    let executable = folder.transpose()?.map_or(executable.clone(), |folder| {
        folder.join(executable.file_name().unwrap_or_default())
    });
    let hops = std::iter::successors(Some(executable.clone()), |link| {
        Some(link.parent()?.join(link.read_link_utf8().ok()?))
    });
    let mut mounts = Vec::new();
    for hop in hops
        .take(16)
        .chain(executable.canonicalize_utf8())
        .chain(base_of_a_venv(&executable))
    {
        let prefix = hop
            .parent()
            .and_then(Utf8Path::parent)
            .filter(|prefix| !prefix.as_str().contains("/.."));
        mounts.extend(
            prefix
                .and_then(in_place)
                .filter(|mount| !mounts.contains(mount)),
        );
    }
    Ok((executable, mounts))
}

/// The interpreter that a venv was made from, which one made with `--copies` does not link to.
fn base_of_a_venv(executable: &Utf8Path) -> Option<Utf8PathBuf> {
    let settings =
        fs_err::read_to_string(executable.parent()?.parent()?.join("pyvenv.cfg")).ok()?;
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    let folder = Utf8Path::new(pairs.find(|(key, _)| key.trim() == "home")?.1.trim());
    let is_of_a_python =
        folder.is_absolute() && folder.join("python3").is_file() && folder != "/bin";
    is_of_a_python.then(|| folder.join("python3"))
}

//! The environment that packages are for.

use buildmend_host::programs;
use buildmend_model::{Error, Result};
use buildmend_source::absolute;
use camino::{Utf8Path, Utf8PathBuf};

#[derive(Debug, Clone)]
pub struct Target {
    pub(crate) python: Utf8PathBuf,
}

impl Target {
    /// As `find`, but where none is named or active it takes the nearest `.venv`, as uv does.
    pub fn find_as_uv(named: Option<&Utf8Path>) -> Result<Self> {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let is_condas_base = std::env::var("CONDA_DEFAULT_ENV").is_ok_and(|name| name == "base");
        if named.is_some() || is_set("VIRTUAL_ENV") || (is_set("CONDA_PREFIX") && !is_condas_base) {
            return Self::find(named);
        }
        let here = absolute(".".into())?;
        let mut venvs = here.ancestors().map(|folder| folder.join(".venv"));
        let nearest = venvs.find(|venv| venv.join("pyvenv.cfg").is_file());
        let nearest = nearest.ok_or_else(|| {
            Error::input(
                "no Python environment is active, and there is no .venv here or above",
                "make one with `uv venv`, or name one with --python",
            )
        })?;
        Self::find(Some(&nearest))
    }

    /// The one that was named, or else the active one.
    pub fn find(named: Option<&Utf8Path>) -> Result<Self> {
        let variable = |name| {
            std::env::var(name)
                .ok()
                .filter(|path| !path.is_empty())
                .map(Utf8PathBuf::from)
        };
        let path = named
            .map(Into::into)
            .or_else(|| variable("VIRTUAL_ENV"))
            .or_else(|| variable("CONDA_PREFIX"));
        let path = path.ok_or_else(|| {
            Error::input(
                "no Python environment is active",
                "activate a venv or a conda environment, or name one with --python",
            )
        })?;
        let on_path = programs::find(path.as_str()).filter(|_| !path.as_str().contains('/'));
        let candidates = [
            path.join("bin/python"),
            path.join("bin/python3"),
            path.clone(),
        ]
        .into_iter()
        .chain(on_path);
        let mut candidates = candidates.filter(|file| file.is_file());
        let python = candidates.next().ok_or_else(|| {
            Error::input(
                format!("there is no Python at {path}"),
                "name a venv or a conda environment with --python",
            )
        })?;
        // The last link stays, since that is how Python finds its venv.
        Ok(Self {
            python: absolute(python.parent().unwrap_or(&python))?
                .join(python.file_name().unwrap_or_default()),
        })
    }
}

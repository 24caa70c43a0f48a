//! What a provider may look at.

use buildmend_build::Builder;
use buildmend_model::{BuildStore, BuildSystem, Cause};
use buildmend_provision::SystemFile;

use crate::need::Need;
use crate::observation::Observation;

pub(crate) struct Context<'a> {
    pub(crate) builder: &'a Builder<'a>,
    pub(crate) build_store: &'a dyn BuildStore,
    /// The best round so far.
    pub(crate) observation: &'a Observation,
    /// The one that asked for the need.
    pub(crate) cause: &'a Cause,
}

impl Context<'_> {
    /// The file of `need`, if the base's archive could supply it. That has one version of each thing, and its Python
    /// modules serve only its own interpreter, outside any venv.
    pub(crate) fn file_for_the_archive<'n>(&self, need: &'n Need) -> Option<&'n SystemFile> {
        let has_other_python = self.observation.system == BuildSystem::Python
            || self.builder.build_env.python.is_some();
        need.file().filter(|file| {
            need.bound.is_none()
                && !(has_other_python && matches!(file, SystemFile::PythonModule(_)))
        })
    }
}

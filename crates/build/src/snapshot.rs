//! A local source, copied as a build would see it, to be built somewhere else.

use buildmend_model::{Request, Result, Source};
use buildmend_provision::Provisioner;
use buildmend_source::{Obtained, obtain};
use camino::Utf8PathBuf;

use crate::workspace::{Workspace, new_id};

/// The copy is removed with it.
pub struct Snapshot {
    pub folder: Utf8PathBuf,
    /// Where in the copy the project is.
    pub subdirectory: Utf8PathBuf,
    pub name: String,
    /// The source with its revision filled in.
    pub exact: Source,
    pub sha256: String,
    _workspace: Workspace,
}

impl Snapshot {
    pub fn take(provisioner: &Provisioner, source: &Source) -> Result<Self> {
        let workspace = Workspace::create(provisioner, &new_id())?;
        let folder = workspace.source();
        let Obtained {
            subdirectory,
            repository,
            name,
            exact,
            sha256,
            ..
        } = obtain(provisioner, &Request::new(source.clone()), &folder)?;
        repository.map_or(Ok(()), |git| {
            git.complete_at(&folder.join(".git"), &provisioner.reporter)
        })?;
        Ok(Self {
            folder,
            subdirectory,
            name,
            exact,
            sha256,
            _workspace: workspace,
        })
    }
}

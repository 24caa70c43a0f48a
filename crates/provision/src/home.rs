//! The one folder that holds all state.

use std::fs::{DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};

use buildmend_host::files;
use buildmend_model::{Error, Result};
use camino::{Utf8Path, Utf8PathBuf};

use crate::owned;

const OWNER_ONLY: u32 = 0o700;
/// Starts the name of whatever is in the home's `tmp` for a while.
pub const SCRATCH_PREFIX: &str = "buildmend-";

#[derive(Debug, Clone)]
pub struct Home(Utf8PathBuf);

impl Home {
    /// `BUILDMEND_HOME`, else `buildmend` in the XDG data folder. Nothing is created, and what is there is made private.
    pub fn from_environment() -> Result<Self> {
        let set = std::env::var_os("BUILDMEND_HOME")
            .filter(|path| !path.is_empty())
            .map(Into::into);
        let path = set.or_else(|| Some(dirs::data_dir()?.join("buildmend")));
        let path = path
            .and_then(|path| std::path::absolute(path).ok())
            .and_then(|path| path.try_into().ok());
        let home = path.map(Self).ok_or_else(|| {
            Error::input(
                "cannot find a folder for buildmend's data",
                "set BUILDMEND_HOME to a path that is valid UTF-8",
            )
        })?;
        home.make_private();
        Ok(home)
    }

    pub fn path(&self) -> &Utf8Path {
        &self.0
    }

    /// The bytes that this user may still write on its disk.
    pub fn room(&self) -> Result<u64> {
        Ok(buildmend_sandbox::machine::free_disk(&self.folder("")?)?)
    }

    /// A folder of the home, created for the owner alone if need be.
    pub fn folder(&self, name: impl AsRef<Utf8Path>) -> Result<Utf8PathBuf> {
        let folder = self.0.join(name);
        let made = DirBuilder::new()
            .recursive(true)
            .mode(OWNER_ONLY)
            .create(&folder);
        made.map_err(|error| {
            std::io::Error::new(error.kind(), format!("cannot create {folder}: {error}"))
        })?;
        Ok(folder)
    }

    /// A new folder for a moment's work. The caller removes it, and `gc` does after a kill.
    pub fn scratch(&self) -> Result<Utf8PathBuf> {
        let mut builder = tempfile::Builder::new();
        let folder = builder
            .prefix(SCRATCH_PREFIX)
            .permissions(Permissions::from_mode(OWNER_ONLY));
        let folder = folder.tempdir_in(self.folder("tmp")?)?.keep();
        Ok(Utf8PathBuf::try_from(folder).map_err(camino::FromPathBufError::into_io_error)?)
    }

    /// A folder that also holds the user's own things keeps its mode, and only buildmend's part of it is closed.
    fn make_private(&self) {
        let is_all_ours = || {
            files::names_in(&self.0)
                .iter()
                .all(|name| owned::TOP_LEVEL.contains(&name.as_str()))
        };
        if is_private(&self.0) || (is_all_ours() && close(&self.0)) {
            return;
        }
        let store = Some(self.0.join("store")).filter(|store| store.join("store.db").exists());
        for path in store.into_iter().chain(owned::entries(self, &[""])) {
            close(&path);
        }
    }
}

fn mode_of(path: &Utf8Path) -> Option<u32> {
    Some(path.metadata().ok()?.permissions().mode())
}

fn is_private(path: &Utf8Path) -> bool {
    mode_of(path).is_none_or(|mode| mode & 0o077 == 0)
}

/// False where it is another user's, or a folder that is there for everyone, like `/tmp`.
fn close(path: &Utf8Path) -> bool {
    const STICKY: u32 = 0o1000;
    let mode = mode_of(path).filter(|mode| mode & STICKY == 0);
    is_private(path)
        || mode.is_some_and(|mode| {
            std::fs::set_permissions(path, Permissions::from_mode(mode & !0o077)).is_ok()
        })
}

//! The one folder that holds all state.

use buildmend_model::{Error, Result};
use camino::{Utf8Path, Utf8PathBuf};

#[derive(Debug, Clone)]
pub struct Home(Utf8PathBuf);

impl Home {
    /// `BUILDMEND_HOME`, else `buildmend` in the XDG data folder. Nothing is created.
    pub fn from_environment() -> Result<Self> {
        let set = std::env::var_os("BUILDMEND_HOME").filter(|path| !path.is_empty()).map(Into::into);
        let path = set.or_else(|| Some(dirs::data_dir()?.join("buildmend")));
        let path = path.and_then(|path| std::path::absolute(path).ok()).and_then(|path| path.try_into().ok());
        path.map(Self).ok_or_else(|| {
            Error::input("there is no home for buildmend's state", "set BUILDMEND_HOME to a path that is valid UTF-8")
        })
    }

    pub fn path(&self) -> &Utf8Path {
        &self.0
    }

    /// The bytes that this user may still write on its disk.
    pub(crate) fn room(&self) -> Result<u64> {
        let disk = rustix::fs::statvfs(self.folder("")?.as_std_path()).map_err(std::io::Error::from)?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// A folder of the home, created if need be.
    pub fn folder(&self, name: impl AsRef<Utf8Path>) -> Result<Utf8PathBuf> {
        let folder = self.0.join(name);
        fs_err::create_dir_all(&folder)?;
        Ok(folder)
    }
}

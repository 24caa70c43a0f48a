//! A venv that a sync makes, which stays only if all of the sync succeeds.

use buildmend_host::files;
use buildmend_model::{Error, Result};
use camino::{Utf8Path, Utf8PathBuf};

pub(super) struct NewVenv {
    path: Utf8PathBuf,
    /// Whether an empty folder was there, as with a container's volume.
    was_there: bool,
    is_kept: bool,
}

impl NewVenv {
    /// Sets aside the one that it is to replace.
    pub(super) fn begin(path: &Utf8Path) -> Result<Self> {
        let path = real(path);
        if !files::names_in(&path).is_empty() {
            if !path.join("pyvenv.cfg").is_file() {
                let message = format!("{path} is no venv, and holds other files");
                return Err(Error::input(message, "move it away"));
            }
            fs_err::rename(&path, aside(&path))?;
        }
        Ok(Self {
            was_there: path.is_dir(),
            path,
            is_kept: false,
        })
    }

    /// Puts back the venv that a sync had set aside when it was killed. Says whether there was one.
    pub(super) fn recover(path: &Utf8Path) -> Result<bool> {
        let path = real(path);
        if !aside(&path).join("pyvenv.cfg").is_file() {
            return Ok(false);
        }
        files::remove_tree(&path)?;
        fs_err::rename(aside(&path), &path)?;
        Ok(true)
    }

    pub(super) fn keep(mut self) -> Result<()> {
        self.is_kept = true;
        // Without this file, what is left of the old one is never put back.
        files::remove_file(&aside(&self.path).join("pyvenv.cfg"))?;
        Ok(files::remove_tree(aside(&self.path))?)
    }

    fn undo(&self) -> Result<()> {
        if Self::recover(&self.path)? {
            return Ok(());
        }
        if !self.was_there {
            return Ok(files::remove_tree(&self.path)?);
        }
        for name in files::names_in(&self.path) {
            let entry = self.path.join(name);
            files::remove_file(&entry).or_else(|_| files::remove_tree(&entry))?;
        }
        Ok(())
    }
}

impl Drop for NewVenv {
    fn drop(&mut self) {
        if !self.is_kept {
            // The next sync puts the old one back, or completes this one.
            let _ = self.undo();
        }
    }
}

fn real(path: &Utf8Path) -> Utf8PathBuf {
    path.canonicalize_utf8().unwrap_or_else(|_| path.into())
}

fn aside(path: &Utf8Path) -> Utf8PathBuf {
    format!("{path}.buildmend-old").into()
}

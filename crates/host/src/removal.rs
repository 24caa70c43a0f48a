//! Removes a tree that a build wrote: of any depth, and with folders that their owner cannot enter.

use std::ffi::CString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, chmodat, fchmod, fstat, openat, unlinkat};
use rustix::io::Errno;

const OPEN_FOLDER: OFlags = OFlags::RDONLY
    .union(OFlags::DIRECTORY)
    .union(OFlags::NOFOLLOW)
    .union(OFlags::CLOEXEC);

/// One that is not there is no error. A link is removed, and never followed.
pub fn remove_tree(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    // The standard library holds a descriptor for each level, and stops at a closed folder.
    let removed = match unlinkat(CWD, path, AtFlags::empty()) {
        Err(Errno::ISDIR) => empty(path).and_then(|()| unlinkat(CWD, path, AtFlags::REMOVEDIR)),
        other => other,
    };
    match removed {
        Err(Errno::NOENT) if path.symlink_metadata().is_err() => Ok(()),
        other => other.map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot remove {}: {error}", path.display()),
            )
        }),
    }
}

/// A folder on the way down.
struct Level {
    inode: u64,
    /// Its folders that are yet to go. The last is the one being emptied.
    folders: Vec<CString>,
}

/// Holds one folder open at a time, and climbs back through `..`.
fn empty(path: &Path) -> Result<(), Errno> {
    let mut here = enter(CWD, path)?;
    let mut levels = vec![remove_files(&here)?];
    while let Some(level) = levels.last() {
        if let Some(name) = level.folders.last() {
            here = enter(&here, name.as_c_str())?;
            levels.push(remove_files(&here)?);
            continue;
        }
        levels.pop();
        let Some(above) = levels.last_mut() else {
            break;
        };
        here = openat(&here, "..", OPEN_FOLDER, Mode::empty())?;
        if fstat(&here)?.st_ino != above.inode {
            return Err(Errno::STALE);
        }
        above
            .folders
            .pop()
            .map_or(Ok(()), |name| unlinkat(&here, name, AtFlags::REMOVEDIR))?;
    }
    Ok(())
}

fn enter(
    above: impl std::os::fd::AsFd,
    name: impl rustix::path::Arg + Copy,
) -> Result<OwnedFd, Errno> {
    let folder = match openat(&above, name, OPEN_FOLDER, Mode::empty()) {
        Err(Errno::ACCESS) => {
            chmodat(&above, name, Mode::RWXU, AtFlags::empty())?;
            openat(&above, name, OPEN_FOLDER, Mode::empty())?
        }
        other => other?,
    };
    if !Mode::from_raw_mode(fstat(&folder)?.st_mode).contains(Mode::RWXU) {
        fchmod(&folder, Mode::RWXU)?;
    }
    Ok(folder)
}

fn remove_files(folder: &OwnedFd) -> Result<Level, Errno> {
    let mut folders = Vec::new();
    for entry in Dir::read_from(folder)?.collect::<Result<Vec<_>, _>>()? {
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        match unlinkat(folder, name, AtFlags::empty()) {
            Err(Errno::ISDIR) => folders.push(name.to_owned()),
            Ok(()) | Err(Errno::NOENT) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Level {
        inode: fstat(folder)?.st_ino,
        folders,
    })
}

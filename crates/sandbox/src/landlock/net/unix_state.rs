//! What a Unix datagram socket is called, and whom it talks to.

use std::path::Path;

use rustix::fs::FileType;
use rustix::io::Errno;

/// What a name stands for.
#[derive(PartialEq, Eq)]
pub(super) enum Key {
    Abstract(Vec<u8>),
    File { device: u64, inode: u64 },
}

#[derive(Default)]
pub(super) struct UnixState {
    pub(super) name: Vec<u8>,
    pub(super) key: Option<Key>,
    /// Its inode and its name.
    pub(super) peer: Option<(u64, Vec<u8>)>,
    /// The thread that is sending on it, and the inode of the receiver.
    pub(super) sending: Option<(i32, u64)>,
}

impl Key {
    pub(super) fn of_the_file(path: &Path) -> Result<Self, Errno> {
        let status = rustix::fs::stat(path)?;
        if FileType::from_raw_mode(status.st_mode) != FileType::Socket {
            return Err(Errno::CONNREFUSED);
        }
        Ok(Self::File {
            device: status.st_dev,
            inode: status.st_ino,
        })
    }
}

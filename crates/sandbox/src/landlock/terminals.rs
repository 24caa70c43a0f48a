//! A job's pseudo-terminals. They lie among the caller's own in `/dev/pts`, so the tracer opens each for the job.
#![expect(
    unsafe_code,
    reason = "rustix gives only a terminal's name, and only with one more feature"
)]

use std::collections::HashMap;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::last_errno;
use super::view::{MULTIPLEXER, TERMINALS};

/// `TIOCGPTPEER`, which opens the other side of a master.
pub(super) const OPEN_PEER: u32 = 0x5441;

/// Each is held by its file, which dies with its master. So a later terminal of the same number is out of reach.
#[derive(Default)]
pub(super) struct Terminals(HashMap<PathBuf, OwnedFd>);

impl Terminals {
    pub(super) fn has(&self, path: &Path) -> bool {
        path.starts_with(TERMINALS) && self.0.get(path).is_some_and(is_alive)
    }

    pub(super) fn count_the_living(&mut self) -> usize {
        self.0.retain(|_, file| is_alive(file));
        self.0.len()
    }

    /// Gives the master.
    pub(super) fn create(&mut self, flags: i32) -> Result<OwnedFd, Errno> {
        let master = open(MULTIPLEXER, flags)?;
        let mut number: libc::c_uint = 0;
        // SAFETY: this request writes one number.
        if unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCGPTN, &raw mut number) } < 0 {
            return Err(last_errno());
        }
        let path = Path::new(TERMINALS).join(number.to_string());
        let file = rustix::fs::open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        self.0.insert(path, file);
        Ok(master)
    }

    pub(super) fn open(&self, path: &Path, flags: i32) -> Result<OwnedFd, Errno> {
        let file = self.0.get(path).ok_or(Errno::NOTTY)?;
        open(&format!("/proc/self/fd/{}", file.as_raw_fd()), flags)
    }
}

fn is_alive(file: &OwnedFd) -> bool {
    rustix::fs::fstat(file).is_ok_and(|status| status.st_nlink > 0)
}

fn open(path: &str, flags: i32) -> Result<OwnedFd, Errno> {
    let asked =
        OFlags::from_bits_retain((flags & (libc::O_ACCMODE | libc::O_NONBLOCK)).cast_unsigned());
    rustix::fs::open(
        path,
        asked | OFlags::NOCTTY | OFlags::CLOEXEC,
        Mode::empty(),
    )
}

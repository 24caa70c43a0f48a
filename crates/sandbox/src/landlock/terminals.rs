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

use super::tracer::{Answer, Tracer};
use super::view::{MULTIPLEXER, TERMINALS, Target};
use super::{last_errno, procfs};
use crate::ptrace::Tracee;

/// `TIOCGPTPEER`, which opens the other side of a master.
pub(super) const OPEN_PEER: u32 = 0x5441;
/// Each holds one of buildmend's descriptors.
const MOST_TERMINALS: usize = 128;

/// Each is held by its file, which dies with its master. So a later terminal of the same number is out of reach.
#[derive(Default)]
pub(super) struct Terminals(HashMap<PathBuf, OwnedFd>);

impl Terminals {
    pub(super) fn has(&self, path: &Path) -> bool {
        path.starts_with(TERMINALS) && self.0.get(path).is_some_and(is_alive)
    }

    fn create(&mut self, flags: i32) -> Result<Answer, Errno> {
        let master = open(MULTIPLEXER, flags)?;
        let mut number: libc::c_uint = 0;
        // SAFETY: this request writes one number.
        if unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCGPTN, &raw mut number) } < 0 {
            return Err(last_errno());
        }
        let path = Path::new(TERMINALS).join(number.to_string());
        let file = rustix::fs::open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        self.0.insert(path, file);
        Ok(Answer::Descriptor(master, flags & libc::O_CLOEXEC != 0))
    }

    fn open(&self, path: &Path, flags: i32) -> Result<Answer, Errno> {
        let file = self.0.get(path).ok_or(Errno::NOTTY)?;
        let terminal = open(&format!("/proc/self/fd/{}", file.as_raw_fd()), flags)?;
        Ok(Answer::Descriptor(terminal, flags & libc::O_CLOEXEC != 0))
    }

    pub(super) fn open_peer(&self, tracee: &Tracee) -> Result<Answer, Errno> {
        let [master, _, flags, ..] = tracee.arguments.map(|argument| argument as i32);
        let number =
            procfs::about_a_descriptor(tracee.id, master, "tty-index:").ok_or(Errno::NOTTY)?;
        self.open(&Path::new(TERMINALS).join(number), flags)
    }
}

impl Tracer {
    /// None if `target` is neither the multiplexer nor one of the job's terminals.
    pub(super) fn open_terminal(
        &mut self,
        tracee: &Tracee,
        target: &Target,
        flags: i32,
    ) -> Option<Result<Answer, Errno>> {
        if flags & libc::O_PATH != 0 {
            return None;
        }
        if target.path == Path::new(MULTIPLEXER) {
            self.terminals.0.retain(|_, file| is_alive(file));
            if self.terminals.0.len() >= MOST_TERMINALS {
                return Some(self.refuse("open(too many terminals)", Errno::NOSPC));
            }
            return Some(self.terminals.create(flags));
        }
        let mut path = target.real.clone();
        if path.starts_with("/proc") {
            // As by `/dev/stdout`.
            path = std::fs::read_link(procfs::as_the_tracee(tracee.id, &path)).ok()?;
        }
        if !self.terminals.has(&path) {
            return None;
        }
        // Only the thread's own `open` would make it the session's terminal. `TIOCSCTTY` still does.
        if flags & libc::O_NOCTTY == 0 && procfs::awaits_a_terminal(tracee.id) {
            self.report("open(a controlling terminal)");
        }
        Some(self.terminals.open(&path, flags))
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

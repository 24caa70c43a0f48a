//! The calls that open one of a job's pseudo-terminals.

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::io::Errno;

use super::procfs;
use super::tracer::{Answer, Tracer};
use super::view::{MULTIPLEXER, TERMINALS, Target};
use crate::ptrace::Tracee;

/// Each holds one of buildmend's descriptors.
const MOST_TERMINALS: usize = 128;

impl Tracer {
    pub(super) fn open_peer(&self, tracee: &Tracee) -> Result<Answer, Errno> {
        let [master, _, flags, ..] = tracee.arguments.map(|argument| argument as i32);
        let number =
            procfs::about_a_descriptor(tracee.id, master, "tty-index:").ok_or(Errno::NOTTY)?;
        let terminal = self
            .terminals
            .open(&Path::new(TERMINALS).join(number), flags)?;
        Ok(given(terminal, flags))
    }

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
            if self.terminals.count_the_living() >= MOST_TERMINALS {
                return Some(self.refuse("open(too many terminals)", Errno::NOSPC));
            }
            let master = self.terminals.create(flags);
            return Some(master.map(|master| given(master, flags)));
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
        let terminal = self.terminals.open(&path, flags);
        Some(terminal.map(|terminal| given(terminal, flags)))
    }
}

fn given(descriptor: OwnedFd, flags: i32) -> Answer {
    Answer::Descriptor(descriptor, flags & libc::O_CLOEXEC != 0)
}

//! Starts a job's first process: sealed, and held until it is traced.
#![expect(unsafe_code, reason = "there is no safe way to run code in a child")]

use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Signal;
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::BpfProgram;

use super::filter;
use crate::ptrace;

/// The first descriptor after the streams.
const GATE: i32 = 3;

/// Gives its id. The calling thread is its tracer, and reaps it. It and all that it starts have `kept` open for good.
pub(super) fn sealed(
    mut command: Command,
    ruleset: OwnedFd,
    filter: BpfProgram,
    kept: Option<i32>,
    terminal: Option<usize>,
) -> io::Result<i32> {
    let guard = kept.map(filter::guarding);
    let (gate, mut opener) = io::pipe()?;
    let checked = |status: libc::c_long| {
        if status < 0 {
            Err(io::Error::last_os_error())
        } else {
            Ok(())
        }
    };
    let seal = move || {
        // It loses the caller's terminal, and shares no process group with anything outside.
        rustix::process::setsid()?;
        if let Some(stream) = terminal {
            // SAFETY: it takes only numbers.
            checked(unsafe { libc::ioctl(stream as i32, libc::TIOCSCTTY, 0) }.into())?;
        }
        let none = CapabilitySet::empty();
        rustix::thread::set_capabilities(
            None,
            CapabilitySets {
                effective: none,
                permitted: none,
                inheritable: none,
            },
        )?;
        rustix::thread::set_no_new_privs(true)?;
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        // SAFETY: these take only numbers, but for `read`, whose buffer has the one byte. No descriptor is used after
        // it is closed. Closing the one on which `spawn` waits lets that return, while this child waits at the gate.
        unsafe {
            checked(libc::syscall(
                libc::SYS_landlock_restrict_self,
                ruleset.as_raw_fd(),
                0,
            ))?;
            seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error())?;
            checked(libc::syscall(libc::SYS_close_range, u32::MAX, u32::MAX, 0))?;
            checked(libc::dup2(gate.as_raw_fd(), GATE).into())?;
            if let Some(kept) = kept {
                checked(libc::fcntl(kept, libc::F_SETFD, 0).into())?;
                libc::syscall(libc::SYS_close_range, GATE + 1, kept - 1, 0);
            }
            libc::syscall(libc::SYS_close_range, kept.unwrap_or(GATE) + 1, u32::MAX, 0);
            if guard
                .as_ref()
                .is_some_and(|guard| seccompiler::apply_filter(guard).is_err())
            {
                libc::_exit(1);
            }
            if libc::read(GATE, [0_u8].as_mut_ptr().cast(), 1) != 1 {
                libc::_exit(1);
            }
            libc::close(GATE);
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and allocates nothing.
    let mut child = unsafe { command.pre_exec(seal) }.spawn()?;
    let id = child.id().cast_signed();
    if let Err(error) = ptrace::seize(id, libc::PTRACE_O_EXITKILL) {
        drop(opener);
        child.wait()?;
        return Err(io::Error::other(format!(
            "ptrace is not allowed here: {error}"
        )));
    }
    // Where memory runs out, the kernel is to give the build up first. Some containers refuse even that.
    let _ = std::fs::write(format!("/proc/{id}/oom_score_adj"), "1000");
    opener.write_all(b"g").map(|()| id)
}

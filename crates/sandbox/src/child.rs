//! What a child does between its fork and its program.
#![expect(unsafe_code, reason = "there is no safe way to run code in a child")]

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{Signal, chdir, getpid, getppid, set_parent_process_death_signal};

/// Has the child killed when the thread that started it ends.
///
/// Every command that starts under a seccomp listener needs this. Until its program runs, the child holds a copy of the
/// listener, and of buildmend's locks. If buildmend were killed just then, the child would wait for its own answer for ever.
pub(crate) fn end_with_its_parent(command: &mut Command) {
    let parent = getpid();
    let tie = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        if getppid() != Some(parent) {
            return Err(Errno::SRCH.into());
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and allocates nothing.
    unsafe { command.pre_exec(tie) };
}

/// `Command::current_dir` would act before [`end_with_its_parent`], by a call that a trace holds.
pub(crate) fn start_in_the_root(command: &mut Command) {
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(chdir(c"/")?)) };
}

/// Gives the child these files as its descriptors 3 and 4.
pub(crate) fn pass_as_three_and_four(command: &mut Command, files: [OwnedFd; 2]) {
    let place = move || {
        // Either may have the other's number.
        let copies = [
            fcntl_dupfd_cloexec(&files[0], 5)?,
            fcntl_dupfd_cloexec(&files[1], 5)?,
        ];
        for (number, file) in (3..).zip(&copies) {
            // SAFETY: it takes only numbers, and the child has no more use for what it had under them.
            if unsafe { libc::dup2(file.as_raw_fd(), number) } < 0 {
                return Err(std::io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and allocates nothing.
    unsafe { command.pre_exec(place) };
}

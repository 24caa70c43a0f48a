//! What a child does between its fork and its program.
#![expect(unsafe_code, reason = "there is no safe way to run code in a child")]

use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::Errno;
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

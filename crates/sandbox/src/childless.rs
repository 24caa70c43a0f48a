//! Runs a trusted program so that it can start no other, and so none of the code that it downloads.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// Threads still start: where `clone3` is missing, the C library makes them with `clone`, whose flags a filter can read.
#[expect(unsafe_code, reason = "there is no safe way to run code in a child")]
pub fn forbid_children(command: &mut Command) -> io::Result<()> {
    let program = filter().map_err(io::Error::other)?;
    let apply = move || seccompiler::apply_filter(&program).map_err(|_| io::Error::last_os_error());
    // SAFETY: the closure makes two system calls, and allocates nothing.
    unsafe { command.pre_exec(apply) };
    Ok(())
}

fn filter() -> Result<BpfProgram, seccompiler::BackendError> {
    let is_no_thread =
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(libc::CLONE_THREAD as u64), 0)?;
    let calls = [
        (libc::SYS_clone, vec![SeccompRule::new(vec![is_no_thread])?]),
        (libc::SYS_clone3, Vec::new()),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_fork, Vec::new()),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_vfork, Vec::new()),
    ];
    let missing = SeccompAction::Errno(libc::ENOSYS as u32);
    SeccompFilter::new(calls.into(), SeccompAction::Allow, missing, std::env::consts::ARCH.try_into()?)?.try_into()
}

#[cfg(test)]
#[test]
fn a_shell_runs_and_can_start_nothing() {
    let mut shell = Command::new("/bin/sh");
    forbid_children(shell.args(["-c", "echo own; /bin/echo other; echo after"])).unwrap();
    let output = String::from_utf8(shell.output().unwrap().stdout).unwrap();
    assert!(output.starts_with("own") && !output.contains("other"), "{output}");
}

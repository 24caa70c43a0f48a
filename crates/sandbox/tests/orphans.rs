//! A kill leaves no child behind that holds the killed program's files and locks.
#![expect(
    unsafe_code,
    reason = "the kill has to come between the child's fork and its program"
)]

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};

const IS_THE_VICTIM: &str = "BUILDMEND_TEST_IS_THE_VICTIM";

/// Starts a gated command whose child kills this process just before its program would run.
fn be_killed_while_a_child_starts() {
    let victim = getpid();
    let kill_the_victim = move || {
        kill_process(victim, Signal::KILL)?;
        std::thread::sleep(std::time::Duration::from_millis(200));
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and allocates nothing.
    let run = |command: &mut Command| unsafe { command.pre_exec(kill_the_victim) }.status();
    let _ = buildmend_sandbox::gated(Command::new("/bin/true"), |_| true, run);
}

#[test]
fn a_child_that_was_just_starting_ends_with_its_parent() {
    if std::env::var_os(IS_THE_VICTIM).is_some() {
        return be_killed_while_a_child_starts();
    }
    let mut this_test = Command::new(std::env::current_exe().unwrap());
    this_test
        .env(IS_THE_VICTIM, "1")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .process_group(0);
    let mut victim = this_test.spawn().unwrap();
    let inherited = victim.stderr.take().unwrap();

    // The pipe hangs up once no process holds it.
    let mut waiting = [PollFd::new(&inherited, PollFlags::empty())];
    poll(
        &mut waiting,
        Some(&Timespec {
            tv_sec: 30,
            tv_nsec: 0,
        }),
    )
    .unwrap();
    let has_ended = waiting[0].revents().contains(PollFlags::HUP);
    if !has_ended {
        kill_process_group(Pid::from_child(&victim), Signal::KILL).unwrap();
    }
    assert_eq!(victim.wait().unwrap().signal(), Some(libc::SIGKILL));
    assert!(has_ended);
}

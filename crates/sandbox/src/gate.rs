//! Runs a trusted program so that it cannot start the code that it downloads.

use std::io;
use std::path::Path;
use std::sync::mpsc;

use rustix::event::{PollFd, PollFlags, poll};

use crate::trace::{Listener, Memory};

/// Within `work`, `program` can start only what has an argument that `allows` accepts. Nothing untrusted runs meanwhile,
/// so nothing races the check.
pub fn gated<T: Send>(program: &Path, allows: impl Fn(&str) -> bool, work: impl FnOnce() -> T + Send) -> io::Result<T> {
    let (program, (ended, working), (send, receive)) = (program.canonicalize()?, io::pipe()?, mpsc::channel());
    // A filter binds the thread that sets it, for good, and whatever that starts.
    let filtered = move || {
        let _until_it_ends = working;
        let _ = send.send(Listener::install(&[libc::SYS_execve, libc::SYS_execveat])?);
        Ok(work())
    };
    let serve = |listener: Listener| loop {
        let mut waiting = [PollFd::new(&listener, PollFlags::IN), PollFd::new(&ended, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut waiting, None))?;
        if !waiting[0].revents().contains(PollFlags::IN) {
            return io::Result::Ok(());
        }
        let Some(call) = listener.receive()? else { continue };
        let is_another =
            std::fs::read_link(format!("/proc/{}/exe", call.process)).is_ok_and(|caller| caller != program);
        let arguments =
            || Memory::of(call.process).filter(|_| call.number == libc::SYS_execve)?.texts(call.arguments[1]);
        match is_another || arguments().is_some_and(|all| all.iter().any(|argument| allows(argument))) {
            true => listener.resume(&call)?,
            false => listener.fail(&call, libc::EPERM)?,
        }
    };
    std::thread::scope(|scope| {
        let thread = scope.spawn(filtered);
        let served = receive.recv().map_or(Ok(()), serve);
        served.and(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

#[cfg(test)]
#[test]
fn a_shell_starts_only_what_is_allowed() {
    let shell = || std::process::Command::new("/bin/sh").args(["-c", "/bin/echo allowed; /bin/echo other; :"]).output();
    assert_eq!(
        gated("/bin/sh".as_ref(), |argument| argument == "allowed", shell).unwrap().unwrap().stdout,
        b"allowed\n"
    );
}

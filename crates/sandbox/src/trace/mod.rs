//! Watches which programs a job starts.
//!
//! A seccomp filter has the kernel hold each traced call until buildmend has read its arguments. That needs no privilege
//! and nothing in the sandbox, and unlike ptrace it leaves debuggers and sanitizers working. A job can race the reading,
//! so a trace is as untrusted as a log, and is never used to allow or forbid anything.

mod memory;
mod seccomp;

use std::io;
use std::sync::mpsc;

use camino::Utf8PathBuf;
use memory::Memory;
use rustix::event::{PollFd, PollFlags, poll};
use seccomp::{Call, Listener};

/// A program that a job started.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exec {
    /// In the sandbox, as the caller named it, and absolute.
    pub program: Utf8PathBuf,
    /// Without the program's own name.
    pub arguments: Vec<String>,
    pub folder: Utf8PathBuf,
}

/// Is told of each program. The next one waits for it, so it must be quick.
pub type Observer<'o> = &'o mut dyn FnMut(Exec);

/// Runs `work` on a thread whose child processes are traced. None, with `work` not run, where the kernel refuses.
pub(crate) fn during<T: Send>(work: impl FnOnce() -> T + Send, observer: Observer<'_>) -> io::Result<Option<T>> {
    let (ended, working) = io::pipe()?;
    let (send, receive) = mpsc::channel();
    // A filter binds the thread that sets it, for good, and whatever that starts.
    let filtered = move || {
        let _until_it_ends = working;
        send.send(Listener::install(&[libc::SYS_execve]).ok()?).ok()?;
        Some(work())
    };
    std::thread::scope(|scope| {
        let thread = scope.spawn(filtered);
        let served = receive.recv().map_or(Ok(()), |listener| serve(listener, &ended, observer));
        let result = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        served.map(|()| result)
    })
}

fn serve(listener: Listener, ended: &io::PipeReader, observer: Observer<'_>) -> io::Result<()> {
    loop {
        let mut waiting = [PollFd::new(&listener, PollFlags::IN), PollFd::new(ended, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut waiting, None))?;
        if !waiting[0].revents().contains(PollFlags::IN) {
            return Ok(());
        }
        let Some(call) = listener.receive()? else { continue };
        let exec = read_exec(&call);
        listener.resume(&call)?;
        exec.into_iter().for_each(&mut *observer);
    }
}

/// None for a program that is not there, as most are while a shell searches `PATH`.
fn read_exec(call: &Call) -> Option<Exec> {
    let mut memory = Memory::of(call.process)?;
    let folder = Utf8PathBuf::try_from(std::fs::read_link(format!("/proc/{}/cwd", call.process)).ok()?).ok()?;
    let program: Utf8PathBuf = folder.join(memory.text(call.arguments[0])?).components().collect();
    std::fs::symlink_metadata(format!("/proc/{}/root{program}", call.process)).ok()?;
    Some(Exec { program, arguments: memory.texts(call.arguments[1])?.into_iter().skip(1).collect(), folder })
}

//! Holds a thread's calls by ptrace, where another seccomp listener is in the way. No thread can trace one of its own
//! process, so a child does that, and asks buildmend about each call.
#![expect(unsafe_code, reason = "there is no safe way to run code in a child")]

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};

use libc::c_long;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{PTracer, Pid, Signal, WaitOptions};

use super::Attempt;
use crate::ptrace::{self, Resume, Tracee};
use crate::trace::stop_for_the_tracer;

/// A thread, a call and the address of the arguments.
type Question = [[u8; 8]; 3];

/// Once it is dropped, the calls that it held fail.
pub(super) struct Watcher(Pid);

pub(super) struct Questions(UnixStream);

impl Watcher {
    /// From now on, this thread and all that it starts wait for an answer at each of `calls`.
    pub(super) fn attach(calls: &[c_long]) -> io::Result<(Self, Questions)> {
        // A process can name only one other that may trace it.
        static ATTACHING: Mutex<()> = Mutex::new(());
        let _alone = ATTACHING.lock().unwrap_or_else(PoisonError::into_inner);
        let thread = rustix::thread::gettid().as_raw_nonzero().get();
        let (mut ours, theirs) = UnixStream::pair()?;
        // SAFETY: the child makes only system calls, allocates nothing, and never returns.
        let child = match unsafe { libc::fork() } {
            ..0 => return Err(io::Error::last_os_error()),
            0 => {
                let _ = watch(thread, &theirs);
                // SAFETY: it takes only a number.
                unsafe { libc::_exit(0) }
            }
            child => Pid::from_raw(child).ok_or(io::ErrorKind::NotFound)?,
        };
        let watcher = Self(child);
        drop(theirs);
        // Yama asks for this. A kernel without Yama refuses it, and does not need it.
        let _ = rustix::process::set_ptracer(PTracer::ProcessID(child));
        ours.write_all(b"g")?;
        ours.read_exact(&mut [0]).map_err(|_| {
            io::Error::other("neither a seccomp listener nor ptrace is allowed here")
        })?;
        stop_for_the_tracer(calls)?;
        Ok((watcher, Questions(ours)))
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // It may have ended by itself.
        let _ = rustix::process::kill_process(self.0, Signal::KILL);
        let _ = rustix::io::retry_on_intr(|| {
            rustix::process::waitpid(Some(self.0), WaitOptions::empty())
        });
    }
}

impl Questions {
    /// Returns once the watcher has gone.
    pub(super) fn serve(mut self, decide: impl Fn(Attempt) -> bool) -> io::Result<()> {
        let mut question = Question::default();
        while self.0.read_exact(question.as_flattened_mut()).is_ok() {
            let [thread, call, arguments_at] = question.map(u64::from_ne_bytes);
            let is_allowed = decide(Attempt {
                thread: thread as u32,
                call: call as c_long,
                arguments_at,
            });
            if self.0.write_all(&[is_allowed.into()]).is_err() {
                break;
            }
        }
        Ok(())
    }
}

/// The child's whole life.
fn watch(first: i32, mut buildmend: &UnixStream) -> io::Result<()> {
    // Ctrl-C must reach buildmend alone, and this copy of it must hold none of its locks or pipes.
    rustix::process::setsid()?;
    let kept = buildmend.as_raw_fd();
    // SAFETY: they take only numbers, and no descriptor but `kept` is used again.
    unsafe {
        libc::syscall(libc::SYS_close_range, 0, kept - 1, 0);
        libc::syscall(libc::SYS_close_range, kept + 1, u32::MAX, 0);
    }
    buildmend.read_exact(&mut [0])?;
    ptrace::seize(first, 0)?;
    buildmend.write_all(b"a")?;
    while let Some((thread, status, _)) = ptrace::wait() {
        if !libc::WIFSTOPPED(status) {
            continue;
        }
        let how = match (status >> 16, libc::WSTOPSIG(status)) {
            (libc::PTRACE_EVENT_SECCOMP, _) => {
                // It may have been killed meanwhile.
                let Ok(mut tracee) = Tracee::stopped(thread) else {
                    continue;
                };
                let is_allowed = asks(buildmend, &tracee, first).unwrap_or(false);
                if !is_allowed && tracee.answer((-libc::EPERM).into()).is_err() {
                    continue;
                }
                Resume::Run(0)
            }
            (event, signal) => Resume::untraced(event, signal),
        };
        ptrace::resume(thread, how);
    }
    Ok(())
}

/// Whether buildmend allows the call.
///
/// `first` is buildmend's own thread, and may stop while it holds a lock that the answer needs: `fork` holds all of
/// malloc's. So it is kept running until the answer comes.
fn asks(mut buildmend: &UnixStream, tracee: &Tracee, first: i32) -> io::Result<bool> {
    let question: Question =
        [tracee.id as u64, tracee.call() as u64, tracee.arguments[1]].map(u64::to_ne_bytes);
    buildmend.write_all(question.as_flattened())?;
    while !has_answered(buildmend)? {
        if let Some(status) = ptrace::stop_of(first) {
            let how = Resume::untraced(status >> 16, libc::WSTOPSIG(status));
            ptrace::resume(first, how);
        }
    }
    let mut answer = [0];
    buildmend.read_exact(&mut answer)?;
    Ok(answer == [1])
}

/// Waits for a millisecond at most.
fn has_answered(buildmend: &UnixStream) -> io::Result<bool> {
    let moment = Timespec {
        tv_sec: 0,
        tv_nsec: 1_000_000,
    };
    let mut waiting = [PollFd::new(buildmend, PollFlags::IN)];
    let ready = rustix::io::retry_on_intr(|| poll(&mut waiting, Some(&moment)))?;
    Ok(ready > 0)
}

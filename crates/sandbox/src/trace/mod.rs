//! Watches which programs a job starts, and which paths it asks for.
//!
//! A seccomp filter has the kernel hold each traced call until buildmend has read its arguments. That needs no privilege
//! and nothing in the sandbox, and unlike ptrace it leaves debuggers and sanitizers working. A job can race the reading,
//! so a trace is as untrusted as a log, and is never used to allow or forbid anything.

mod memory;
mod seccomp;

use std::io;
use std::sync::mpsc;

use camino::Utf8PathBuf;
use libc::c_long;
pub(crate) use memory::Memory;
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use seccomp::Call;
pub(crate) use seccomp::{Listener, NATIVE, stop_for_the_tracer};

/// A program that a job started.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exec {
    /// In the sandbox, as the caller named it, and absolute.
    pub program: Utf8PathBuf,
    /// Without the program's own name.
    pub arguments: Vec<String>,
    pub folder: Utf8PathBuf,
}

/// One thing that a job did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TraceEvent {
    Ran(Exec),
    /// It tried to open, examine or run this absolute path, which may not be there.
    AskedFor {
        path: String,
        opens: bool,
    },
}

/// How much to trace. Paths make a configure script slower, and programs cost next to nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Programs,
    Paths,
}

/// The calls that take a path, each with the place of that argument.
const CALLS: &[(c_long, usize)] = &[
    (libc::SYS_execve, 0),
    (libc::SYS_chdir, 0),
    (libc::SYS_faccessat, 1),
    (libc::SYS_faccessat2, 1),
    (libc::SYS_newfstatat, 1),
    (libc::SYS_openat, 1),
    (libc::SYS_openat2, 1),
    (libc::SYS_statx, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lstat, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_stat, 0),
];

/// Is told of each action. The next one waits for it, so it must be quick.
pub type Observer<'o> = &'o mut dyn FnMut(TraceEvent);

/// Runs `work` on a thread whose child processes are traced. None, with `work` not run, where the kernel refuses.
pub(crate) fn during<T: Send>(
    work: impl FnOnce() -> T + Send,
    depth: Depth,
    observer: Observer<'_>,
) -> io::Result<Option<T>> {
    let (ended, working) = io::pipe()?;
    let (send, receive) = mpsc::channel();
    // A filter binds the thread that sets it, for good, and whatever that starts.
    let filtered = move || {
        let _until_it_ends = working;
        let calls = CALLS
            .iter()
            .map(|(call, _)| *call)
            .filter(|call| depth == Depth::Paths || *call == libc::SYS_execve);
        send.send(Listener::install(&calls.collect::<Vec<_>>()).ok()?)
            .ok()?;
        Some(work())
    };
    std::thread::scope(|scope| {
        let thread = scope.spawn(filtered);
        let served = receive
            .recv()
            .map_or(Ok(()), |listener| serve(listener, &ended, depth, observer));
        let result = thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        served.map(|()| result)
    })
}

fn serve(
    listener: Listener,
    ended: &io::PipeReader,
    depth: Depth,
    observer: Observer<'_>,
) -> io::Result<()> {
    while let Some(call) = listener.next_call(ended)? {
        // buildmend's own thread is under the filter too, and reads much of `/proc`.
        let mut memory = (call.process != listener.thread)
            .then(|| Memory::of(call.process))
            .flatten();
        let path = memory
            .as_mut()
            .filter(|_| depth == Depth::Paths)
            .and_then(|memory| read_path(&call, memory));
        let exec = memory
            .filter(|_| call.number == libc::SYS_execve)
            .and_then(|memory| read_exec(&call, memory));
        listener.resume(&call)?;
        let opens = call.number == libc::SYS_openat;
        path.map(|path| TraceEvent::AskedFor { path, opens })
            .into_iter()
            .chain(exec.map(TraceEvent::Ran))
            .for_each(&mut *observer);
    }
    Ok(())
}

fn read_path(call: &Call, memory: &mut Memory) -> Option<String> {
    let (_, place) = CALLS.iter().find(|(number, _)| *number == call.number)?;
    memory
        .text(call.arguments[*place])
        .filter(|path| path.starts_with('/'))
}

/// None for a program that is not there, as most are while a shell searches `PATH`.
fn read_exec(call: &Call, mut memory: Memory) -> Option<Exec> {
    let folder =
        Utf8PathBuf::try_from(std::fs::read_link(format!("/proc/{}/cwd", call.process)).ok()?)
            .ok()?;
    let program: Utf8PathBuf = folder
        .join(memory.text(call.arguments[0])?)
        .components()
        .collect();
    // A link on the way leads from the job's root, and not from this machine's.
    let root = rustix::fs::open(
        format!("/proc/{}/root", call.process),
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
    )
    .ok()?;
    let opened = rustix::fs::openat2(
        root,
        program.as_str(),
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::IN_ROOT,
    );
    if matches!(opened, Err(Errno::NOENT | Errno::NOTDIR)) {
        return None;
    }
    Some(Exec {
        program,
        arguments: memory
            .texts(call.arguments[1])?
            .into_iter()
            .skip(1)
            .collect(),
        folder,
    })
}

//! Follows every process of a job, answers the calls that its filter stops, and ends them all with the first.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, getpgid, kill_process};

use super::calls::{self, Call};
use super::sockets::Sockets;
use super::tracee::{self, Resume, Tracee};
use super::view::View;
use super::{Ports, Trace, filter, procfs, rules, spawn};
use crate::run::Exit;
use crate::trace::Listener;

/// What becomes of a call.
pub(super) enum Answer {
    /// The kernel makes it, with whatever arguments the tracee now has.
    Proceed,
    Return(i64),
    /// With whether it is closed when a program is run.
    Descriptor(OwnedFd, bool),
}

#[derive(Default)]
pub(super) struct Processes(Mutex<Threads>);

#[derive(Default)]
struct Threads {
    /// Each with whether it is its process's first.
    all: HashMap<i32, bool>,
    is_ending: bool,
}

pub(super) fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn kill(thread: i32) {
    // It may have just ended by itself.
    let _ = Pid::from_raw(thread).map(|id| kill_process(id, Signal::KILL));
}

impl Processes {
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        locked(&self.0)
            .all
            .iter()
            .filter(|(_, is_first)| **is_first)
            .map(|(id, _)| format!("/proc/{id}").into())
            .collect()
    }

    /// Those that are just starting are killed when they are first seen.
    pub(super) fn kill_all(&self) {
        let mut threads = locked(&self.0);
        threads.is_ending = true;
        threads.all.keys().copied().for_each(kill);
    }

    fn note(&self, thread: i32) {
        let mut threads = locked(&self.0);
        threads.all.entry(thread).or_insert_with(|| tracee::is_a_process(thread));
        if threads.is_ending {
            kill(thread);
        }
    }

    fn forget(&self, thread: i32) {
        locked(&self.0).all.remove(&thread);
    }

    /// A group cannot span two sessions, so one that has a process of the job has no other.
    fn has_the_group(&self, group: i32) -> bool {
        let group_of = |thread: &i32| getpgid(Pid::from_raw(*thread)).ok().map(|id| id.as_raw_nonzero().get());
        locked(&self.0).all.keys().any(|thread| group_of(thread) == Some(group))
    }
}

pub(super) struct Tracer {
    pub(super) view: View,
    pub(super) sockets: Sockets,
    pub(super) trace: Option<Trace>,
    processes: Arc<Processes>,
    /// The arguments that each thread's running call had before they were changed.
    to_restore: HashMap<i32, [u64; 6]>,
    refused_calls: BTreeSet<String>,
}

type Descriptors = Mutex<HashMap<u32, (OwnedFd, bool)>>;

impl Tracer {
    pub(super) fn new(view: View, ports: Arc<Ports>, processes: Arc<Processes>, trace: Option<Trace>) -> Self {
        Self {
            view,
            sockets: Sockets::new(ports),
            trace,
            processes,
            to_restore: HashMap::new(),
            refused_calls: BTreeSet::new(),
        }
    }

    /// Gives the first process's exit code and processor time. This binds the calling thread to a filter, for good.
    pub(super) fn run(mut self, mut command: Command, folder: &Path, has_network: bool) -> io::Result<Exit> {
        // As the kernel allows one listener, this also keeps the job from overruling its filter with one of its own.
        let listener = Listener::install(&[calls::TAKE_A_DESCRIPTOR])
            .map_err(|error| io::Error::other(format!("seccomp's notifications are not allowed here: {error}")))?;
        command.current_dir(self.view.resolve("/".as_ref(), folder, true)?.real);
        let ((ended, running), descriptors) = (io::pipe()?, Descriptors::default());
        let first = spawn::sealed(command, rules::ruleset(&self.view)?, filter::program(has_network))?;
        self.processes.note(first);
        std::thread::scope(|scope| {
            scope.spawn(|| hand_out(&listener, &ended, &descriptors));
            let _until_they_end = running;
            let (code, cpu_seconds) = self.follow(first, &descriptors);
            Ok(Exit { code, cpu_seconds, refused_calls: std::mem::take(&mut self.refused_calls) })
        })
    }

    fn follow(&mut self, first: i32, descriptors: &Descriptors) -> (i32, f64) {
        let mut ending = None;
        while let Some((thread, status, cpu_seconds)) = tracee::wait() {
            if !libc::WIFSTOPPED(status) {
                self.processes.forget(thread);
                self.to_restore.remove(&thread);
                if thread == first && ending.is_none() {
                    let code =
                        if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { 128 + libc::WTERMSIG(status) };
                    ending = Some((code, cpu_seconds));
                    self.processes.kill_all();
                }
                continue;
            }
            self.processes.note(thread);
            let how = self.stopped(thread, status >> 16, libc::WSTOPSIG(status), descriptors).unwrap_or_else(|_| {
                // A call that could not be dealt with must not go on.
                kill(thread);
                Resume::Run(0)
            });
            tracee::resume(thread, how);
        }
        ending.unwrap_or((128, 0.0))
    }

    fn stopped(&mut self, thread: i32, event: i32, signal: i32, descriptors: &Descriptors) -> io::Result<Resume> {
        const END_OF_A_CALL: i32 = libc::SIGTRAP | 0x80;
        match (event, signal) {
            (libc::PTRACE_EVENT_SECCOMP, _) => return self.intercept(Tracee::stopped(thread)?, descriptors),
            (libc::PTRACE_EVENT_STOP, libc::SIGSTOP | libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU) => {
                return Ok(Resume::StayStopped);
            }
            (libc::PTRACE_EVENT_EXEC, _) => {
                let former = tracee::former_id(thread).filter(|former| *former != thread);
                former.into_iter().for_each(|former| self.processes.forget(former));
                self.to_restore.retain(|id, _| *id != thread && Some(*id) != former);
            }
            (0, END_OF_A_CALL) => {
                if let Some(arguments) = self.to_restore.remove(&thread) {
                    Tracee::stopped(thread)?.restore(arguments)?;
                }
            }
            (0, signal) => return Ok(Resume::Run(signal)),
            _ => {}
        }
        Ok(Resume::Run(0))
    }

    fn intercept(&mut self, mut tracee: Tracee, descriptors: &Descriptors) -> io::Result<Resume> {
        let own = tracee.arguments;
        match calls::traced(tracee.call()).map_or(Err(Errno::NOSYS), |call| self.answer(call, &mut tracee)) {
            Ok(Answer::Proceed) if tracee.arguments == own => {}
            Ok(Answer::Proceed) => {
                self.to_restore.insert(tracee.id, own);
                return tracee.pass_arguments().map(|()| Resume::ToTheEndOfTheCall);
            }
            Ok(Answer::Return(result)) => tracee.answer(result)?,
            Ok(Answer::Descriptor(descriptor, closes)) => {
                locked(descriptors).insert(tracee.id.cast_unsigned(), (descriptor, closes));
                tracee.turn_into(calls::TAKE_A_DESCRIPTOR)?;
            }
            Err(errno) => tracee.answer((-errno.raw_os_error()).into())?,
        }
        Ok(Resume::Run(0))
    }

    fn answer(&mut self, call: Call, tracee: &mut Tracee) -> Result<Answer, Errno> {
        // These are in registers, which the job cannot change while they are looked at.
        let [first, second] = [tracee.arguments[0] as i32, tracee.arguments[1] as i32];
        let if_own = |is_own: bool| if is_own { Ok(Answer::Proceed) } else { Err(Errno::SRCH) };
        match call {
            Call::Open(path, flags) => self.open(tracee, path, flags),
            Call::Examine(path) | Call::Access(path) => self.examine(tracee, path, matches!(call, Call::Access(_))),
            Call::ReadLink(path) => self.read_link(tracee, path),
            Call::Plain(path) => self.translate(tracee, path).map(|_| Answer::Proceed),
            Call::TwoPaths(from, to) => {
                self.translate(tracee, from).and_then(|_| self.translate(tracee, to)).map(|_| Answer::Proceed)
            }
            Call::Refused(name) => {
                self.refused_calls.insert(name.into());
                Err(Errno::NOSYS)
            }
            Call::Execute => self.execute(tracee),
            Call::CurrentFolder => self.current_folder(tracee),
            Call::Change(change, path) => self.change(tracee, change, path),
            Call::Socket => self.sockets.create(tracee),
            Call::Bind => self.bind(tracee),
            Call::Listen => self.sockets.listen(tracee),
            Call::Connect => self.connect(tracee),
            Call::Kill if first < 0 => if_own(first != -1 && self.processes.has_the_group(first.saturating_neg())),
            Call::Kill | Call::OnAProcess => if_own(first == 0 || procfs::is_of_the_job(first)),
            Call::Priority(of_a_process) => {
                if_own(first as u64 == of_a_process && (second == 0 || procfs::is_of_the_job(second)))
            }
        }
    }
}

/// ptrace cannot put a descriptor in a process, and a seccomp listener can.
fn hand_out(listener: &Listener, ended: &io::PipeReader, descriptors: &Descriptors) -> io::Result<()> {
    loop {
        let mut waiting = [PollFd::new(listener, PollFlags::IN), PollFd::new(ended, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut waiting, None))?;
        if !waiting[0].revents().contains(PollFlags::IN) {
            return Ok(());
        }
        let Some(call) = listener.receive()? else { continue };
        let prepared = locked(descriptors).remove(&call.process);
        let given =
            prepared.map_or(Err(Errno::NOSYS.into()), |(descriptor, closes)| listener.give(&call, &descriptor, closes));
        if let Err(error) = given {
            listener.fail(&call, error.raw_os_error().unwrap_or(libc::EIO))?;
        }
    }
}

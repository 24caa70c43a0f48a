//! Follows every process of a job, answers the calls that its filter stops, and ends them all with the first.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use libc::c_long;
use rustix::io::Errno;

use super::calls::{self, Call};
use super::courier::Courier;
use super::filter::{self, Trap};
use super::ipc::IpcObjects;
use super::net::Sockets;
use super::processes::{self, Processes};
use super::scratch::Scratch;
use super::terminals::{self, Terminals};
use super::view::View;
use super::{Ports, Trace, ids, rules, spawn};
use crate::job::HOST_NAME;
use crate::process::Exit;
use crate::ptrace::{self, Resume, SavedCall, Tracee};

/// A hostile job could make up any number of names.
const MOST_REFUSED_CALLS: usize = 32;

/// Runs at the end of a call, and is given its value or its negated error. It gives the call's final value.
pub(super) type Sequel =
    Box<dyn FnOnce(&mut Tracer, &mut Tracee, i64) -> Result<i64, Errno> + Send>;

/// What becomes of a call.
pub(super) enum Answer {
    /// The kernel makes it, with whatever arguments the tracee now has.
    Proceed,
    ProceedThen(Sequel),
    Return(i64),
    /// With whether it is closed when a program is run.
    Descriptor(OwnedFd, bool),
    /// The kernel makes this call in its place.
    Instead(c_long, [u64; 6], Sequel),
    /// The kernel makes this call, and unless its sequel fails, the thread then makes its own again.
    First(c_long, [u64; 6], Sequel),
    /// The thread makes it again.
    Again,
    /// It becomes this call, with the same arguments.
    Become(c_long),
}

/// What is left to do at the end of a running call.
enum Unfinished {
    /// With the arguments that it had before they were changed.
    Own([u64; 6], Option<Sequel>),
    Instead(SavedCall, Sequel),
    First(SavedCall, Sequel),
}

pub(super) struct Tracer {
    pub(super) view: View,
    pub(super) sockets: Sockets,
    pub(super) terminals: Terminals,
    pub(super) ipc: IpcObjects,
    pub(super) scratch: Scratch,
    pub(super) courier: Courier,
    pub(super) trace: Option<Trace>,
    pub(super) processes: Arc<Processes>,
    unfinished: HashMap<i32, Unfinished>,
    refused_calls: BTreeSet<String>,
}

impl Tracer {
    pub(super) fn new(
        view: View,
        ports: Arc<Ports>,
        processes: Arc<Processes>,
        trace: Option<Trace>,
    ) -> io::Result<Self> {
        Ok(Self {
            view,
            sockets: Sockets::new(ports)?,
            terminals: Terminals::default(),
            ipc: IpcObjects::default(),
            scratch: Scratch::new(),
            courier: Courier::default(),
            trace,
            processes,
            unfinished: HashMap::new(),
            refused_calls: BTreeSet::new(),
        })
    }

    /// This binds the calling thread to a filter, for good.
    pub(super) fn run(
        mut self,
        mut command: Command,
        folder: &Path,
        has_network: bool,
    ) -> io::Result<Exit> {
        let counter = self.courier.open()?;
        let channel = self.courier.channel_number();
        command.current_dir(self.view.resolve("/".as_ref(), folder, true)?.real);
        let (ended, running) = io::pipe()?;
        let filter = filter::program(has_network, channel.is_some());
        let first = spawn::sealed(command, rules::ruleset(&self.view)?, filter, channel)?;
        self.processes.note(first);
        let switch = self.sockets.switch();
        let (code, cpu_seconds) = std::thread::scope(|scope| {
            if let Some(counter) = &counter {
                scope.spawn(|| counter.serve(&ended));
            }
            scope.spawn(|| switch.relay(&ended));
            let _until_they_end = running;
            self.follow(first)
        });
        self.refused_calls.extend(switch.refused_calls());
        Ok(Exit {
            code,
            cpu_seconds,
            refused_calls: self.refused_calls,
        })
    }

    /// Notes a call that would have done more under bubblewrap.
    pub(super) fn report(&mut self, name: impl Into<String>) {
        if self.refused_calls.len() < MOST_REFUSED_CALLS {
            self.refused_calls.insert(name.into());
        }
    }

    pub(super) fn refuse(
        &mut self,
        name: impl Into<String>,
        errno: Errno,
    ) -> Result<Answer, Errno> {
        self.report(name);
        Err(errno)
    }

    /// Gives the first process's exit code and processor time.
    fn follow(&mut self, first: i32) -> (i32, f64) {
        let mut ending = None;
        while let Some((thread, status, cpu_seconds)) = ptrace::wait() {
            if !libc::WIFSTOPPED(status) {
                self.processes.forget(thread);
                self.forget_its_state(thread);
                if thread == first && ending.is_none() {
                    let code = if libc::WIFEXITED(status) {
                        libc::WEXITSTATUS(status)
                    } else {
                        128 + libc::WTERMSIG(status)
                    };
                    ending = Some((code, cpu_seconds));
                    self.processes.kill_all();
                }
                continue;
            }
            self.processes.note(thread);
            let how = self
                .stopped(thread, status >> 16, libc::WSTOPSIG(status))
                .unwrap_or_else(|_| {
                    // A call that could not be dealt with must not go on.
                    processes::kill(thread);
                    Resume::Run(0)
                });
            ptrace::resume(thread, how);
        }
        ending.unwrap_or((128, 0.0))
    }

    fn forget_its_state(&mut self, thread: i32) {
        self.unfinished.remove(&thread);
        self.scratch.forget(thread);
        self.courier.forget(thread);
    }

    fn stopped(&mut self, thread: i32, event: i32, signal: i32) -> io::Result<Resume> {
        const END_OF_A_CALL: i32 = libc::SIGTRAP | 0x80;
        match (event, signal) {
            (libc::PTRACE_EVENT_SECCOMP, _) => return self.intercept(Tracee::stopped(thread)?),
            (0, libc::SIGSYS) => return self.trapped(thread),
            (0, END_OF_A_CALL) => self.finish_the_call(Tracee::stopped(thread)?)?,
            (libc::PTRACE_EVENT_EXEC, _) => {
                if let Some(former) = ptrace::former_id(thread).filter(|former| *former != thread) {
                    self.processes.forget(former);
                    self.forget_its_state(former);
                }
                self.forget_its_state(thread);
                self.scratch.start_afresh(thread);
            }
            _ => return Ok(Resume::untraced(event, signal)),
        }
        Ok(Resume::Run(0))
    }

    fn trapped(&mut self, thread: i32) -> io::Result<Resume> {
        match ptrace::trap_code(thread).and_then(Trap::of) {
            Some(Trap::Traced) => self.intercept(Tracee::stopped(thread)?),
            Some(Trap::Refused(refusal)) => {
                self.report(refusal.name);
                Tracee::stopped(thread)?.answer((-refusal.errno).into())?;
                Ok(Resume::Run(0))
            }
            Some(Trap::Foreign) => {
                self.report("32-bit system calls");
                Ok(Resume::Run(libc::SIGSYS))
            }
            None => Ok(Resume::Run(libc::SIGSYS)),
        }
    }

    fn intercept(&mut self, mut tracee: Tracee) -> io::Result<Resume> {
        let own = tracee.arguments;
        let room = self.scratch.room_for(&mut tracee);
        tracee.room = room.clone();
        let mut answer = calls::traced(tracee.call())
            .map_or(Err(Errno::NOSYS), |call| self.answer(call, &mut tracee));
        if let Ok(Answer::Descriptor(descriptor, closes)) = answer {
            answer = self.courier.deliver(&mut tracee, descriptor, closes);
        }
        let used = room.start..tracee.room.start;
        if tracee.shortfall > 0 {
            answer = Ok(Scratch::map(used.end - used.start + tracee.shortfall));
        }
        let Some(unfinished) = carry_out(answer, &mut tracee, own)? else {
            return Ok(Resume::Run(0));
        };
        self.scratch.lend(tracee.id, used);
        self.unfinished.insert(tracee.id, unfinished);
        Ok(Resume::ToTheEndOfTheCall)
    }

    fn finish_the_call(&mut self, mut tracee: Tracee) -> io::Result<()> {
        let Some(unfinished) = self.unfinished.remove(&tracee.id) else {
            return Ok(());
        };
        self.scratch.take_back(tracee.id);
        let result = tracee.result();
        match unfinished {
            Unfinished::Own(arguments, None) => tracee.restore(arguments, result),
            Unfinished::Own(arguments, Some(sequel)) => {
                let result = sequel(self, &mut tracee, result).unwrap_or_else(negated);
                tracee.restore(arguments, result)
            }
            Unfinished::Instead(call, sequel) => {
                tracee.go_back(call);
                let result = sequel(self, &mut tracee, result).unwrap_or_else(negated);
                tracee.answer(result)
            }
            Unfinished::First(call, sequel) => {
                tracee.go_back(call);
                match sequel(self, &mut tracee, result) {
                    Ok(_) => tracee.repeat(),
                    Err(errno) => tracee.answer(negated(errno)),
                }
            }
        }
    }

    fn answer(&mut self, call: Call, tracee: &mut Tracee) -> Result<Answer, Errno> {
        let [first, second, third, ..] = tracee.arguments.map(|argument| argument as i32);
        match call {
            Call::Open(path, flags) => self.open(tracee, path, flags),
            Call::Examine(path) | Call::Access(path) => {
                self.examine(tracee, path, matches!(call, Call::Access(_)))
            }
            Call::Status(path, buffer, owner) => {
                if let Some(path) = path {
                    self.examine(tracee, path, false)?;
                }
                Ok(ids::with_the_owner_disguised(
                    tracee.arguments[buffer],
                    owner,
                ))
            }
            Call::Ids(call) => ids::answer(call, tracee),
            Call::ReadLink(path) => self.read_link(tracee, path),
            Call::Plain(path) => self.translate(tracee, path).map(|_| Answer::Proceed),
            Call::TwoPaths(from, to) => self
                .translate(tracee, from)
                .and_then(|_| self.translate(tracee, to))
                .map(|_| Answer::Proceed),
            Call::Execute => self.execute(tracee),
            Call::CurrentFolder => self.current_folder(tracee),
            Call::Change(change, path) => self.change(tracee, change, path),
            Call::SetAttribute => self.set_attribute(tracee),
            Call::Socket(call) => self.socket_call(call, tracee),
            Call::IpcGet(kind) => self.ipc.get(kind, tracee),
            Call::IpcControl(kind) => self.control_ipc(kind, tracee),
            Call::IpcUse(kind) => self.ipc.if_own(kind, first),
            Call::SystemName => Ok(with_the_jobs_host_name(tracee.arguments[0])),
            Call::Ioctl if second.cast_unsigned() == terminals::OPEN_PEER => {
                self.terminals.open_peer(tracee)
            }
            Call::Ioctl => super::net::ask_about_interfaces(tracee),
            Call::CloseRange => self.courier.close_around_the_channel(tracee),
            Call::Kill => self.signal(first),
            Call::SetSignalOwner if second == libc::F_SETOWN => self.signal(third),
            // Only a filter of the job's own asks for a tracer here.
            Call::SetSignalOwner => Err(Errno::NOSYS),
            Call::OnAProcess => processes::if_of_the_job(first),
            Call::Priority(of_a_process) => self.set_priority(first as u64 == of_a_process, second),
        }
    }
}

/// `own` are the arguments that the call came with.
fn carry_out(
    answer: Result<Answer, Errno>,
    tracee: &mut Tracee,
    own: [u64; 6],
) -> io::Result<Option<Unfinished>> {
    match answer {
        Ok(Answer::Proceed) if tracee.arguments == own => {}
        Ok(Answer::Proceed) => {
            tracee.pass_arguments()?;
            return Ok(Some(Unfinished::Own(own, None)));
        }
        Ok(Answer::ProceedThen(sequel)) => {
            tracee.pass_arguments()?;
            return Ok(Some(Unfinished::Own(own, Some(sequel))));
        }
        Ok(Answer::Instead(call, arguments, sequel)) => {
            return Ok(Some(Unfinished::Instead(
                tracee.divert(call, arguments)?,
                sequel,
            )));
        }
        Ok(Answer::First(call, arguments, sequel)) => {
            return Ok(Some(Unfinished::First(
                tracee.divert(call, arguments)?,
                sequel,
            )));
        }
        Ok(Answer::Again) => tracee.repeat()?,
        Ok(Answer::Become(call)) => tracee.turn_into(call)?,
        Ok(Answer::Return(result)) => tracee.answer(result)?,
        Ok(Answer::Descriptor(..)) => {
            return Err(io::Error::other("the courier has not taken a descriptor"));
        }
        Err(errno) => tracee.answer(negated(errno))?,
    }
    Ok(None)
}

fn negated(errno: Errno) -> i64 {
    (-errno.raw_os_error()).into()
}

/// The value of a call that the kernel has made, or its error.
pub(super) fn checked(result: i64) -> Result<i64, Errno> {
    match result {
        -4095..0 => Err(Errno::from_raw_os_error(-result as i32)),
        _ => Ok(result),
    }
}

/// For `uname`. The job's `/etc/hosts` has this name, and not the machine's.
fn with_the_jobs_host_name(address: u64) -> Answer {
    Answer::ProceedThen(Box::new(move |_, tracee, result| {
        checked(result)?;
        let mut name = HOST_NAME.as_bytes().to_vec();
        name.resize(
            std::mem::offset_of!(libc::utsname, release)
                - std::mem::offset_of!(libc::utsname, nodename),
            0,
        );
        tracee.write(
            address.wrapping_add(std::mem::offset_of!(libc::utsname, nodename) as u64),
            &name,
        )?;
        Ok(0)
    }))
}

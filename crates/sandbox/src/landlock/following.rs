//! Follows every process of a job, answers the calls that its filter stops, and ends them all with the first.

use std::io;
use std::path::Path;
use std::process::Command;

use rustix::io::Errno;

use super::calls::{self, Call};
use super::filter::{self, Trap};
use super::net::interface_calls::ask_about_interfaces;
use super::processes;
use super::scratch::SMALLEST_REGION;
use super::signals;
use super::terminals;
use super::tracer::{Answer, Tracer, Unfinished, checked};
use super::{ids, rules, spawn};
use crate::job::HOST_NAME;
use crate::process::Exit;
use crate::ptrace::{self, Resume, Tracee};

impl Tracer {
    /// This binds the calling thread to a filter, for good.
    pub(super) fn run(
        mut self,
        mut command: Command,
        folder: &Path,
        has_network: bool,
        terminal: Option<usize>,
    ) -> io::Result<Exit> {
        let counter = self.courier.open()?;
        let channel = self.courier.channel_number();
        command.current_dir(self.view.resolve("/".as_ref(), folder, true)?.real);
        let (ended, running) = io::pipe()?;
        let filter = filter::program(has_network, channel.is_some());
        let first = spawn::sealed(
            command,
            rules::ruleset(&self.view)?,
            filter,
            channel,
            terminal,
        )?;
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
            answer = Ok(map_scratch(used.end - used.start + tracee.shortfall));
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
            Call::Entry(entry, path) => self.change_an_entry(tracee, entry, path),
            Call::TwoPaths(pair, from, to) => self.link_or_rename(tracee, pair, [from, to]),
            Call::Execute => self.execute(tracee),
            Call::CurrentFolder => self.current_folder(tracee),
            Call::Change(change, path) => self.change(tracee, change, path),
            Call::SetAttribute => self.set_attribute(tracee),
            Call::Socket(call) => self.socket_call(call, tracee),
            Call::IpcGet(kind) => self
                .ipc
                .get(kind, tracee)
                .map(|id| Answer::Return(id.into())),
            Call::IpcControl(kind) => self.control_ipc(kind, tracee),
            Call::IpcUse(kind) => self.use_ipc(kind, first),
            Call::SystemName => Ok(with_the_jobs_host_name(tracee.arguments[0])),
            Call::Ioctl if second.cast_unsigned() == terminals::OPEN_PEER => self.open_peer(tracee),
            Call::Ioctl => ask_about_interfaces(tracee),
            Call::CloseRange => self.courier.close_around_the_channel(tracee),
            Call::Kill => self.signal(first),
            Call::SetSignalOwner if second == libc::F_SETOWN => self.signal(third),
            // Only a filter of the job's own asks for a tracer here.
            Call::SetSignalOwner => Err(Errno::NOSYS),
            Call::OnAProcess => signals::if_of_the_job(first),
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

/// Has the thread map a region with room for `needed` bytes, before it makes its call again.
fn map_scratch(needed: u64) -> Answer {
    let size = SMALLEST_REGION.max(2 * needed);
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let arguments = [0, size, access as u64, flags as u64, u64::MAX, 0];
    Answer::First(
        libc::SYS_mmap,
        arguments,
        Box::new(move |tracer, tracee, result| {
            let address = checked(result)?.cast_unsigned();
            tracer.scratch.adopt(tracee, address..address + size)?;
            Ok(0)
        }),
    )
}

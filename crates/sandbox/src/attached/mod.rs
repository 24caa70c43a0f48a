//! Runs a job as a shell would: on the caller's input, output, terminal and signals, with a copy of its output kept.
//!
//! The job gets pipes and a terminal of its own. Through the caller's files it could write to what it may only read,
//! and it could type into the caller's terminal.

mod input;
mod output;
mod signals;
mod terminal;

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use buildmend_model::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::fstat;

use self::input::Input;
use self::output::Output;
use self::signals::Forwarding;
use self::terminal::Terminal;
use crate::log::BoundedLog;
use crate::process::{Process, Streams};
use crate::{Ending, Finished, Job, Sandbox};

/// What passed between the caller and a job, beside its output.
#[derive(Debug, Clone, Copy, Default)]
pub struct Attendance {
    pub has_read_input: bool,
    /// Whether it was sent a signal to end, or Ctrl-C.
    pub was_interrupted: bool,
}

impl Sandbox {
    /// No limit holds, but for the size of the copy of its output.
    pub fn attach(&self, job: &Job) -> Result<(Finished, Attendance)> {
        let (clock, terminal) = (Instant::now(), Terminal::like_the_callers()?);
        let forwarding = Forwarding::begin()?;
        let (input, their_input) = Input::open(terminal.as_ref())?;
        let (outputs, [their_output, their_errors]) = open_outputs(terminal.as_ref())?;
        let streams = Streams {
            terminal: terminal.as_ref().map(Terminal::as_the_job_has_it),
            files: [their_input, their_output, their_errors],
        };
        let mut process: Box<dyn Process> = match self {
            Self::Bubblewrap(own) => Box::new(own.start_on(job, streams)?),
            Self::Landlock(own) => Box::new(own.start_on(job, streams)?),
        };
        let (log, group) = (
            Mutex::new(BoundedLog::new(job.limits.log_size)),
            process.group(),
        );
        let (ended, running) = io::pipe()?;
        let (exit, attendance) = std::thread::scope(|scope| {
            let (terminal, ended, log) = (terminal.as_ref(), ended.as_fd(), &log);
            for output in outputs {
                scope.spawn(move || output.relay(ended, log));
            }
            let (signals, stop) = forwarding.with_its_stop();
            let signalled = scope.spawn(move || signals.forward(group, terminal));
            let typed = scope.spawn(move || input.relay(ended));
            let exit = process.finish(false);
            drop(running);
            stop.close();
            let mut attendance = typed.join().unwrap_or_default();
            attendance.was_interrupted |= signalled.join().unwrap_or(true);
            (exit, attendance)
        });
        let (exit, log) = (
            exit?,
            log.into_inner().unwrap_or_else(PoisonError::into_inner),
        );
        let finished = Finished {
            ending: Ending::Exited(exit.code),
            log: log.finish(),
            seconds: clock.elapsed().as_secs_f64(),
            cpu_seconds: exit.cpu_seconds,
            peak_memory: 0,
            refused_calls: exit.refused_calls,
        };
        Ok((finished, attendance))
    }
}

/// Gives the job's standard output and standard error too. Where the caller has one file for both, so has the job.
fn open_outputs(terminal: Option<&Terminal>) -> io::Result<(Vec<Output>, [OwnedFd; 2])> {
    let open = |callers: BorrowedFd<'_>| match terminal {
        Some(terminal) if callers.is_terminal() => {
            let ours = Output::new(terminal.master.try_clone()?, callers)?;
            io::Result::Ok((ours, terminal.slave.try_clone()?))
        }
        _ => {
            let (ours, theirs) = io::pipe()?;
            Ok((Output::new(ours.into(), callers)?, theirs.into()))
        }
    };
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let (first, second) = (fstat(&stdout)?, fstat(&stderr)?);
    let is_one_file = (first.st_dev, first.st_ino) == (second.st_dev, second.st_ino);
    let (output, their_output) = open(stdout.as_fd())?;
    if is_one_file || (stdout.is_terminal() && stderr.is_terminal()) {
        return Ok((vec![output], [their_output.try_clone()?, their_output]));
    }
    let (errors, their_errors) = open(stderr.as_fd())?;
    Ok((vec![output, errors], [their_output, their_errors]))
}

/// Waits until `file` is ready for `flags`, or has been closed. False if the job has `ended` and it is not.
fn is_ready(file: impl AsFd, flags: PollFlags, ended: BorrowedFd<'_>) -> io::Result<bool> {
    let mut both = [
        PollFd::new(&file, flags),
        PollFd::new(&ended, PollFlags::IN),
    ];
    rustix::io::retry_on_intr(|| poll(&mut both, None))?;
    Ok(!both[0].revents().is_empty())
}

fn has_ended(ended: BorrowedFd<'_>) -> bool {
    poll(
        &mut [PollFd::new(&ended, PollFlags::IN)],
        Some(&Timespec::default()),
    ) == Ok(1)
}

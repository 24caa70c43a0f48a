//! Runs a job to its end, or to the first limit that it passes.

use std::fs::File;
use std::io::{self, Read};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use buildmend_model::{Event, Overrun, Reporter, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::bubblewrap::cannot_start;
use crate::landlock::Trace;
use crate::log::BoundedLog;
use crate::masking::Masker;
use crate::meter::Meter;
use crate::process::{Exit, Process};
use crate::{Depth, Ending, Finished, Job, Observer, Sandbox, TraceEvent, trace};

impl Sandbox {
    pub fn run(&self, job: &Job, reporter: &Reporter) -> Result<Finished> {
        self.run_heard(job, reporter, |_| {})
    }

    /// The same, with the output given to `listener` as it comes, and what it does to `observer` if it [can
    /// trace](Self::can_trace).
    pub fn run_traced(
        &self,
        job: &Job,
        reporter: &Reporter,
        listener: impl FnMut(&[u8]) + Send,
        depth: Depth,
        observer: Observer<'_>,
    ) -> Result<Finished> {
        if !self.can_trace() {
            return self.run_heard(job, reporter, listener);
        }
        // The sandbox's first process is none of the job's, and neither is bubblewrap.
        let mut own = if matches!(self, Self::Bubblewrap(_)) {
            2
        } else {
            1
        };
        let mut of_the_job = |action| match action {
            _ if own == 0 => observer(action),
            TraceEvent::Ran(_) => own -= 1,
            TraceEvent::AskedFor { .. } => {}
        };
        if let Self::Bubblewrap(_) = self {
            return trace::during(
                || self.run_heard(job, reporter, listener),
                depth,
                &mut of_the_job,
            )?
            .unwrap_or_else(|| Err(cannot_start("the kernel has refused a system-call filter")));
        }
        let (sender, events) = mpsc::channel();
        std::thread::scope(|scope| {
            let running =
                scope.spawn(|| self.supervise(job, reporter, listener, Some((depth, sender))));
            events.into_iter().for_each(&mut of_the_job);
            running
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// The same, with the output given to `listener` as it comes.
    pub fn run_heard(
        &self,
        job: &Job,
        reporter: &Reporter,
        listener: impl FnMut(&[u8]),
    ) -> Result<Finished> {
        self.supervise(job, reporter, listener, None)
    }

    fn supervise(
        &self,
        job: &Job,
        reporter: &Reporter,
        listener: impl FnMut(&[u8]),
        trace: Option<Trace>,
    ) -> Result<Finished> {
        reporter.proceed()?;
        let mut meter = Meter::start(job);
        let (output, mut process): (_, Box<dyn Process>) = match self {
            Self::Bubblewrap(own) => own
                .start(job)
                .map(|(output, running)| (output, Box::new(running) as _))?,
            Self::Landlock(own) => own
                .start(job, trace)
                .map(|(output, running)| (output, Box::new(running) as _))?,
        };
        let stopped = follow(
            output.into(),
            process.as_ref(),
            &mut meter,
            Masker::new(&job.masked),
            reporter,
            listener,
        )?;
        let Exit {
            code: exit_code,
            cpu_seconds,
            refused_calls,
        } = process.finish(stopped.is_some())?;
        let (seconds, log) = (
            meter.seconds(),
            std::mem::replace(&mut meter.log, BoundedLog::new(0)).finish(),
        );
        let overrun = stopped.or_else(|| meter.check_after(exit_code, &log));
        Ok(Finished {
            ending: overrun.map_or(Ending::Exited(exit_code), Ending::Stopped),
            log,
            seconds,
            cpu_seconds: cpu_seconds.max(meter.cpu_seconds),
            peak_memory: meter.peak_memory,
            refused_calls,
        })
    }
}

/// Collects output until there is no more, or a limit is passed.
fn follow(
    mut output: File,
    process: &dyn Process,
    meter: &mut Meter,
    mut masker: Masker<'_>,
    reporter: &Reporter,
    mut listener: impl FnMut(&[u8]),
) -> Result<Option<Overrun>> {
    let mut buffer = vec![0; 1 << 16];
    let mut latest_line = String::new();
    let mut pause = Duration::from_millis(10);
    let mut next_sample = Instant::now() + pause;
    loop {
        if is_readable(
            &output,
            next_sample.saturating_duration_since(Instant::now()),
        )? {
            let count = output.read(&mut buffer)?;
            let shown = masker.push(&buffer[..count]);
            meter.hear(&shown);
            listener(&shown);
            if count == 0 {
                return Ok(None);
            }
            if let Some(line) = shown.trim_ascii_end().rsplit(|&byte| byte == b'\n').next() {
                latest_line = String::from_utf8_lossy(&line[..line.len().min(200)]).into_owned();
            }
        }
        if Instant::now() >= next_sample {
            reporter.proceed()?;
            if !latest_line.is_empty() {
                reporter.send(Event::Output(&std::mem::take(&mut latest_line)));
            }
            if let Some(limit) = meter.check(process) {
                return Ok(Some(limit));
            }
            pause = (pause * 2).min(Duration::from_millis(100));
            next_sample = Instant::now() + pause;
        }
    }
}

fn is_readable(output: &File, within: Duration) -> io::Result<bool> {
    let timeout = Timespec::try_from(within).map_err(io::Error::other)?;
    match poll(&mut [PollFd::new(output, PollFlags::IN)], Some(&timeout)) {
        Err(Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

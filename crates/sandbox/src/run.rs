//! Runs a job to its end, or to the first limit that it passes.

use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use buildmend_model::{Error, Event, Overrun, Reporter, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::log::BoundedLog;
use crate::masking::Masker;
use crate::meter::Meter;
use crate::refusal::cannot_start;
use crate::{Depth, Ending, Finished, Job, Loopback, Observer, Sandbox, TraceEvent, trace, usage};

/// The sandbox's first process. When it ends, the kernel ends all the others before bubblewrap returns, so nothing
/// outlives a job. It joins the two streams, which leaves the real standard error to bubblewrap alone, and asks the
/// kernel to give up the build first when the machine runs out of memory. It waits until the other end of
/// its standard error has nothing more to say.
const INIT: &str =
    r#"read -r _ <&2; echo 1000 2>/dev/null >/proc/self/oom_score_adj; exec </dev/null 2>&1; umask 022; "$@"; exit $?"#;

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
        // The first two are bubblewrap and the sandbox's first process.
        let mut own = 2;
        let mut of_the_job = |action| match action {
            _ if own == 0 => observer(action),
            TraceEvent::Ran(_) => own -= 1,
            TraceEvent::AskedFor { .. } => {}
        };
        trace::during(|| self.run_heard(job, reporter, listener), depth, &mut of_the_job)?
            .unwrap_or_else(|| Err(cannot_start("the kernel has refused a system-call filter")))
    }

    /// The same, with the output given to `listener` as it comes.
    pub fn run_heard(&self, job: &Job, reporter: &Reporter, listener: impl FnMut(&[u8])) -> Result<Finished> {
        reporter.proceed()?;
        let (info, info_writer) = io::pipe()?;
        let (stderr, theirs) = UnixStream::pair()?;
        let mut meter = Meter::start(job);
        let child = (self.reaper.adopt(&mut self.command(job, &["--as-pid-1", "--info-fd", "0"])?))
            .args(["/bin/sh", "-c", INIT, "sh"])
            .args(&job.command)
            .stdin(info_writer)
            .stdout(Stdio::piped())
            .stderr(OwnedFd::from(theirs))
            .spawn()?;
        let mut running = Running { init: first_process(info), child, stderr };
        if let Some((neighbour, init)) = job.neighbour.as_ref().filter(|_| !job.network).zip(running.init) {
            let (ready, waiting) = mpsc::channel();
            // If the sandbox has failed to start, what follows says why.
            if Loopback::of(init).is_ok_and(|loopback| neighbour.send((loopback, ready)).is_ok()) {
                let _ = waiting.recv();
            }
        }
        let _ = running.stderr.shutdown(Shutdown::Write);
        let stopped = running.follow(&mut meter, Masker::new(&job.masked), reporter, listener)?;
        let (exit_code, cpu_seconds) = running.finish(stopped.is_some())?;
        let (seconds, log) = (meter.seconds(), std::mem::replace(&mut meter.log, BoundedLog::new(0)).finish());
        let overrun = stopped.or_else(|| meter.check_after(exit_code, &log));
        Ok(Finished {
            ending: overrun.map_or(Ending::Exited(exit_code), Ending::Stopped),
            log,
            seconds,
            cpu_seconds: cpu_seconds.max(meter.cpu_seconds),
            peak_memory: meter.peak_memory,
        })
    }
}

/// bubblewrap's first report holds the line `"child-pid": 123,`. It makes none if it fails before it forks.
fn first_process(info: PipeReader) -> Option<Pid> {
    // Reading to the end matters: bubblewrap gives up if the rest of its report meets a closed pipe.
    let report: Vec<String> = BufReader::new(info).lines().map_while(io::Result::ok).take_while(|l| l != "}").collect();
    let number = report.iter().find_map(|line| line.split_once("\"child-pid\":"))?.1;
    Pid::from_raw(number.trim().trim_end_matches(',').parse().ok()?)
}

struct Running {
    child: Child,
    stderr: UnixStream,
    /// None once it may have been reaped, since its number could then be another's.
    init: Option<Pid>,
}

impl Running {
    /// Collects output until there is no more, or a limit is passed.
    fn follow(
        &mut self,
        meter: &mut Meter,
        mut masker: Masker<'_>,
        reporter: &Reporter,
        mut listener: impl FnMut(&[u8]),
    ) -> Result<Option<Overrun>> {
        let (Some(mut output), Some(init)) = (self.child.stdout.take(), self.init) else { return Ok(None) };
        let mut buffer = vec![0; 1 << 16];
        let mut latest_line = String::new();
        let mut pause = Duration::from_millis(10);
        let mut next_sample = Instant::now() + pause;
        loop {
            if is_readable(&output, next_sample.saturating_duration_since(Instant::now()))? {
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
                if let Some(limit) = meter.check(init) {
                    return Ok(Some(limit));
                }
                pause = (pause * 2).min(Duration::from_millis(100));
                next_sample = Instant::now() + pause;
            }
        }
    }

    fn kill(&mut self) {
        if let Some(init) = self.init.take() {
            // It may have just ended by itself.
            let _ = kill_process(init, Signal::KILL);
        }
    }

    /// The exit code, and the processor time of everything that ran.
    fn finish(mut self, kill: bool) -> Result<(i32, f64)> {
        if kill {
            self.kill();
        }
        self.init = None;
        // Wait without reaping: the totals can be read only while the entry in /proc lasts.
        let bubblewrap = Pid::from_child(&self.child);
        rustix::io::retry_on_intr(|| waitid(WaitId::Pid(bubblewrap), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT))
            .map_err(io::Error::from)?;
        let cpu_seconds = usage::cpu_seconds(Path::new(&format!("/proc/{}", self.child.id()))).unwrap_or_default();
        let status = self.child.wait()?;
        let mut refusal = String::new();
        self.stderr.read_to_string(&mut refusal)?;
        match refusal.trim() {
            refusal if status.success() || refusal.is_empty() => Ok((status.code().unwrap_or(128), cpu_seconds)),
            refusal if refusal.contains("execvp") => Err(Error::input(
                format!("the base cannot run /bin/sh: {refusal}"),
                "a base needs a shell that is built for this machine's processor",
            )),
            refusal => Err(cannot_start(refusal)),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
        let _ = self.child.wait();
    }
}

fn is_readable(output: &ChildStdout, within: Duration) -> io::Result<bool> {
    let timeout = Timespec::try_from(within).map_err(io::Error::other)?;
    match poll(&mut [PollFd::new(output, PollFlags::IN)], Some(&timeout)) {
        Err(Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

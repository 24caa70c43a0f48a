//! Runs a job to its end, or to the first limit that it passes.

use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use buildmend_model::{Error, Event, Limit, Limits, Result, Watch};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::log::BoundedLog;
use crate::refusal::cannot_start;
use crate::{Ending, Finished, Job, Sandbox, usage};

/// The sandbox's first process. When it ends, the kernel ends all the others before bubblewrap returns, so nothing
/// outlives a job. It joins the two streams, which leaves the real standard error to bubblewrap alone, and asks the
/// kernel to give up the build first when the machine runs out of memory.
const INIT: &str = r#"echo 1000 2>/dev/null >/proc/self/oom_score_adj; exec </dev/null 2>&1; umask 022; "$@"; exit $?"#;

/// Computing for less than this share of the time is polling, not work.
const IDLE_SHARE: f64 = 0.01;

impl Sandbox {
    pub fn run(&self, job: &Job, watch: &Watch) -> Result<Finished> {
        self.run_heard(job, watch, |_| {})
    }

    /// The same, with the output given to `listener` as it comes.
    pub fn run_heard(&self, job: &Job, watch: &Watch, listener: impl FnMut(&[u8])) -> Result<Finished> {
        watch.proceed()?;
        let (info, info_writer) = io::pipe()?;
        let started = Instant::now();
        let child = self
            .command(job, &["--as-pid-1", "--info-fd", "0"])?
            .args(["/bin/sh", "-c", INIT, "sh"])
            .args(&job.command)
            .stdin(info_writer)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Ctrl-C must reach buildmend alone, which then ends the job in order.
            .process_group(0)
            .spawn()?;
        let mut running = Running { init: first_process(info), child };
        let mut meter = Meter::new(job.limits, started);
        let stopped = running.follow(&mut meter, watch, listener)?;
        let (exit_code, cpu_seconds) = running.finish(stopped.is_some())?;
        Ok(Finished {
            ending: stopped.map_or(Ending::Exited(exit_code), Ending::Stopped),
            log: meter.log.finish(),
            seconds: started.elapsed().as_secs_f64(),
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
    /// None once it may have been reaped, since its number could then be another's.
    init: Option<Pid>,
}

impl Running {
    /// Collects output until there is no more, or a limit is passed.
    fn follow(&mut self, meter: &mut Meter, watch: &Watch, mut listener: impl FnMut(&[u8])) -> Result<Option<Limit>> {
        let (Some(mut output), Some(init)) = (self.child.stdout.take(), self.init) else { return Ok(None) };
        let mut buffer = vec![0; 1 << 16];
        let mut latest_line = String::new();
        let mut pause = Duration::from_millis(10);
        let mut next_sample = Instant::now() + pause;
        loop {
            if is_readable(&output, next_sample.saturating_duration_since(Instant::now()))? {
                let count = output.read(&mut buffer)?;
                if count == 0 {
                    return Ok(None);
                }
                meter.hear(&buffer[..count]);
                listener(&buffer[..count]);
                if let Some(line) = buffer[..count].trim_ascii_end().rsplit(|&byte| byte == b'\n').next() {
                    latest_line = String::from_utf8_lossy(&line[..line.len().min(200)]).into_owned();
                }
            }
            if Instant::now() >= next_sample {
                watch.proceed()?;
                if !latest_line.is_empty() {
                    watch.send(Event::Output(&std::mem::take(&mut latest_line)));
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
        if let Some(mut stderr) = self.child.stderr.take() {
            stderr.read_to_string(&mut refusal)?;
        }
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

/// Holds a job's use against its limits.
struct Meter {
    limits: Limits,
    started: Instant,
    log: BoundedLog,
    peak_memory: u64,
    cpu_seconds: f64,
    /// When it last printed or worked, and its processor time by then.
    last_active: (Instant, f64),
}

impl Meter {
    fn new(limits: Limits, started: Instant) -> Self {
        let log = BoundedLog::new(limits.log_size);
        Self { limits, started, log, peak_memory: 0, cpu_seconds: 0.0, last_active: (started, 0.0) }
    }

    fn hear(&mut self, bytes: &[u8]) {
        self.log.push(bytes);
        self.last_active = (Instant::now(), self.cpu_seconds);
    }

    fn check(&mut self, init: Pid) -> Option<Limit> {
        let limits = self.limits;
        let usage = usage::sample(init, limits.processes, limits.memory);
        self.peak_memory = self.peak_memory.max(usage.memory);
        self.cpu_seconds = self.cpu_seconds.max(usage.cpu_seconds);
        if self.cpu_seconds - self.last_active.1 > limits.silence * IDLE_SHARE {
            self.last_active = (Instant::now(), self.cpu_seconds);
        }
        [
            (Limit::Processes, usage.processes > limits.processes),
            (Limit::Memory, limits.memory.is_some_and(|limit| usage.memory > limit)),
            (Limit::Time, limits.seconds.is_some_and(|limit| self.started.elapsed().as_secs_f64() > limit)),
            (Limit::Silence, self.last_active.0.elapsed().as_secs_f64() > limits.silence),
            (Limit::Output, self.log.total() > (limits.log_size as u64).saturating_mul(Limits::FLOOD)),
        ]
        .into_iter()
        .find_map(|(limit, passed)| passed.then_some(limit))
    }
}

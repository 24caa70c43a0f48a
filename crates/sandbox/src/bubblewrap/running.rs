//! A job while bubblewrap runs it.

use std::fs;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use buildmend_model::{Error, Result};
use rustix::net::{RecvFlags, recv};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use super::{Bubblewrap, Network, cannot_start};
use crate::process::{Exit, OUTLIVE_SIGNALS, Process, Streams};
use crate::usage::{self, Usage};
use crate::{Job, Loopback, child};

/// The sandbox's first process. When it ends, the kernel ends all the others before bubblewrap returns, so nothing
/// outlives a job. It joins the two streams, which leaves the real standard error to bubblewrap alone, and asks the
/// kernel to give up the build first when the machine runs out of memory. It waits until the other end of
/// its standard error has nothing more to say.
const INIT: &str = r#"read -r _ <&2; echo 1000 2>/dev/null >/proc/self/oom_score_adj; exec </dev/null 2>&1; umask 022; "$@"; exit $?"#;

impl Bubblewrap {
    pub(crate) fn start(&self, job: &Job) -> Result<(OwnedFd, Running)> {
        let (output, theirs) = io::pipe()?;
        let running = self.spawn(job, INIT, |command| {
            command.stdout(theirs);
        })?;
        Ok((output.into(), running))
    }

    /// Returns once signals reach the command.
    pub(crate) fn start_on(&self, job: &Job, streams: Streams) -> Result<Running> {
        // The first terminal that a session's leader opens becomes its own.
        let claim = match streams.terminal {
            Some((1, _)) => "true </proc/self/fd/1;",
            Some(_) => "true </proc/self/fd/4;",
            None => "",
        };
        // The shell itself stays silent, as about a command that a signal has ended.
        let init = format!(
            r#"read -r _ <&2; {claim} {OUTLIVE_SIGNALS}; echo >&2; exec <&3 3<&- 2>/dev/null; (exec "$@" 2>&4 4>&-); exit $?"#
        );
        let [input, output, errors] = streams.files;
        let running = self.spawn(job, &init, |command| {
            child::pass_as_three_and_four(command.stdout(output), [input, errors]);
        })?;
        let _ = rustix::io::retry_on_intr(|| recv(&running.stderr, &mut [0], RecvFlags::PEEK));
        Ok(running)
    }

    fn spawn(
        &self,
        job: &Job,
        init: &str,
        give_streams: impl FnOnce(&mut Command),
    ) -> Result<Running> {
        let (info, info_writer) = io::pipe()?;
        let (stderr, theirs) = UnixStream::pair()?;
        let mut command = self.command(job, &["--as-pid-1", "--info-fd", "0"])?;
        give_streams(&mut command);
        let child = (self.reaper.adopt(&mut command))
            .args(["/bin/sh", "-c", init, "sh"])
            .args(&job.command)
            .stdin(info_writer)
            .stderr(OwnedFd::from(theirs))
            .spawn()?;
        // It holds the job's ends of the pipes.
        drop(command);
        let running = Running {
            init: first_process(info),
            child,
            stderr,
        };
        // If the sandbox has failed to start, its end says why.
        if let Some((neighbour, init)) = job
            .neighbour
            .as_ref()
            .filter(|_| !job.network)
            .zip(running.init)
            && let Ok(network) = Network::of(init)
        {
            Loopback::Own(network).introduce(neighbour);
        }
        let _ = running.stderr.shutdown(Shutdown::Write);
        Ok(running)
    }
}

/// bubblewrap's first report holds the line `"child-pid": 123,`. It makes none if it fails before it forks.
fn first_process(info: PipeReader) -> Option<Pid> {
    // Reading to the end matters: bubblewrap gives up if the rest of its report meets a closed pipe.
    let report: Vec<String> = BufReader::new(info)
        .lines()
        .map_while(io::Result::ok)
        .take_while(|l| l != "}")
        .collect();
    let number = report
        .iter()
        .find_map(|line| line.split_once("\"child-pid\":"))?
        .1;
    Pid::from_raw(number.trim().trim_end_matches(',').parse().ok()?)
}

pub(crate) struct Running {
    child: Child,
    stderr: UnixStream,
    /// None once it may have been reaped, since its number could then be another's.
    init: Option<Pid>,
}

impl Running {
    fn kill(&mut self) {
        if let Some(init) = self.init.take() {
            // It may have just ended by itself.
            let _ = kill_process(init, Signal::KILL);
        }
    }
}

impl Process for Running {
    fn sample(&self, max_processes: usize, max_memory: u64) -> Usage {
        let processes = self.init.map(processes).unwrap_or_default();
        let shared = self
            .init
            .filter(|_| !processes.is_empty())
            .and_then(shared_memory)
            .unwrap_or_default();
        usage::sample(&processes, shared, max_processes, max_memory)
    }

    fn group(&self) -> Option<Pid> {
        self.init
    }

    fn finish(&mut self, kill: bool) -> Result<Exit> {
        if kill {
            self.kill();
        }
        self.init = None;
        // Wait without reaping: the totals can be read only while the entry in /proc lasts.
        let bubblewrap = Pid::from_child(&self.child);
        rustix::io::retry_on_intr(|| {
            waitid(
                WaitId::Pid(bubblewrap),
                WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
            )
        })
        .map_err(io::Error::from)?;
        let cpu_seconds = usage::cpu_seconds(Path::new(&format!("/proc/{}", self.child.id())))
            .unwrap_or_default();
        let status = self.child.wait()?;
        let mut refusal = String::new();
        self.stderr.read_to_string(&mut refusal)?;
        match refusal.trim() {
            refusal if status.success() || refusal.is_empty() => {
                Ok(Exit::new(status.code().unwrap_or(128), cpu_seconds))
            }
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

/// The folders of the processes in the sandbox whose first process is `init`; none until it has its own `/proc`.
fn processes(init: Pid) -> Vec<PathBuf> {
    let outside = PathBuf::from(format!("/proc/{}", init.as_raw_nonzero()));
    let inside = outside.join("root/proc");
    let namespace = |process: &Path| fs::read_link(process.join("ns/pid")).ok();
    if namespace(&inside.join("1")).is_none_or(|first| Some(first) != namespace(&outside)) {
        return Vec::new();
    }
    let entries = fs::read_dir(inside).into_iter().flatten().flatten();
    entries
        .filter(|entry| {
            entry
                .file_name()
                .as_encoded_bytes()
                .iter()
                .all(u8::is_ascii_digit)
        })
        .map(|e| e.path())
        .collect()
}

/// What is in `/dev/shm`, which belongs to no process.
fn shared_memory(init: Pid) -> Option<u64> {
    let shm = rustix::fs::statvfs(format!("/proc/{}/root/dev/shm", init.as_raw_nonzero())).ok()?;
    Some(shm.f_blocks.saturating_sub(shm.f_bfree) * shm.f_frsize)
}

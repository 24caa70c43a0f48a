//! The sandbox for machines that allow no namespaces.
//!
//! Landlock and a seccomp filter seal the job. With no mounts to be had, a tracer translates each path that it uses, so
//! that it finds everything where it would under bubblewrap. The job can race that translation, so nothing but its view
//! rests on it: the kernel checks the real path, and what Landlock does not cover, the tracer does for the job itself.

mod allowed;
mod calls;
mod courier;
mod deliveries;
mod exec;
mod filter;
mod following;
mod guarding;
mod ids;
mod ipc;
mod ipc_calls;
mod metadata;
mod net;
mod paths;
mod proc_files;
mod processes;
mod procfs;
mod refusals;
mod rules;
mod scratch;
mod signals;
mod spawn;
mod terminal_calls;
mod terminals;
mod tracer;
mod view;

use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;

use buildmend_host::files;
use buildmend_model::{Error, Reporter, Result};
use camino::{Utf8Path, Utf8PathBuf};
pub use net::ports::Ports;
use processes::Processes;
use rustix::process::Pid;
use tracer::Tracer;
use view::View;

use crate::process::{Exit, OUTLIVE_SIGNALS, Process, Streams};
use crate::usage::{self, Usage};
use crate::{Depth, Job, Loopback, Mount, Sandbox, TraceEvent};

/// The first process, which gives a signal's exit code as a shell does.
const INIT: &str = r#"umask 022; "$@"; exit $?"#;

pub(crate) type Trace = (Depth, mpsc::Sender<TraceEvent>);

#[derive(Debug, Clone)]
pub(crate) struct Landlock {
    /// Each job gets a folder in it, whose name starts with `prefix`.
    scratch: Utf8PathBuf,
    prefix: &'static str,
}

impl Landlock {
    /// Runs one job, to prove that this kernel can keep every rule.
    pub(crate) fn probe(
        scratch: &Utf8Path,
        prefix: &'static str,
    ) -> std::result::Result<Self, String> {
        // A container's first process often reaps no orphans. Those that come to buildmend, the tracer reaps.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))
            .map_err(|error| error.to_string())?;
        let landlock = Self {
            scratch: scratch.into(),
            prefix,
        };
        let mut mounts = Mount::system("/".into());
        mounts.push(Mount::read_only(scratch, "/probe"));
        let script =
            "[ -d /probe ] && read -r _ </proc/self/stat && ! (: >/probe/written) 2>/dev/null";
        match Sandbox::Landlock(landlock.clone()).run(
            &Job::new(["/bin/sh", "-c", script], mounts),
            &Reporter::silent(),
        ) {
            Ok(finished) if finished.passed() => Ok(landlock),
            Ok(finished) => Err(format!(
                "a trial ended as {:?}: {}",
                finished.ending,
                finished.text().trim()
            )),
            Err(error) => Err(error.to_string()),
        }
    }

    pub(crate) fn start(&self, job: &Job, trace: Option<Trace>) -> Result<(OwnedFd, Running)> {
        let (output, theirs): (PipeReader, _) = io::pipe()?;
        let mut command = shell(job, INIT);
        command
            .stdin(std::process::Stdio::null())
            .stdout(theirs.try_clone()?)
            .stderr(theirs);
        Ok((output.into(), self.spawn(job, command, trace, None)?))
    }

    /// On the caller's own streams.
    pub(crate) fn enter(&self, job: &Job) -> Result<i32> {
        self.spawn(job, shell(job, INIT), None, None)?
            .finish(false)
            .map(|exit| exit.code)
    }

    pub(crate) fn start_on(&self, job: &Job, streams: Streams) -> Result<Running> {
        // The shell itself stays silent, as about a command that a signal has ended.
        let init =
            format!(r#"{OUTLIVE_SIGNALS}; exec 4>&2 2>/dev/null; (exec "$@" 2>&4 4>&-); exit $?"#);
        let (mut command, mut job) = (shell(job, &init), job.clone());
        let [input, output, errors] = streams.files;
        command.stdin(input).stdout(output).stderr(errors);
        let (stream, name) = streams.terminal.unzip();
        job.mounts.extend(name.map(|at| Mount::Device {
            from: at.clone(),
            at,
        }));
        self.spawn(&job, command, None, stream)
    }

    /// `terminal` is the stream that is to be its controlling terminal.
    fn spawn(
        &self,
        job: &Job,
        command: Command,
        trace: Option<Trace>,
        terminal: Option<usize>,
    ) -> Result<Running> {
        fs_err::create_dir_all(&self.scratch)?;
        let folder = tempfile::Builder::new()
            .prefix(self.prefix)
            .tempdir_in(&self.scratch)?
            .keep();
        let mut running = Running {
            processes: Arc::default(),
            tracer: None,
            folder,
        };
        let mut view = View::new(&job.all_mounts(), &running.folder)?;
        view.guarded = job.guarded.iter().map(Into::into).collect();
        let ports = Arc::<Ports>::default();
        if let Some(neighbour) = job.neighbour.as_ref().filter(|_| !job.network) {
            Loopback::Shared(Arc::clone(&ports)).introduce(neighbour);
        }
        let tracer = Tracer::new(view, ports, Arc::clone(&running.processes), trace)?;
        let (folder, has_network) = (job.folder.clone(), job.network);
        running.tracer = Some(std::thread::spawn(move || {
            tracer.run(command, folder.as_std_path(), has_network, terminal)
        }));
        Ok(running)
    }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The error of the last call into the C library.
fn last_errno() -> rustix::io::Errno {
    rustix::io::Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(rustix::io::Errno::IO)
}

fn shell(job: &Job, init: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", init, "sh"])
        .args(&job.command)
        .env_clear()
        .envs(&job.private_variables)
        .envs(&job.variables);
    command
}

pub(crate) struct Running {
    processes: Arc<Processes>,
    tracer: Option<JoinHandle<io::Result<Exit>>>,
    folder: PathBuf,
}

impl Process for Running {
    fn sample(&self, max_processes: usize, max_memory: u64) -> Usage {
        let files = walkdir::WalkDir::new(self.folder.join(view::SHARED_MEMORY))
            .into_iter()
            .flatten();
        let sizes = files
            .filter_map(|file| file.metadata().ok())
            .filter(std::fs::Metadata::is_file);
        let shared = sizes
            .map(|file| std::os::unix::fs::MetadataExt::blocks(&file) * 512)
            .sum();
        usage::sample(&self.processes.folders(), shared, max_processes, max_memory)
    }

    fn group(&self) -> Option<Pid> {
        while self.processes.first().is_none() && !self.tracer.as_ref()?.is_finished() {
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
        self.processes.first()
    }

    fn finish(&mut self, kill: bool) -> Result<Exit> {
        if kill {
            self.processes.kill_all();
        }
        let ended = self.tracer.take().map(|tracer| {
            tracer
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        ended.unwrap_or(Ok(Exit::new(128, 0.0))).map_err(|error| {
            Error::machine(
                Error::chain(&error),
                "Landlock needs Linux 5.19, with Landlock, seccomp and ptrace allowed",
            )
            .with_source(error)
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.finish(true);
        // `gc` removes whatever is left.
        let _ = files::remove_tree(&self.folder);
    }
}

//! `/proc`, which a job cannot open for itself: it would show every process's command line.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

const OF_THE_MACHINE: [&str; 9] =
    ["cpuinfo", "meminfo", "stat", "loadavg", "uptime", "version", "filesystems", "devices", "modules"];
/// None is a link, or lets its reader change anything but a thread's name.
const OF_A_PROCESS: [&str; 17] = [
    "auxv",
    "cgroup",
    "cmdline",
    "comm",
    "environ",
    "fd",
    "io",
    "limits",
    "maps",
    "mountinfo",
    "mounts",
    "smaps",
    "smaps_rollup",
    "stat",
    "statm",
    "status",
    "task",
];

/// Whether the calling thread traces it.
pub(super) fn is_of_the_job(thread: i32) -> bool {
    field(thread, "TracerPid:") == Some(rustix::thread::gettid().as_raw_nonzero().get())
}

fn field(thread: i32, name: &str) -> Option<i32> {
    let status = std::fs::read(format!("/proc/{thread}/status")).ok()?;
    String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
}

fn parts(path: &Path) -> Option<Vec<&str>> {
    path.strip_prefix("/proc").ok()?.iter().map(|part| part.to_str()).collect()
}

pub(super) fn is_hidden(path: &Path) -> bool {
    let Some(parts) = parts(path) else { return false };
    let is_of_another = parts.first().and_then(|first| first.parse().ok()).is_some_and(|id| !is_of_the_job(id));
    is_of_another || parts.contains(&"..") || parts.contains(&"root")
}

/// `path` with the meaning that `self` has for `thread`.
pub(super) fn as_the_tracee(thread: i32, path: &Path) -> PathBuf {
    match (path.strip_prefix("/proc/self"), path.strip_prefix("/proc/thread-self")) {
        (Ok(rest), _) => Path::new("/proc").join(field(thread, "Tgid:").unwrap_or(thread).to_string()).join(rest),
        (_, Ok(rest)) => Path::new(&format!("/proc/{thread}/task/{thread}")).join(rest),
        _ if path == Path::new("/proc/mounts") => format!("/proc/{thread}/mounts").into(),
        _ => path.into(),
    }
}

/// None for a path that is left to the kernel, where Landlock decides.
pub(super) fn open(thread: i32, path: &Path, writes: bool) -> Option<Result<OwnedFd, Errno>> {
    let path = as_the_tracee(thread, Some(path).filter(|path| path.starts_with("/proc"))?);
    let is_shown = match parts(&path)?.as_slice() {
        [name] => !writes && OF_THE_MACHINE.contains(name),
        ["sys" | "driver", rest @ ..] => !writes && !rest.contains(&".."),
        [process, name] | [process, "task", _, name] => {
            OF_A_PROCESS.contains(name) && (!writes || *name == "comm") && process.parse().is_ok_and(is_of_the_job)
        }
        _ => false,
    };
    let flags = if writes { OFlags::RDWR } else { OFlags::RDONLY } | OFlags::CLOEXEC | OFlags::NOFOLLOW;
    (is_shown && !is_hidden(&path)).then(|| rustix::fs::open(&path, flags, Mode::empty()))
}

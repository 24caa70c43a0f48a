//! `/proc`, which a job cannot open for itself: it would show every process's command line.

use std::fs;
use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{MemfdFlags, Mode, OFlags};
use rustix::io::Errno;

use super::procfs::{as_the_tracee, is_hidden, is_of_the_job, parts};
use super::tracer::{Answer, Tracer};
use super::view::Target;
use crate::job::HOST_NAME;
use crate::ptrace::Tracee;

#[rustfmt::skip]
const OF_THE_MACHINE: &[&str] = &[
    "cgroups", "cmdline", "cpuinfo", "devices", "diskstats", "filesystems", "loadavg", "meminfo", "modules",
    "partitions", "stat", "swaps", "uptime", "version", "vmstat", "zoneinfo",
];

/// None is a link, or lets its reader change anything.
#[rustfmt::skip]
const OF_A_PROCESS: &[&str] = &[
    "auxv", "cgroup", "children", "cmdline", "cpuset", "environ", "fd", "fdinfo", "gid_map", "io", "limits", "loginuid",
    "maps", "mountinfo", "mounts", "numa_maps", "oom_score", "sched", "schedstat", "smaps", "smaps_rollup", "stat",
    "statm", "status", "task", "uid_map", "wchan",
];

/// A process may write these too.
const SETTINGS_OF_A_PROCESS: &[&str] = &["comm", "coredump_filter", "oom_score_adj"];

impl Tracer {
    pub(super) fn open_in_proc(
        &mut self,
        tracee: &Tracee,
        target: &Target,
        flags: i32,
    ) -> Result<Answer, Errno> {
        let writes = flags & libc::O_ACCMODE != libc::O_RDONLY;
        let closes = flags & libc::O_CLOEXEC != 0;
        if target.path == Path::new("/proc") {
            // If that fails, the listing is out of date.
            let _ = self.list_processes(&target.real);
            return Ok(Answer::Proceed);
        }
        let path = as_the_tracee(tracee.id, &target.real);
        let Some(parts) = parts(&path) else {
            return Ok(Answer::Proceed);
        };
        if !writes && let Some(text) = own_version(&parts) {
            return Ok(Answer::Descriptor(
                file_holding(&text).map_err(|_| Errno::NOMEM)?,
                closes,
            ));
        }
        if is_shown(&parts, writes) && !is_hidden(&path) {
            let access = if writes { OFlags::RDWR } else { OFlags::RDONLY };
            let opened = rustix::fs::open(
                &path,
                access | OFlags::CLOEXEC | OFlags::NOFOLLOW,
                Mode::empty(),
            )?;
            return Ok(Answer::Descriptor(opened, closes));
        }
        // Landlock decides on what a link leads to.
        let is_in_proc = path
            .canonicalize()
            .is_ok_and(|real| real.starts_with("/proc"));
        // Under bubblewrap too, the kernel's settings cannot be written. MPI looks at its symbols, and does without.
        let changes_nothing = matches!(parts[..], ["sys", ..] | ["kallsyms"]);
        if is_in_proc && flags & libc::O_PATH == 0 && !changes_nothing {
            let general = parts.iter().map(|part| {
                if part.parse::<u32>().is_ok() {
                    "N"
                } else {
                    part
                }
            });
            return self.refuse(
                format!("open(/proc/{})", Vec::from_iter(general).join("/")),
                Errno::ACCESS,
            );
        }
        Ok(Answer::Proceed)
    }

    /// Gives `folder`, which stands for `/proc`, an entry for each of the job's processes.
    fn list_processes(&self, folder: &Path) -> io::Result<()> {
        let processes = self.processes.folders();
        for entry in fs::read_dir(folder)?.flatten() {
            if !processes
                .iter()
                .any(|process| process.ends_with(entry.file_name()))
            {
                fs::remove_dir(entry.path())?;
            }
        }
        for name in processes.iter().filter_map(|process| process.file_name()) {
            fs::create_dir_all(folder.join(name))?;
        }
        Ok(())
    }
}

fn is_shown(parts: &[&str], writes: bool) -> bool {
    match parts {
        [process, rest @ ..] if process.parse().is_ok_and(is_of_the_job) => {
            is_shown_of_a_process(rest, writes)
        }
        _ if writes => false,
        ["sys" | "driver" | "pressure", ..] => true,
        [name] => OF_THE_MACHINE.contains(name),
        _ => false,
    }
}

fn is_shown_of_a_process(parts: &[&str], writes: bool) -> bool {
    match parts {
        ["task", _, rest @ ..] => is_shown_of_a_process(rest, writes),
        [name] if SETTINGS_OF_A_PROCESS.contains(name) => true,
        _ if writes => false,
        [] | ["fdinfo", _] | ["attr", "current"] => true,
        [name] => OF_A_PROCESS.contains(name),
        _ => false,
    }
}

/// The text of a file that would differ in namespaces of the job's own.
fn own_version(parts: &[&str]) -> Option<String> {
    match parts {
        ["sys", "kernel", "hostname"] => Some(format!("{HOST_NAME}\n")),
        [
            ..,
            "net",
            name @ ("dev" | "if_inet6" | "route" | "ipv6_route"),
        ] if parts.len() <= 3 => {
            let table = fs::read_to_string(format!("/proc/net/{name}")).ok()?;
            let is_a_heading = |line: &str| line.contains('|') || line.starts_with("Iface");
            let is_of_the_loopback =
                |line: &str| line.split([' ', '\t', ':']).any(|word| word == "lo");
            Some(
                table
                    .split_inclusive('\n')
                    .filter(|line| is_a_heading(line) || is_of_the_loopback(line.trim()))
                    .collect(),
            )
        }
        _ => None,
    }
}

fn file_holding(text: &str) -> io::Result<OwnedFd> {
    let mut file = fs::File::from(rustix::fs::memfd_create("proc", MemfdFlags::CLOEXEC)?);
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file.into())
}

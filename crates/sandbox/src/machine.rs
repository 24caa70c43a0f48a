//! How much memory and disk this machine has, within whatever container it runs in.

use std::fs::read_to_string;
use std::sync::LazyLock;

use camino::Utf8Path;

/// Bytes: the machine's, or those that its control groups allow.
pub fn total_memory() -> u64 {
    static TOTAL: LazyLock<u64> = LazyLock::new(|| {
        let system = rustix::system::sysinfo();
        cgroup_limits().into_iter().fold(
            system.totalram.saturating_mul(system.mem_unit.into()),
            u64::min,
        )
    });
    *TOTAL
}

fn cgroup_limits() -> Vec<u64> {
    let mut limits = Vec::new();
    for line in read_to_string("/proc/self/cgroup")
        .unwrap_or_default()
        .lines()
    {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let limit = |above| {
            read_to_string(format!("{root}{above}/{file}"))
                .ok()?
                .trim()
                .parse::<u64>()
                .ok()
        };
        limits.extend(Utf8Path::new(group).ancestors().filter_map(limit));
    }
    limits
}

/// Bytes that all programs together can still take without swapping.
pub(crate) fn available_memory() -> Option<u64> {
    counter("/proc/meminfo", "MemAvailable:").map(|kibibytes| kibibytes << 10)
}

/// How many processes the kernel has killed for want of memory.
pub(crate) fn out_of_memory_kills() -> Option<u64> {
    counter("/proc/vmstat", "oom_kill ")
}

fn counter(file: &str, name: &str) -> Option<u64> {
    read_to_string(file)
        .ok()?
        .lines()
        .find_map(|line| line.strip_prefix(name))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

/// The bytes that this user may still write on the disk of `folder`.
pub fn free_disk(folder: &Utf8Path) -> std::io::Result<u64> {
    let disk = rustix::fs::statvfs(folder.as_std_path())?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// The files that this user may still create there. None where the disk sets no limit.
pub(crate) fn free_inodes(folder: &Utf8Path) -> Option<u64> {
    rustix::fs::statvfs(folder.as_std_path())
        .ok()
        .filter(|disk| disk.f_files > 0)
        .map(|disk| disk.f_favail)
}

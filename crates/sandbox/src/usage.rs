//! Samples what a sandbox's processes use, from `/proc`.
//!
//! Sampling works alike for root and for an ordinary user, which cgroups do not, and it leaves address space alone,
//! which CUDA and the sanitizers reserve by the terabyte.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::param::{clock_ticks_per_second, page_size};

#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) processes: usize,
    /// Resident bytes that no file backs, so that a compiler's code is not counted once for each job.
    pub(crate) memory: u64,
    pub(crate) cpu_seconds: f64,
}

/// Reads no further than the count where that is past `max_processes`, so that a fork loop cannot outrun it.
/// `shared` is the memory that belongs to no process.
pub(crate) fn sample(
    processes: &[PathBuf],
    shared: u64,
    max_processes: usize,
    max_memory: u64,
) -> Usage {
    let mut usage = Usage {
        processes: processes.len(),
        ..Usage::default()
    };
    if usage.processes <= max_processes {
        usage.cpu_seconds = processes
            .iter()
            .filter_map(|process| cpu_seconds(process))
            .sum();
        usage.memory = processes
            .iter()
            .filter_map(|process| anonymous_memory(process))
            .sum();
        // Forked processes share pages. Sharing them out is slow, so it is done only before a verdict.
        if usage.memory + shared > max_memory {
            usage.memory = processes
                .iter()
                .filter_map(|p| shared_out_memory(p).or_else(|| anonymous_memory(p)))
                .sum();
        }
        usage.memory += shared;
    }
    usage
}

/// The time that a process and the children that it has reaped have spent computing.
pub(crate) fn cpu_seconds(process: &Path) -> Option<f64> {
    let stat = fs::read(process.join("stat")).ok()?;
    // The name, in brackets, may hold anything.
    let fields = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
    let ticks: u64 = fields
        .split_whitespace()
        .skip(11)
        .take(4)
        .filter_map(|field| field.parse::<u64>().ok())
        .sum();
    Some(ticks as f64 / clock_ticks_per_second() as f64)
}

fn anonymous_memory(process: &Path) -> Option<u64> {
    let statm = fs::read_to_string(process.join("statm")).ok()?;
    let mut pages = statm
        .split_whitespace()
        .skip(1)
        .map_while(|field| field.parse::<u64>().ok());
    let (resident, file_backed) = (pages.next()?, pages.next()?);
    Some(resident.saturating_sub(file_backed) * page_size() as u64)
}

fn shared_out_memory(process: &Path) -> Option<u64> {
    let rollup = fs::read_to_string(process.join("smaps_rollup")).ok()?;
    let kibibytes = rollup
        .lines()
        .find_map(|line| line.strip_prefix("Pss_Anon:"))?
        .split_whitespace()
        .next()?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}

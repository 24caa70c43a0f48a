//! Holds a job's use against its limits, and against what the machine can spare.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use buildmend_model::{Limit, Limits, Overrun};
use camino::Utf8PathBuf;

use crate::log::BoundedLog;
use crate::process::Process;
use crate::{Job, machine};

/// Computing for less than this share of the time is polling, not work.
const IDLE_SHARE: f64 = 0.01;
/// What is left free for the store and for other programs, or else a quarter of what was free at the start.
const RESERVED_BYTES: u64 = 1 << 30;
const RESERVED_INODES: u64 = 50_000;
/// A job can fill this much between two samples, and clean up after its failure.
const LITTLE_DISK: u64 = 512 << 20;
const KILLED: i32 = 128 + 9;

pub(crate) struct Meter {
    limits: Limits,
    started: Instant,
    pub(crate) log: BoundedLog,
    pub(crate) peak_memory: u64,
    pub(crate) cpu_seconds: f64,
    /// When it last printed or worked, and its processor time by then.
    last_active: (Instant, f64),
    kills_before: Option<u64>,
    disk: Option<Disk>,
}

struct Disk {
    /// There is at least one.
    folders: Vec<Utf8PathBuf>,
    reserved_bytes: u64,
    reserved_inodes: u64,
    next_walk: Instant,
}

impl Meter {
    pub(crate) fn start(job: &Job) -> Self {
        let (limits, started) = (job.limits, Instant::now());
        let disk = job.scratch.first().map(|folder| Disk {
            folders: job.scratch.clone(),
            reserved_bytes: RESERVED_BYTES.min(machine::free_disk(folder).unwrap_or_default() / 4),
            reserved_inodes: RESERVED_INODES
                .min(machine::free_inodes(folder).unwrap_or_default() / 4),
            next_walk: started,
        });
        Self {
            limits,
            started,
            log: BoundedLog::new(limits.log_size),
            peak_memory: 0,
            cpu_seconds: 0.0,
            last_active: (started, 0.0),
            kills_before: machine::out_of_memory_kills(),
            disk,
        }
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub(crate) fn hear(&mut self, bytes: &[u8]) {
        self.log.push(bytes);
        self.last_active = (Instant::now(), self.cpu_seconds);
    }

    pub(crate) fn check(&mut self, process: &dyn Process) -> Option<Overrun> {
        let limits = self.limits;
        let most_memory = limits.memory.unwrap_or_else(spare_memory);
        let usage = process.sample(limits.processes, most_memory);
        self.peak_memory = self.peak_memory.max(usage.memory);
        self.cpu_seconds = self.cpu_seconds.max(usage.cpu_seconds);
        if self.cpu_seconds - self.last_active.1 > limits.silence * IDLE_SHARE {
            self.last_active = (Instant::now(), self.cpu_seconds);
        }
        let passed = [
            (Limit::Processes, usage.processes > limits.processes),
            (
                Limit::Memory,
                limits.memory.is_some_and(|limit| usage.memory > limit),
            ),
            (
                Limit::Time,
                limits.seconds.is_some_and(|limit| self.seconds() > limit),
            ),
            (
                Limit::Silence,
                self.last_active.0.elapsed().as_secs_f64() > limits.silence,
            ),
            (
                Limit::Output,
                self.log.total() > (limits.log_size as u64).saturating_mul(Limits::FLOOD),
            ),
        ];
        let passed = passed
            .into_iter()
            .find_map(|(limit, passed)| passed.then_some(Overrun::of_an_option(limit)));
        let starves = limits.memory.is_none() && usage.memory > most_memory;
        passed
            .or(starves.then_some(Overrun::of_the_machine(Limit::Memory)))
            .or_else(|| self.disk.as_mut()?.check(limits.disk))
    }

    /// The limit that a job which ended by itself met between two samples. Its own word for that is not enough.
    pub(crate) fn check_after(&mut self, exit_code: i32, log: &[u8]) -> Option<Overrun> {
        if self
            .disk
            .as_mut()
            .is_some_and(|disk| disk.holds_more_than(self.limits.disk))
        {
            return Some(Overrun::of_an_option(Limit::Disk));
        }
        if exit_code == 0 {
            return None;
        }
        let says = |signs: &[&str]| {
            signs
                .iter()
                .any(|sign| memchr::memmem::find(log, sign.as_bytes()).is_some())
        };
        let was_killed = exit_code == KILLED
            || says(&["Killed", "SIGKILL", "signal 9", "signal: 9", "Error 137"]);
        if was_killed && machine::out_of_memory_kills() != self.kills_before {
            return Some(Overrun::of_the_machine(Limit::Memory));
        }
        let disk = self.disk.as_ref()?;
        let has_little = machine::free_disk(&disk.folders[0]).is_ok_and(|free| free < LITTLE_DISK);
        let is_full = disk.is_in_reserve()
            || (has_little && says(&["No space left on device", "or disk is full"]));
        is_full.then_some(Overrun::of_the_machine(Limit::Disk))
    }
}

/// Nine tenths of the machine's memory; but once all programs together have left next to none, a tenth.
fn spare_memory() -> u64 {
    let total = machine::total_memory();
    let is_short = machine::available_memory().is_some_and(|available| available < total / 25);
    total / 10 * if is_short { 1 } else { 9 }
}

impl Disk {
    fn check(&mut self, limit: Option<u64>) -> Option<Overrun> {
        if Instant::now() >= self.next_walk && self.holds_more_than(limit) {
            return Some(Overrun::of_an_option(Limit::Disk));
        }
        self.is_in_reserve()
            .then_some(Overrun::of_the_machine(Limit::Disk))
    }

    fn is_in_reserve(&self) -> bool {
        machine::free_disk(&self.folders[0]).is_ok_and(|free| free < self.reserved_bytes)
            || machine::free_inodes(&self.folders[0])
                .is_some_and(|free| free < self.reserved_inodes)
    }

    /// Walking takes at most a twentieth of the time.
    fn holds_more_than(&mut self, limit: Option<u64>) -> bool {
        let Some(limit) = limit else { return false };
        let clock = Instant::now();
        let entries = self
            .folders
            .iter()
            .flat_map(walkdir::WalkDir::new)
            .flatten();
        let share = |file: std::fs::Metadata| {
            file.blocks() * 512
                / if file.is_dir() {
                    1
                } else {
                    file.nlink().max(1)
                }
        };
        let held: u64 = entries
            .filter_map(|entry| entry.metadata().ok())
            .map(share)
            .sum();
        self.next_walk = Instant::now() + (clock.elapsed() * 20).min(Duration::from_secs(30));
        held > limit
    }
}

//! The threads of a job, which are the only ones that it may signal or steer.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use rustix::process::{Pid, Signal, getpgid, kill_process};

use super::locked;
use crate::ptrace;

#[derive(Default)]
pub(super) struct Processes(Mutex<Threads>);

#[derive(Default)]
struct Threads {
    /// Each with whether it is its process's first.
    all: HashMap<i32, bool>,
    first: Option<i32>,
    is_ending: bool,
}

pub(super) fn kill(thread: i32) {
    // It may have just ended by itself.
    let _ = Pid::from_raw(thread).map(|id| kill_process(id, Signal::KILL));
}

impl Processes {
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        locked(&self.0)
            .all
            .iter()
            .filter(|(_, is_first)| **is_first)
            .map(|(id, _)| format!("/proc/{id}").into())
            .collect()
    }

    /// Those that are just starting are killed when they are first seen.
    pub(super) fn kill_all(&self) {
        let mut threads = locked(&self.0);
        threads.is_ending = true;
        threads.all.keys().copied().for_each(kill);
    }

    pub(super) fn note(&self, thread: i32) {
        let mut threads = locked(&self.0);
        threads.first.get_or_insert(thread);
        threads
            .all
            .entry(thread)
            .or_insert_with(|| ptrace::is_a_process(thread));
        if threads.is_ending {
            kill(thread);
        }
    }

    pub(super) fn first(&self) -> Option<Pid> {
        Pid::from_raw(locked(&self.0).first?)
    }

    pub(super) fn forget(&self, thread: i32) {
        locked(&self.0).all.remove(&thread);
    }

    /// A group cannot span two sessions, so one that has a process of the job has no other.
    pub(super) fn has_the_group(&self, group: i32) -> bool {
        let group_of = |thread: &i32| {
            getpgid(Pid::from_raw(*thread))
                .ok()
                .map(|id| id.as_raw_nonzero().get())
        };
        locked(&self.0)
            .all
            .keys()
            .any(|thread| group_of(thread) == Some(group))
    }
}

//! What the tracer knows of a job, and the answers that it can give to a call.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use libc::c_long;
use rustix::io::Errno;

use super::courier::Courier;
use super::ipc::IpcObjects;
use super::net::sockets::Sockets;
use super::processes::Processes;
use super::scratch::Scratch;
use super::terminals::Terminals;
use super::view::View;
use super::{Ports, Trace};
use crate::ptrace::{SavedCall, Tracee};

/// A hostile job could make up any number of names.
const MOST_REFUSED_CALLS: usize = 32;

/// Runs at the end of a call, and is given its value or its negated error. It gives the call's final value.
pub(super) type Sequel =
    Box<dyn FnOnce(&mut Tracer, &mut Tracee, i64) -> Result<i64, Errno> + Send>;

/// What becomes of a call.
pub(super) enum Answer {
    /// The kernel makes it, with whatever arguments the tracee now has.
    Proceed,
    ProceedThen(Sequel),
    Return(i64),
    /// With whether it is closed when a program is run.
    Descriptor(OwnedFd, bool),
    /// The kernel makes this call in its place.
    Instead(c_long, [u64; 6], Sequel),
    /// The kernel makes this call, and unless its sequel fails, the thread then makes its own again.
    First(c_long, [u64; 6], Sequel),
    /// The thread makes it again.
    Again,
    /// It becomes this call, with the same arguments.
    Become(c_long),
}

/// What is left to do at the end of a running call.
pub(super) enum Unfinished {
    /// With the arguments that it had before they were changed.
    Own([u64; 6], Option<Sequel>),
    Instead(SavedCall, Sequel),
    First(SavedCall, Sequel),
}

pub(super) struct Tracer {
    pub(super) view: View,
    pub(super) sockets: Sockets,
    pub(super) terminals: Terminals,
    pub(super) ipc: IpcObjects,
    pub(super) scratch: Scratch,
    pub(super) courier: Courier,
    pub(super) trace: Option<Trace>,
    pub(super) processes: Arc<Processes>,
    pub(super) unfinished: HashMap<i32, Unfinished>,
    pub(super) refused_calls: BTreeSet<String>,
}

impl Tracer {
    pub(super) fn new(
        view: View,
        ports: Arc<Ports>,
        processes: Arc<Processes>,
        trace: Option<Trace>,
    ) -> io::Result<Self> {
        Ok(Self {
            view,
            sockets: Sockets::new(ports)?,
            terminals: Terminals::default(),
            ipc: IpcObjects::default(),
            scratch: Scratch::new(),
            courier: Courier::default(),
            trace,
            processes,
            unfinished: HashMap::new(),
            refused_calls: BTreeSet::new(),
        })
    }

    /// Notes a call that would have done more under bubblewrap.
    pub(super) fn report(&mut self, name: impl Into<String>) {
        if self.refused_calls.len() < MOST_REFUSED_CALLS {
            self.refused_calls.insert(name.into());
        }
    }

    pub(super) fn refuse(
        &mut self,
        name: impl Into<String>,
        errno: Errno,
    ) -> Result<Answer, Errno> {
        self.report(name);
        Err(errno)
    }
}

/// The value of a call that the kernel has made, or its error.
pub(super) fn checked(result: i64) -> Result<i64, Errno> {
    match result {
        -4095..0 => Err(Errno::from_raw_os_error(-result as i32)),
        _ => Ok(result),
    }
}

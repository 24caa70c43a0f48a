//! Answers a call with a descriptor that the tracer has opened. ptrace cannot put one in a process.
//!
//! A seccomp listener can, but the kernel allows only one, and WSL2 has its own. There, every process of the job keeps one
//! end of a socket pair, and is made to receive the descriptor from that.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, Mutex};

use libc::c_long;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::Resource;

use super::locked;
use crate::trace::Listener;

/// An obsolete call that containers still allow. The tracer turns a call into it, for the listener to answer.
pub(super) const TAKE_A_DESCRIPTOR: c_long = libc::SYS_remap_file_pages;
/// Out of the way of a program's own, and low enough to keep its table of descriptors small.
const CHANNEL_NUMBER: u64 = 960;

/// What each thread is to be given, with whether it is closed when a program is run.
type Parcels = Arc<Mutex<HashMap<u32, (OwnedFd, bool)>>>;

#[derive(Default)]
pub(super) struct Courier {
    pub(super) parcels: Parcels,
    pub(super) channel: Option<Channel>,
}

/// Where threads call for their descriptors.
pub(super) struct Counter {
    listener: Listener,
    parcels: Parcels,
}

pub(super) struct Channel {
    pub(super) ours: OwnedFd,
    /// The job has it by the same number.
    pub(super) theirs: OwnedFd,
    /// All share the channel, so one receives at a time.
    pub(super) receiver: Option<i32>,
    /// Those whose `close_range` has dealt with the numbers above the channel.
    pub(super) half_closed: HashSet<i32>,
}

impl Courier {
    /// Call it on the thread that starts the job. Another thread must serve the counter, if there is one.
    pub(super) fn open(&mut self) -> io::Result<Option<Counter>> {
        if let Ok(listener) = Listener::install(&[TAKE_A_DESCRIPTOR]) {
            return Ok(Some(Counter {
                listener,
                parcels: Arc::clone(&self.parcels),
            }));
        }
        let (ours, theirs) = rustix::net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        let limit = rustix::process::getrlimit(Resource::Nofile)
            .current
            .unwrap_or(u64::MAX);
        let theirs =
            rustix::io::fcntl_dupfd_cloexec(theirs, CHANNEL_NUMBER.min(limit / 16 * 15) as i32)?;
        self.channel = Some(Channel {
            ours,
            theirs,
            receiver: None,
            half_closed: HashSet::new(),
        });
        Ok(None)
    }

    /// The descriptor that the job must keep, if it needs one.
    pub(super) fn channel_number(&self) -> Option<i32> {
        self.channel
            .as_ref()
            .map(|channel| channel.theirs.as_raw_fd())
    }

    pub(super) fn forget(&mut self, thread: i32) {
        locked(&self.parcels).remove(&thread.cast_unsigned());
        if let Some(channel) = &mut self.channel {
            channel.half_closed.remove(&thread);
            channel.receiver.take_if(|receiver| *receiver == thread);
        }
    }
}

impl Counter {
    /// Returns once `ended` is closed.
    pub(super) fn serve(&self, ended: &io::PipeReader) -> io::Result<()> {
        loop {
            let mut waiting = [
                PollFd::new(&self.listener, PollFlags::IN),
                PollFd::new(ended, PollFlags::IN),
            ];
            rustix::io::retry_on_intr(|| poll(&mut waiting, None))?;
            if !waiting[0].revents().contains(PollFlags::IN) {
                return Ok(());
            }
            let Some(call) = self.listener.receive()? else {
                continue;
            };
            let parcel = locked(&self.parcels).remove(&call.process);
            let given = match parcel {
                Some((descriptor, closes)) => self.listener.give(&call, &descriptor, closes),
                None => Err(Errno::NOSYS.into()),
            };
            if let Err(error) = given {
                self.listener
                    .fail(&call, error.raw_os_error().unwrap_or(libc::EIO))?;
            }
        }
    }
}

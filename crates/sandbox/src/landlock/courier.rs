//! Answers a call with a descriptor that the tracer has opened. ptrace cannot put one in a process.
//!
//! A seccomp listener can, but the kernel allows only one, and WSL2 has its own. There, every process of the job keeps one
//! end of a socket pair, and is made to receive the descriptor from that.

use std::collections::{HashMap, HashSet};
use std::io;
use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::{Arc, Mutex};

use libc::{c_long, cmsghdr, msghdr};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{
    AddressFamily, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags,
    SocketType,
};
use rustix::process::Resource;

use super::locked;
use super::tracer::{Answer, checked};
use crate::ptrace::Tracee;
use crate::trace::Listener;

/// An obsolete call that containers still allow. The tracer turns a call into it, for the listener to answer.
pub(super) const TAKE_A_DESCRIPTOR: c_long = libc::SYS_remap_file_pages;
/// Out of the way of a program's own, and low enough to keep its table of descriptors small.
const CHANNEL_NUMBER: u64 = 960;

/// What each thread is to be given, with whether it is closed when a program is run.
type Parcels = Arc<Mutex<HashMap<u32, (OwnedFd, bool)>>>;

#[derive(Default)]
pub(super) struct Courier {
    parcels: Parcels,
    channel: Option<Channel>,
}

/// Where threads call for their descriptors.
pub(super) struct Counter {
    listener: Listener,
    parcels: Parcels,
}

struct Channel {
    ours: OwnedFd,
    /// The job has it by the same number.
    theirs: OwnedFd,
    /// All share the channel, so one receives at a time.
    receiver: Option<i32>,
    /// Those whose `close_range` has dealt with the numbers above the channel.
    half_closed: HashSet<i32>,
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

    pub(super) fn deliver(
        &mut self,
        tracee: &mut Tracee,
        descriptor: OwnedFd,
        closes: bool,
    ) -> Result<Answer, Errno> {
        if let Some(channel) = &mut self.channel {
            return channel.deliver(tracee, &descriptor, closes);
        }
        locked(&self.parcels).insert(tracee.id.cast_unsigned(), (descriptor, closes));
        Ok(Answer::Become(TAKE_A_DESCRIPTOR))
    }

    pub(super) fn forget(&mut self, thread: i32) {
        locked(&self.parcels).remove(&thread.cast_unsigned());
        if let Some(channel) = &mut self.channel {
            channel.half_closed.remove(&thread);
            channel.receiver.take_if(|receiver| *receiver == thread);
        }
    }

    /// Makes two calls of a `close_range` that spans the channel.
    pub(super) fn close_around_the_channel(
        &mut self,
        tracee: &mut Tracee,
    ) -> Result<Answer, Errno> {
        let Some(channel) = &mut self.channel else {
            return Ok(Answer::Proceed);
        };
        let [first, last, flags, ..] = tracee.arguments.map(|argument| u64::from(argument as u32));
        let kept = channel.theirs.as_raw_fd() as u64;
        if !(first..=last).contains(&kept) {
            return Ok(Answer::Proceed);
        }
        if last > kept && !channel.half_closed.remove(&tracee.id) {
            channel.half_closed.insert(tracee.id);
            let above = [kept + 1, last, flags, 0, 0, 0];
            return Ok(Answer::First(
                libc::SYS_close_range,
                above,
                Box::new(|_, _, _| Ok(0)),
            ));
        }
        if first == kept {
            return Ok(Answer::Return(0));
        }
        tracee.arguments[1] = kept - 1;
        Ok(Answer::Proceed)
    }
}

impl Channel {
    fn deliver(
        &mut self,
        tracee: &mut Tracee,
        descriptor: &OwnedFd,
        closes: bool,
    ) -> Result<Answer, Errno> {
        const CONTROL_SIZE: usize = size_of::<cmsghdr>() + size_of::<u64>();
        if self.receiver.is_some() {
            return Ok(Answer::Again);
        }
        let control = tracee.push(&[0; CONTROL_SIZE])?;
        let mut header = [0; size_of::<msghdr>() / 8];
        header[offset_of!(msghdr, msg_control) / 8] = control;
        header[offset_of!(msghdr, msg_controllen) / 8] = CONTROL_SIZE as u64;
        let header = tracee.push(header.map(u64::to_ne_bytes).as_flattened())?;
        self.send(descriptor)?;
        self.receiver = Some(tracee.id);
        let flags = libc::MSG_DONTWAIT | if closes { libc::MSG_CMSG_CLOEXEC } else { 0 };
        Ok(Answer::Instead(
            libc::SYS_recvmsg,
            [
                self.theirs.as_raw_fd() as u64,
                header,
                flags as u64,
                0,
                0,
                0,
            ],
            Box::new(move |tracer, tracee, result| {
                tracer.courier.forget(tracee.id);
                checked(result)?;
                // The kernel writes nothing where the process has no number free.
                if tracee.read_u64(control)? == 0 {
                    return Err(Errno::MFILE);
                }
                tracee
                    .read_u32(control + size_of::<cmsghdr>() as u64)
                    .map(i64::from)
            }),
        ))
    }

    fn send(&self, descriptor: &OwnedFd) -> Result<(), Errno> {
        // The last receiver may have been killed before it took its own.
        let _ = rustix::net::recv(&self.theirs, &mut [0_u8; 0], RecvFlags::DONTWAIT);
        let descriptors = [descriptor.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        rustix::net::sendmsg(
            &self.ours,
            &[],
            &mut control,
            SendFlags::DONTWAIT | SendFlags::NOSIGNAL,
        )
        .map(drop)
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

//! The calls by which a thread takes a descriptor from the courier, and those that would close its channel.

use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use libc::{cmsghdr, msghdr};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

use super::courier::{Channel, Courier, TAKE_A_DESCRIPTOR};
use super::locked;
use super::tracer::{Answer, checked};
use crate::ptrace::Tracee;

impl Courier {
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

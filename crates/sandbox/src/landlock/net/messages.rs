//! The three forms of the calls that send and receive, read from a job's memory.

use std::mem::offset_of;

use libc::{iovec, mmsghdr, msghdr};
use rustix::io::Errno;

use super::address::{Address, Buffer};
use crate::ptrace::Tracee;

/// The most that UDP carries.
const LONGEST_DATAGRAM: usize = 65507;
/// As in the kernel: of the pieces of one message, and of the messages of one call.
const MOST_PARTS: u64 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::landlock) enum Form {
    /// `sendto` and `recvfrom`.
    Plain,
    /// `sendmsg` and `recvmsg`.
    Message,
    /// `sendmmsg` and `recvmmsg`.
    Messages,
}

pub(super) struct Outgoing {
    pub(super) to: Option<Address>,
    pub(super) bytes: Vec<u8>,
    pub(super) has_control_data: bool,
}

impl Form {
    pub(super) fn flags(self, tracee: &Tracee) -> i32 {
        tracee.arguments[if self == Self::Message { 2 } else { 3 }] as i32
    }

    pub(super) fn count(self, tracee: &Tracee) -> u64 {
        if self == Self::Messages {
            u64::from(tracee.arguments[2] as u32).min(MOST_PARTS)
        } else {
            1
        }
    }

    pub(super) fn destination(
        self,
        tracee: &mut Tracee,
        index: u64,
    ) -> Result<Option<Address>, Errno> {
        let (name, length) = if self == Self::Plain {
            (tracee.arguments[4], tracee.arguments[5] as u32)
        } else {
            let header = header_at(tracee.arguments[1], index);
            let name = tracee.read_u64(plus(header, offset_of!(msghdr, msg_name)))?;
            (
                name,
                tracee.read_u32(plus(header, offset_of!(msghdr, msg_namelen)))?,
            )
        };
        if name == 0 || length == 0 {
            return Ok(None);
        }
        Address::read(tracee, name, length).map(Some)
    }

    pub(super) fn outgoing(self, tracee: &mut Tracee, index: u64) -> Result<Outgoing, Errno> {
        let to = self.destination(tracee, index)?;
        if self == Self::Plain {
            let [_, start, length, ..] = tracee.arguments;
            return Ok(Outgoing {
                to,
                bytes: gather(tracee, &[(start, length)])?,
                has_control_data: false,
            });
        }
        let header = header_at(tracee.arguments[1], index);
        let mut field = |offset| tracee.read_u64(plus(header, offset));
        let vector = field(offset_of!(msghdr, msg_iov))?;
        let count = field(offset_of!(msghdr, msg_iovlen))?;
        let has_control_data = field(offset_of!(msghdr, msg_controllen))? != 0;
        if count > MOST_PARTS {
            return Err(Errno::MSGSIZE);
        }
        let mut pieces = Vec::new();
        for index in 0..count as usize {
            let piece = plus(vector, index * size_of::<iovec>());
            pieces.push((
                tracee.read_u64(piece)?,
                tracee.read_u64(plus(piece, offset_of!(iovec, iov_len)))?,
            ));
        }
        Ok(Outgoing {
            to,
            bytes: gather(tracee, &pieces)?,
            has_control_data,
        })
    }

    /// Where a message that is received has its sender written.
    pub(super) fn sender_buffer(self, tracee: &mut Tracee, index: u64) -> Result<Buffer, Errno> {
        if self == Self::Plain {
            return Buffer::at(tracee, tracee.arguments[4], tracee.arguments[5]);
        }
        let header = header_at(tracee.arguments[1], index);
        let name = tracee.read_u64(plus(header, offset_of!(msghdr, msg_name)))?;
        Buffer::at(tracee, name, plus(header, offset_of!(msghdr, msg_namelen)))
    }
}

/// Where one of the messages of a call that has several keeps the number of its bytes.
pub(super) fn length_at(headers: u64, index: u64) -> u64 {
    plus(header_at(headers, index), offset_of!(mmsghdr, msg_len))
}

fn header_at(headers: u64, index: u64) -> u64 {
    plus(headers, index as usize * size_of::<mmsghdr>())
}

/// The job chooses the address, so it may be anything.
fn plus(address: u64, offset: usize) -> u64 {
    address.wrapping_add(offset as u64)
}

fn gather(tracee: &mut Tracee, pieces: &[(u64, u64)]) -> Result<Vec<u8>, Errno> {
    let mut bytes = Vec::new();
    for &(start, length) in pieces {
        if length > (LONGEST_DATAGRAM - bytes.len()) as u64 {
            return Err(Errno::MSGSIZE);
        }
        bytes.extend(tracee.read(start, length as usize)?);
    }
    Ok(bytes)
}

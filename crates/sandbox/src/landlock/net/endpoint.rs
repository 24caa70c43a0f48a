//! The switch's side of one of a job's datagram sockets.

use std::collections::{HashMap, VecDeque};
use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};

use super::address::{Address, Binding};
use super::unix_state::UnixState;

/// Its level and its name.
pub(super) type SocketOption = (i32, i32);

/// More than a socket's buffer holds.
pub(super) const MOST_QUEUED: usize = 1024;
/// For as many descriptors as the kernel passes in one message.
const CONTROL_SIZE: usize = rustix::cmsg_space!(ScmRights(253));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Udp {
        is_v6: bool,
    },
    /// Netlink's, which describes the interfaces.
    Route,
    Unix,
}

pub(super) struct Endpoint {
    pub(super) end: OwnedFd,
    pub(super) protocol: Protocol,
    /// UDP's, as is the peer.
    pub(super) binding: Option<Binding>,
    pub(super) peer: Option<SocketAddr>,
    pub(super) unix: UnixState,
    /// The length and the sender of each datagram that it has yet to read, while it has no peer.
    senders: VecDeque<(usize, Address)>,
    /// An empty datagram is waiting, which stands for the peer's refusal.
    was_refused: bool,
    /// By level and name.
    pub(super) options: HashMap<SocketOption, i32>,
}

impl Endpoint {
    pub(super) fn new(end: OwnedFd, protocol: Protocol) -> Self {
        Self {
            end,
            protocol,
            binding: None,
            peer: None,
            unix: UnixState::default(),
            senders: VecDeque::new(),
            was_refused: false,
            options: HashMap::new(),
        }
    }

    pub(super) fn is_v6(&self) -> bool {
        self.protocol == Protocol::Udp { is_v6: true }
    }

    pub(super) fn is_dual(&self) -> bool {
        !self.has(libc::IPPROTO_IPV6, libc::IPV6_V6ONLY)
    }

    pub(super) fn shares_its_port(&self) -> bool {
        self.has(libc::SOL_SOCKET, libc::SO_REUSEADDR)
            || self.has(libc::SOL_SOCKET, libc::SO_REUSEPORT)
    }

    fn has(&self, level: i32, name: i32) -> bool {
        self.options
            .get(&(level, name))
            .is_some_and(|value| *value != 0)
    }

    pub(super) fn local_address(&self, inode: u64) -> Address {
        match self.protocol {
            Protocol::Udp { is_v6 } => {
                let binding = self.binding.unwrap_or(Binding::everywhere(0, is_v6, false));
                Address::inet(
                    self.peer
                        .map_or(binding.address, |peer| binding.source_for(peer)),
                    is_v6,
                )
            }
            Protocol::Route => Address::Netlink(inode as u32),
            Protocol::Unix => Address::Unix(self.unix.name.clone()),
        }
    }

    pub(super) fn peer_address(&self) -> Option<Address> {
        match self.protocol {
            Protocol::Udp { is_v6 } => self.peer.map(|peer| Address::inet(peer, is_v6)),
            Protocol::Route => Some(Address::Netlink(0)),
            Protocol::Unix => self
                .unix
                .peer
                .as_ref()
                .map(|(_, name)| Address::Unix(name.clone())),
        }
    }

    /// The next datagram that the job has written: its whole length, and the descriptors that came with it.
    pub(super) fn take(&self, buffer: &mut [u8]) -> Result<(usize, Vec<OwnedFd>), Errno> {
        let mut space = [MaybeUninit::uninit(); CONTROL_SIZE];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::TRUNC | RecvFlags::CMSG_CLOEXEC;
        let received = rustix::net::recvmsg(
            &self.end,
            &mut [IoSliceMut::new(buffer)],
            &mut control,
            flags,
        )?;
        let mut descriptors = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(more) = message {
                descriptors.extend(more);
            }
        }
        Ok((received.bytes, descriptors))
    }

    pub(super) fn has_room(&self) -> bool {
        poll(
            &mut [PollFd::new(&self.end, PollFlags::OUT)],
            Some(&Timespec::default()),
        ) != Ok(0)
    }

    /// It fails with `EAGAIN` if the job's buffer is full.
    pub(super) fn put(&self, bytes: &[u8], descriptors: &[OwnedFd]) -> Result<(), Errno> {
        let descriptors: Vec<BorrowedFd<'_>> = descriptors.iter().map(AsFd::as_fd).collect();
        let mut space = [MaybeUninit::uninit(); CONTROL_SIZE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(&descriptors));
        }
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        rustix::net::sendmsg(&self.end, &[IoSlice::new(bytes)], &mut control, flags).map(drop)
    }

    pub(super) fn deliver(
        &mut self,
        from: Address,
        bytes: &[u8],
        descriptors: &[OwnedFd],
    ) -> Result<(), Errno> {
        self.put(bytes, descriptors)?;
        if self.peer_address().is_none() {
            if self.senders.len() == MOST_QUEUED {
                self.senders.pop_front();
            }
            self.senders.push_back((bytes.len(), from));
        }
        Ok(())
    }

    pub(super) fn refuse(&mut self) {
        if !self.was_refused {
            self.was_refused = self.put(&[], &[]).is_ok();
        }
    }

    /// Who sent the datagram of `length` bytes that the job has just received, or peeked at. It has been encoded.
    pub(super) fn sender(&mut self, length: usize, only_peeks: bool) -> Result<Vec<u8>, Errno> {
        if length == 0 && self.was_refused {
            self.was_refused = only_peeks;
            return Err(Errno::CONNREFUSED);
        }
        // Two threads may report their datagrams in the other order.
        let place = self
            .senders
            .iter()
            .position(|(own, _)| *own == length)
            .unwrap_or(0);
        let queued = if only_peeks {
            self.senders.get(place).cloned()
        } else {
            self.senders.remove(place)
        };
        Ok(
            match queued
                .map(|(_, sender)| sender)
                .or_else(|| self.peer_address())
            {
                Some(Address::Unix(name)) if name.is_empty() => Vec::new(),
                Some(sender) => sender.encode(),
                None => Vec::new(),
            },
        )
    }
}

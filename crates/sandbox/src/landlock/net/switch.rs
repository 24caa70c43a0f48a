//! Carries a job's datagrams. Each of its datagram sockets is in truth one end of a sequenced pair, whose other end is here.
//!
//! A real one could send to any port of this machine's loopback, such as its resolver's.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;
use std::sync::{Mutex, MutexGuard};

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use super::address::{Address, Binding};
use super::interfaces;
use super::messages::LONGEST_DATAGRAM;
use crate::landlock::locked;

/// Each holds one of buildmend's descriptors.
const MOST_SOCKETS: usize = 256;
/// More than a socket's buffer holds.
const MOST_QUEUED: usize = 1024;
const EPHEMERAL_PORTS: RangeInclusive<u16> = 32768..=60999;
const DNS_PORT: u16 = 53;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Udp {
        is_v6: bool,
    },
    /// Netlink's, which describes the interfaces.
    Route,
    /// It reaches nobody. Programs make one to ask about interfaces, or to look for a system log.
    Unix,
}

pub(in crate::landlock) struct Switch {
    /// Tells which sockets have been written to, or closed.
    events: OwnedFd,
    table: Mutex<Table>,
}

#[derive(Default)]
pub(super) struct Table {
    /// By the inode of the job's end.
    sockets: HashMap<u64, Socket>,
    last_port: u16,
    refused_calls: BTreeSet<String>,
}

pub(super) struct Socket {
    end: OwnedFd,
    protocol: Protocol,
    binding: Option<Binding>,
    pub(super) peer: Option<SocketAddr>,
    /// The length and the sender of each datagram that it has yet to read, while it has no peer.
    senders: VecDeque<(usize, SocketAddr)>,
    /// An empty datagram is waiting, which stands for the peer's refusal.
    was_refused: bool,
    /// By level and name.
    pub(super) options: HashMap<(i32, i32), i32>,
}

impl Switch {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { events: epoll::create(epoll::CreateFlags::CLOEXEC)?, table: Mutex::default() })
    }

    /// Gives the job's end.
    pub(super) fn create(&self, protocol: Protocol, blocks: bool) -> Result<OwnedFd, Errno> {
        let mut table = self.caught_up();
        if table.sockets.len() >= MOST_SOCKETS {
            table.refused_calls.insert("socket(too many for datagrams)".into());
            return Err(Errno::MFILE);
        }
        let (end, theirs) =
            rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        rustix::io::ioctl_fionbio(&theirs, !blocks)?;
        let inode = rustix::fs::fstat(&theirs)?.st_ino;
        epoll::add(&self.events, &end, EventData::new_u64(inode), EventFlags::IN | EventFlags::RDHUP)?;
        let socket = Socket {
            end,
            protocol,
            binding: None,
            peer: None,
            senders: VecDeque::new(),
            was_refused: false,
            options: HashMap::new(),
        };
        table.sockets.insert(inode, socket);
        Ok(theirs)
    }

    /// None for a socket that is not one of these.
    pub(super) fn protocol_of(&self, inode: u64) -> Option<Protocol> {
        locked(&self.table).sockets.get(&inode).map(|socket| socket.protocol)
    }

    pub(in crate::landlock) fn refused_calls(&self) -> BTreeSet<String> {
        locked(&self.table).refused_calls.clone()
    }

    /// Passes on what the job sends by `write`, which the tracer does not see. Returns once `ended` is closed.
    pub(in crate::landlock) fn relay(&self, ended: &io::PipeReader) -> io::Result<()> {
        loop {
            let mut waiting = [PollFd::new(&self.events, PollFlags::IN), PollFd::new(ended, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut waiting, None))?;
            if !waiting[1].revents().is_empty() {
                return Ok(());
            }
            drop(self.caught_up());
        }
    }

    /// The table, after all that the job has written and closed so far has taken effect.
    pub(super) fn caught_up(&self) -> MutexGuard<'_, Table> {
        let mut table = locked(&self.table);
        let mut room = [MaybeUninit::uninit(); MOST_SOCKETS];
        let Ok((events, _)) = epoll::wait(&self.events, &mut room, Some(&Timespec::default())) else { return table };
        for event in events {
            let (inode, flags) = ({ event.data }.u64(), event.flags);
            let is_silent = flags.contains(EventFlags::RDHUP);
            table.pass_on(inode, is_silent);
            // It is taken out by name, since a child that buildmend is just starting may hold a copy.
            if flags.contains(EventFlags::HUP) {
                if let Some(socket) = table.sockets.remove(&inode) {
                    let _ = epoll::delete(&self.events, &socket.end);
                }
            } else if is_silent && let Some(socket) = table.sockets.get(&inode) {
                let _ = epoll::modify(&self.events, &socket.end, EventData::new_u64(inode), EventFlags::empty());
            }
        }
        table
    }
}

impl Table {
    pub(super) fn socket(&mut self, inode: u64) -> Result<&mut Socket, Errno> {
        self.sockets.get_mut(&inode).ok_or(Errno::BADF)
    }

    /// From a socket that `is_silent`, an empty read is the end, and no datagram.
    fn pass_on(&mut self, inode: u64, is_silent: bool) {
        let mut buffer = vec![0; LONGEST_DATAGRAM];
        for _ in 0..MOST_QUEUED {
            let Ok(socket) = self.socket(inode) else { return };
            match rustix::net::recv(&socket.end, &mut buffer[..], RecvFlags::DONTWAIT) {
                Ok((0, _)) if is_silent => return,
                // Its `write` has succeeded already, so it is lost, as a datagram may be.
                Ok((length, _)) => _ = self.send(inode, None, &buffer[..length]),
                // The job has closed it with datagrams unread.
                Err(Errno::CONNRESET) => {}
                Err(_) => return,
            }
        }
    }

    pub(super) fn bind(&mut self, inode: u64, mut binding: Binding) -> Result<Binding, Errno> {
        let socket = self.socket(inode)?;
        if socket.binding.is_some() {
            return Err(Errno::INVAL);
        }
        let shares = socket.shares_its_port();
        let bound = || self.sockets.values().filter_map(|other| Some((other.binding?, other.shares_its_port())));
        if binding.address.port() == 0 {
            let mut ports = EPHEMERAL_PORTS.filter(|port| *port > self.last_port).chain(EPHEMERAL_PORTS);
            let free = ports.find(|port| bound().all(|(other, _)| other.address.port() != *port));
            self.last_port = free.ok_or(Errno::ADDRINUSE)?;
            binding.address.set_port(self.last_port);
        } else if bound().any(|(other, shares_too)| other.overlaps(&binding) && !(shares && shares_too)) {
            return Err(Errno::ADDRINUSE);
        }
        self.socket(inode)?.binding = Some(binding);
        Ok(binding)
    }

    fn bind_if_unbound(&mut self, inode: u64) -> Result<Binding, Errno> {
        let socket = self.socket(inode)?;
        let anywhere = Binding::everywhere(0, socket.is_v6(), socket.is_dual());
        match socket.binding {
            Some(binding) => Ok(binding),
            None => self.bind(inode, anywhere),
        }
    }

    pub(super) fn connect(&mut self, inode: u64, address: &Address) -> Result<(), Errno> {
        if *address == Address::Unspecified {
            self.socket(inode)?.peer = None;
            return Ok(());
        }
        let peer = address.as_a_destination(self.socket(inode)?.is_v6())?;
        // No job can bind this port. A resolver that uses `read` would not hear the refusal, and would wait.
        if peer.port() == DNS_PORT {
            return Err(Errno::CONNREFUSED);
        }
        self.bind_if_unbound(inode)?;
        self.socket(inode)?.peer = Some(peer);
        Ok(())
    }

    pub(super) fn send(&mut self, inode: u64, to: Option<&Address>, bytes: &[u8]) -> Result<(), Errno> {
        let socket = self.socket(inode)?;
        let (to, peer) = match (socket.protocol, to) {
            (Protocol::Udp { is_v6 }, Some(to)) => (to.as_a_destination(is_v6)?, socket.peer),
            (Protocol::Udp { .. }, None) => (socket.peer.ok_or(Errno::DESTADDRREQ)?, socket.peer),
            (Protocol::Unix, Some(_)) => return Err(Errno::NOENT),
            (Protocol::Unix, None) => return Err(Errno::NOTCONN),
            (Protocol::Route, _) => {
                let (replies, is_whole) = interfaces::answer(bytes, inode as u32);
                for reply in replies {
                    socket.put(&reply);
                }
                if !is_whole {
                    self.refused_calls.insert("sendmsg(NETLINK_ROUTE)".into());
                }
                return Ok(());
            }
        };
        let from = self.bind_if_unbound(inode)?.source_for(to);
        let takes_it = |socket: &&mut Socket| {
            socket.binding.is_some_and(|binding| binding.answers_to(to)) && socket.peer.is_none_or(|peer| peer == from)
        };
        match self.sockets.values_mut().filter(takes_it).max_by_key(|socket| socket.peer.is_some()) {
            Some(receiver) => receiver.deliver(from, bytes),
            None if peer == Some(to) => self.socket(inode)?.refuse(),
            None => {}
        }
        Ok(())
    }
}

impl Socket {
    pub(super) fn is_v6(&self) -> bool {
        self.protocol == Protocol::Udp { is_v6: true }
    }

    pub(super) fn is_dual(&self) -> bool {
        !self.has(libc::IPPROTO_IPV6, libc::IPV6_V6ONLY)
    }

    fn shares_its_port(&self) -> bool {
        self.has(libc::SOL_SOCKET, libc::SO_REUSEADDR) || self.has(libc::SOL_SOCKET, libc::SO_REUSEPORT)
    }

    fn has(&self, level: i32, name: i32) -> bool {
        self.options.get(&(level, name)).is_some_and(|value| *value != 0)
    }

    pub(super) fn local_address(&self, inode: u64) -> Address {
        let Protocol::Udp { is_v6 } = self.protocol else {
            return if self.protocol == Protocol::Route {
                Address::Netlink(inode as u32)
            } else {
                Address::Unix(Vec::new())
            };
        };
        let binding = self.binding.unwrap_or(Binding::everywhere(0, is_v6, false));
        Address::inet(self.peer.map_or(binding.address, |peer| binding.source_for(peer)), is_v6)
    }

    /// False if its buffer is full, and the datagram is lost.
    fn put(&self, bytes: &[u8]) -> bool {
        rustix::net::send(&self.end, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL).is_ok()
    }

    fn deliver(&mut self, from: SocketAddr, bytes: &[u8]) {
        if self.put(bytes) && self.peer.is_none() {
            if self.senders.len() == MOST_QUEUED {
                self.senders.pop_front();
            }
            self.senders.push_back((bytes.len(), from));
        }
    }

    fn refuse(&mut self) {
        if !self.was_refused {
            self.was_refused = self.put(&[]);
        }
    }

    /// Who sent the datagram of `length` bytes that the job has just received, or peeked at.
    pub(super) fn sender(&mut self, length: usize, only_peeks: bool) -> Result<Address, Errno> {
        let Protocol::Udp { is_v6 } = self.protocol else { return Ok(Address::Netlink(0)) };
        if length == 0 && self.was_refused {
            self.was_refused = only_peeks;
            return Err(Errno::CONNREFUSED);
        }
        // Two threads may report their datagrams in the other order.
        let place = self.senders.iter().position(|(own, _)| *own == length).unwrap_or(0);
        let queued = if only_peeks { self.senders.get(place).copied() } else { self.senders.remove(place) };
        let sender = queued.map(|(_, sender)| sender).or(self.peer);
        Ok(sender.map_or(Address::Unspecified, |sender| Address::inet(sender, is_v6)))
    }
}

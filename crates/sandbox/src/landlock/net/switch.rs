//! Carries a job's datagrams. Each of its datagram sockets is in truth one end of a sequenced pair, whose other end is here.
//!
//! A real one could send to any port of this machine's loopback, such as its resolver's.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::{Mutex, MutexGuard};

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType};

use super::endpoint::{Endpoint, MOST_QUEUED, Protocol};
use super::interfaces;
use crate::landlock::locked;

/// Each holds one of buildmend's descriptors.
const MOST_SOCKETS: usize = 256;
/// More than a socket sends, unless its buffer is enlarged.
const LONGEST_MESSAGE: usize = 256 << 10;

pub(in crate::landlock) struct Switch {
    /// Tells which sockets have been written to, or closed.
    events: OwnedFd,
    table: Mutex<Table>,
}

#[derive(Default)]
pub(super) struct Table {
    /// By the inode of the job's end.
    pub(super) sockets: HashMap<u64, Endpoint>,
    pub(super) last_port: u16,
    refused_calls: BTreeSet<String>,
}

impl Switch {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            events: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            table: Mutex::default(),
        })
    }

    /// Gives the job's end.
    pub(super) fn create(&self, protocol: Protocol, blocks: bool) -> Result<OwnedFd, Errno> {
        let mut table = self.caught_up();
        if table.sockets.len() >= MOST_SOCKETS {
            table.report("socket(too many for datagrams)");
            return Err(Errno::MFILE);
        }
        let (end, theirs) = rustix::net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        rustix::io::ioctl_fionbio(&theirs, !blocks)?;
        let inode = rustix::fs::fstat(&theirs)?.st_ino;
        epoll::add(
            &self.events,
            &end,
            EventData::new_u64(inode),
            EventFlags::IN | EventFlags::RDHUP,
        )?;
        table.sockets.insert(inode, Endpoint::new(end, protocol));
        Ok(theirs)
    }

    /// None for a socket that is not one of these.
    pub(super) fn protocol_of(&self, inode: u64) -> Option<Protocol> {
        locked(&self.table)
            .sockets
            .get(&inode)
            .map(|socket| socket.protocol)
    }

    pub(in crate::landlock) fn refused_calls(&self) -> BTreeSet<String> {
        locked(&self.table).refused_calls.clone()
    }

    /// Passes on what the job writes, as by `write`, which the tracer does not see. Returns once `ended` is closed.
    pub(in crate::landlock) fn relay(&self, ended: &io::PipeReader) -> io::Result<()> {
        loop {
            let mut waiting = [
                PollFd::new(&self.events, PollFlags::IN),
                PollFd::new(ended, PollFlags::IN),
            ];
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
        let Ok((events, _)) = epoll::wait(&self.events, &mut room, Some(&Timespec::default()))
        else {
            return table;
        };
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
                let _ = epoll::modify(
                    &self.events,
                    &socket.end,
                    EventData::new_u64(inode),
                    EventFlags::empty(),
                );
            }
        }
        table
    }
}

impl Table {
    pub(super) fn socket(&mut self, inode: u64) -> Result<&mut Endpoint, Errno> {
        self.sockets.get_mut(&inode).ok_or(Errno::BADF)
    }

    /// From a socket that `is_silent`, an empty read is the end, and no datagram.
    fn pass_on(&mut self, inode: u64, is_silent: bool) {
        let mut buffer = vec![0; LONGEST_MESSAGE];
        for _ in 0..MOST_QUEUED {
            let Ok(socket) = self.socket(inode) else {
                return;
            };
            let (length, descriptors) = match socket.take(&mut buffer) {
                Ok((0, _)) if is_silent => return,
                Ok(taken) => taken,
                // The job has closed it with datagrams unread.
                Err(Errno::CONNRESET) => continue,
                Err(_) => return,
            };
            match (socket.protocol, buffer.get(..length)) {
                // Its `write` has succeeded already, so it is lost, as a datagram may be.
                (Protocol::Udp { .. }, Some(bytes)) => _ = self.send(inode, None, bytes),
                (Protocol::Route, Some(bytes)) => self.ask_the_kernel(inode, bytes),
                (Protocol::Unix, Some(bytes)) => self.forward(inode, bytes, &descriptors),
                (_, None) => self.report("send(a very long datagram)"),
            }
        }
    }

    fn ask_the_kernel(&mut self, inode: u64, request: &[u8]) {
        let (replies, is_whole) = interfaces::answer(request, inode as u32);
        if !is_whole {
            self.report("sendmsg(NETLINK_ROUTE)");
        }
        let Ok(socket) = self.socket(inode) else {
            return;
        };
        for reply in replies {
            // The kernel too drops what finds no room.
            let _ = socket.put(&reply, &[]);
        }
    }

    pub(super) fn report(&mut self, name: &str) {
        self.refused_calls.insert(name.into());
    }
}

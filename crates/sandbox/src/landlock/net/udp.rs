//! UDP's ports and routes, among a job's own sockets.

use std::ops::RangeInclusive;

use rustix::io::Errno;

use super::address::{Address, Binding};
use super::endpoint::Endpoint;
use super::switch::Table;

const EPHEMERAL_PORTS: RangeInclusive<u16> = 32768..=60999;
const DNS_PORT: u16 = 53;

impl Table {
    pub(super) fn bind(&mut self, inode: u64, mut binding: Binding) -> Result<Binding, Errno> {
        let socket = self.socket(inode)?;
        if socket.binding.is_some() {
            return Err(Errno::INVAL);
        }
        let shares = socket.shares_its_port();
        let bound = || {
            self.sockets
                .values()
                .filter_map(|other| Some((other.binding?, other.shares_its_port())))
        };
        if binding.address.port() == 0 {
            let mut ports = EPHEMERAL_PORTS
                .filter(|port| *port > self.last_port)
                .chain(EPHEMERAL_PORTS);
            let free = ports.find(|port| bound().all(|(other, _)| other.address.port() != *port));
            self.last_port = free.ok_or(Errno::ADDRINUSE)?;
            binding.address.set_port(self.last_port);
        } else if bound()
            .any(|(other, shares_too)| other.overlaps(&binding) && !(shares && shares_too))
        {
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

    pub(super) fn send(
        &mut self,
        inode: u64,
        to: Option<&Address>,
        bytes: &[u8],
    ) -> Result<(), Errno> {
        let socket = self.socket(inode)?;
        let peer = socket.peer;
        let to = match to {
            Some(to) => to.as_a_destination(socket.is_v6())?,
            None => peer.ok_or(Errno::DESTADDRREQ)?,
        };
        let from = self.bind_if_unbound(inode)?.source_for(to);
        let takes_it = |socket: &&mut Endpoint| {
            socket.binding.is_some_and(|binding| binding.answers_to(to))
                && socket.peer.is_none_or(|peer| peer == from)
        };
        match self
            .sockets
            .values_mut()
            .filter(takes_it)
            .max_by_key(|socket| socket.peer.is_some())
        {
            // A full buffer loses it, as the kernel's does.
            Some(receiver) => {
                _ = receiver.deliver(Address::inet(from, receiver.is_v6()), bytes, &[])
            }
            None if peer == Some(to) => self.socket(inode)?.refuse(),
            None => {}
        }
        Ok(())
    }
}

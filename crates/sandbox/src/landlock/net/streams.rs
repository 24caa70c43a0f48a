//! A sealed job's stream sockets. The tracer makes each and keeps a copy, and binds or connects that copy to an address
//! that it has read once and checked. So the job reaches its own servers and its neighbour's, and nothing else.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};

use super::address::Binding;
use super::ports::Ports;

pub(super) struct Streams {
    pub(super) ports: Arc<Ports>,
    pub(super) waiting: VecDeque<Waiting>,
    /// Makes the job's abstract names its own. All of this machine's programs share them.
    secret: RandomState,
}

pub(super) struct Waiting {
    pub(super) inode: u64,
    pub(super) socket: OwnedFd,
    pub(super) family: AddressFamily,
    pub(super) binding: Option<Binding>,
}

impl Streams {
    pub(super) fn new(ports: Arc<Ports>) -> Self {
        Self {
            ports,
            waiting: VecDeque::new(),
            secret: RandomState::new(),
        }
    }

    pub(super) fn create(
        &mut self,
        family: i32,
        kind: i32,
        blocks: bool,
    ) -> Result<OwnedFd, Errno> {
        let family = AddressFamily::from_raw(family as u16);
        let flags = if blocks {
            SocketFlags::CLOEXEC
        } else {
            SocketFlags::CLOEXEC | SocketFlags::NONBLOCK
        };
        let socket = rustix::net::socket_with(
            family,
            SocketType::from_raw(kind.cast_unsigned()),
            flags,
            None,
        )?;
        let copy = rustix::io::fcntl_dupfd_cloexec(&socket, 0)?;
        let inode = rustix::fs::fstat(&socket)?.st_ino;
        self.waiting.push_front(Waiting {
            inode,
            socket,
            family,
            binding: None,
        });
        Ok(copy)
    }

    pub(super) fn place_of(&self, inode: u64) -> Option<usize> {
        self.waiting
            .iter()
            .position(|waiting| waiting.inode == inode)
    }

    pub(super) fn binding_of(&self, inode: u64) -> Option<Binding> {
        self.place_of(inode).map_or_else(
            || self.ports.binding_of(inode),
            |place| self.waiting[place].binding,
        )
    }

    /// Whether another socket holds `binding` without listening.
    pub(super) fn has_a_rival(&self, place: usize, binding: &Binding) -> bool {
        let is_a_rival = |other: &Waiting| {
            other.binding.is_some_and(|held| held.overlaps(binding))
                && !(other.shares() && self.waiting[place].shares())
        };
        self.waiting.iter().any(is_a_rival)
    }

    pub(super) fn abstract_address(&self, name: &[u8]) -> Result<SocketAddrUnix, Errno> {
        SocketAddrUnix::new_abstract_name(
            format!("buildmend-{:016x}", self.secret.hash_one(name)).as_bytes(),
        )
    }
}

impl Waiting {
    pub(super) fn is_v6(&self) -> bool {
        self.family == AddressFamily::INET6
    }

    pub(super) fn is_dual(&self) -> bool {
        self.is_v6() && sockopt::ipv6_v6only(&self.socket) == Ok(false)
    }

    fn shares(&self) -> bool {
        sockopt::socket_reuseaddr(&self.socket) == Ok(true)
            || sockopt::socket_reuseport(&self.socket) == Ok(true)
    }

    /// Sockets of both families use the one address, so that a port stands for one server.
    pub(super) fn loopback(&self, port: u16) -> SocketAddr {
        let ip = Ipv4Addr::LOCALHOST;
        if self.is_v6() {
            (ip.to_ipv6_mapped(), port).into()
        } else {
            (ip, port).into()
        }
    }

    pub(super) fn real_port(&self) -> Result<u16, Errno> {
        Ok(SocketAddr::try_from(rustix::net::getsockname(&self.socket)?)?.port())
    }

    /// From the loopback, no option of the socket can route it elsewhere.
    pub(super) fn bind(&mut self, mut binding: Binding) -> Result<Binding, Errno> {
        if self.is_v6() {
            sockopt::set_ipv6_v6only(&self.socket, false)?;
        }
        rustix::net::bind(&self.socket, &self.loopback(0))?;
        if binding.address.port() == 0 {
            binding.address.set_port(self.real_port()?);
        }
        self.binding = Some(binding);
        Ok(binding)
    }

    pub(super) fn bind_if_unbound(&mut self) -> Result<Binding, Errno> {
        match self.binding {
            Some(binding) => Ok(binding),
            None => self.bind(Binding::everywhere(0, self.is_v6(), self.is_dual())),
        }
    }

    pub(super) fn check_is_free(&self, binding: &Binding, ports: &Ports) -> Result<(), Errno> {
        if ports.is_taken(binding) && sockopt::socket_reuseport(&self.socket) != Ok(true) {
            return Err(Errno::ADDRINUSE);
        }
        Ok(())
    }
}

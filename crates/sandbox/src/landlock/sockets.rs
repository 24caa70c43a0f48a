//! A sealed job's sockets. The tracer makes each and keeps a copy, and binds or connects that copy to an address that it
//! has read once and checked. So the job reaches its own servers and its neighbour's, and nothing else.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use super::Ports;
use super::tracee::Tracee;
use super::tracer::{Answer, Tracer};

/// Of sockets that are neither connected nor listening. The job may have closed them.
const MOST_WAITING: usize = 256;

pub(super) struct Sockets {
    ports: Arc<Ports>,
    /// Each with its inode.
    waiting: VecDeque<(u64, OwnedFd)>,
    /// Starts each of the job's abstract names, which all of this machine's programs share.
    prefix: Vec<u8>,
}

enum Address {
    Loopback(u16),
    Abstract(SocketAddrUnix),
    Path(std::path::PathBuf),
}

impl Sockets {
    pub(super) fn new(ports: Arc<Ports>) -> Self {
        let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
        Self { ports, waiting: VecDeque::new(), prefix: format!("{unique:016x}").into_bytes() }
    }

    pub(super) fn create(&mut self, tracee: &Tracee) -> Result<Answer, Errno> {
        let [family, kind, protocol, ..] = tracee.arguments.map(|argument| argument as i32);
        let (family, own_kind) = match (family, kind & 0xf, protocol) {
            (libc::AF_INET, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => (AddressFamily::INET, SocketType::STREAM),
            (libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => (AddressFamily::INET6, SocketType::STREAM),
            (libc::AF_UNIX, libc::SOCK_STREAM, _) => (AddressFamily::UNIX, SocketType::STREAM),
            (libc::AF_UNIX, libc::SOCK_SEQPACKET, _) => (AddressFamily::UNIX, SocketType::SEQPACKET),
            (libc::AF_INET | libc::AF_INET6 | libc::AF_UNIX, ..) => return Err(Errno::NETUNREACH),
            _ => return Err(Errno::AFNOSUPPORT),
        };
        let waits = if kind & libc::SOCK_NONBLOCK == 0 { SocketFlags::empty() } else { SocketFlags::NONBLOCK };
        let socket = rustix::net::socket_with(family, own_kind, SocketFlags::CLOEXEC | waits, None)?;
        let copy = socket.try_clone().map_err(|_| Errno::MFILE)?;
        self.waiting.push_front((rustix::fs::fstat(&socket)?.st_ino, socket));
        self.waiting.truncate(MOST_WAITING);
        Ok(Answer::Descriptor(copy, kind & libc::SOCK_CLOEXEC != 0))
    }

    /// The place among those waiting of the socket that the call is about.
    fn place(&self, tracee: &Tracee) -> Result<Option<usize>, Errno> {
        let own = rustix::fs::stat(format!("/proc/{}/fd/{}", tracee.id, tracee.arguments[0] as i32))
            .map_err(|_| Errno::BADF)?;
        Ok(self.waiting.iter().position(|(inode, _)| *inode == own.st_ino))
    }

    pub(super) fn listen(&mut self, tracee: &Tracee) -> Result<Answer, Errno> {
        // One that is listening already only wants another backlog.
        let Some((inode, socket)) = self.place(tracee)?.and_then(|place| self.waiting.remove(place)) else {
            return Ok(Answer::Return(0));
        };
        // Unbound, it would listen on every address.
        if rustix::net::bind(&socket, &loopback(&socket, 0)).is_ok() {
            self.ports.add(0, port_of(&socket)?, inode);
        }
        rustix::net::listen(&socket, tracee.arguments[1] as i32).map(|()| Answer::Return(0))
    }

    fn address(&self, tracee: &mut Tracee) -> Result<Address, Errno> {
        let bytes = tracee.read(tracee.arguments[1], (tracee.arguments[2] as u32).min(128) as usize)?;
        let (family, rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
        match (i32::from(u16::from_ne_bytes(*family)), rest) {
            (libc::AF_INET, &[high, low, 127, ..] | &[high, low, 0, 0, 0, 0, ..]) => {
                Ok(Address::Loopback(u16::from_be_bytes([high, low])))
            }
            (libc::AF_INET6, [high, low, _, _, _, _, rest @ ..]) => {
                let address = rest.first_chunk().map(|bytes| Ipv6Addr::from(*bytes).to_canonical());
                let is_local = address.is_some_and(|address| address.is_loopback() || address.is_unspecified());
                is_local.then(|| Address::Loopback(u16::from_be_bytes([*high, *low]))).ok_or(Errno::NETUNREACH)
            }
            (libc::AF_UNIX, [0, name @ ..]) => {
                let name = [&self.prefix, name.strip_prefix(&*self.prefix).unwrap_or(name)].concat();
                SocketAddrUnix::new_abstract_name(&name).map(Address::Abstract)
            }
            (libc::AF_UNIX, [_, ..]) => {
                Ok(Address::Path(OsStr::from_bytes(rest.split(|byte| *byte == 0).next().unwrap_or(rest)).into()))
            }
            _ => Err(Errno::NETUNREACH),
        }
    }
}

/// Sockets of both families use the one address, so that a port stands for one server.
fn loopback(socket: &OwnedFd, port: u16) -> SocketAddr {
    // Once it is bound, this is refused and no longer needed.
    let _ = rustix::net::sockopt::set_ipv6_v6only(socket, false);
    match rustix::net::sockopt::socket_domain(socket) {
        Ok(AddressFamily::INET6) => SocketAddr::new(IpAddr::V6(Ipv4Addr::LOCALHOST.to_ipv6_mapped()), port),
        _ => SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port),
    }
}

fn port_of(socket: &OwnedFd) -> Result<u16, Errno> {
    Ok(SocketAddr::try_from(rustix::net::getsockname(socket)?)?.port())
}

impl Tracer {
    pub(super) fn bind(&mut self, tracee: &mut Tracee) -> Result<Answer, Errno> {
        let (inode, socket) = &self.sockets.waiting[self.sockets.place(tracee)?.ok_or(Errno::INVAL)?];
        match self.sockets.address(tracee)? {
            Address::Loopback(port) if self.sockets.ports.real(port).is_some() => Err(Errno::ADDRINUSE),
            Address::Loopback(port) => {
                rustix::net::bind(socket, &loopback(socket, 0))?;
                port_of(socket).map(|real| self.sockets.ports.add(port, real, *inode))
            }
            Address::Abstract(name) => rustix::net::bind(socket, &name),
            Address::Path(path) => {
                let real = self.find(tracee, None, &path, false)?.real;
                let (folder, name) = real.parent().zip(real.file_name()).ok_or(Errno::INVAL)?;
                let folder = self.pin_own(tracee, folder)?;
                rustix::net::bind(socket, &SocketAddrUnix::new(Path::new(&folder.path()).join(name))?)
            }
        }
        .map(|()| Answer::Return(0))
    }

    pub(super) fn connect(&mut self, tracee: &mut Tracee) -> Result<Answer, Errno> {
        let place = self.sockets.place(tracee)?.ok_or(Errno::ISCONN)?;
        let (_, socket) = &self.sockets.waiting[place];
        let connected = match self.sockets.address(tracee)? {
            Address::Loopback(port) => {
                let real = self.sockets.ports.real(port).ok_or(Errno::CONNREFUSED)?;
                // From there, no option of the socket can route it elsewhere. It may be bound there already.
                let _ = rustix::net::bind(socket, &loopback(socket, 0));
                rustix::net::connect(socket, &loopback(socket, real))
            }
            Address::Abstract(name) => rustix::net::connect(socket, &name),
            Address::Path(path) => {
                let server = self.pin_own(tracee, &self.find(tracee, None, &path, true)?.real)?;
                rustix::net::connect(socket, &SocketAddrUnix::new(server.path())?)
            }
        };
        // A copy would keep the connection open after the job has closed it.
        if matches!(connected, Ok(()) | Err(Errno::INPROGRESS)) {
            self.sockets.waiting.remove(place);
        }
        connected.map(|()| Answer::Return(0))
    }
}

//! Sockets in a job's own network namespace, held from outside.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::Errno;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use rustix::process::Pid;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

/// Gives the namespace that owns another.
const NS_GET_USERNS: libc::Ioctl = 0xb701;

#[derive(Debug)]
pub struct Network {
    network: OwnedFd,
    owner: OwnedFd,
}

impl Network {
    #[expect(unsafe_code, reason = "no library wraps this call")]
    pub(crate) fn of(process: Pid) -> io::Result<Self> {
        let network = OwnedFd::from(File::open(format!(
            "/proc/{}/ns/net",
            process.as_raw_nonzero()
        ))?);
        // SAFETY: the call takes no pointer.
        match unsafe { libc::ioctl(network.as_raw_fd(), NS_GET_USERNS) } {
            ..0 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, and nothing else owns it.
            owner => Ok(Self {
                network,
                owner: unsafe { OwnedFd::from_raw_fd(owner) },
            }),
        }
    }

    /// On every address, since the loopback may not have been given its own yet.
    pub(crate) fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let socket = self.socket(AddressFamily::INET)?;
        rustix::net::bind(&socket, &SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, port))?;
        rustix::net::listen(&socket, 128)?;
        Ok(socket.into())
    }

    /// To a server of the job's own.
    pub(crate) fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = self.socket(if address.is_ipv4() {
            AddressFamily::INET
        } else {
            AddressFamily::INET6
        })?;
        rustix::net::connect(&socket, &address)?;
        Ok(socket.into())
    }

    /// A socket stays in the network that it was made in. A process with threads cannot enter that, so a child does.
    #[expect(unsafe_code, reason = "there is no safe way to run code in a child")]
    fn socket(&self, family: AddressFamily) -> io::Result<OwnedFd> {
        let (ours, theirs) = UnixDatagram::pair()?;
        let (network, owner) = (self.network.try_clone()?, self.owner.try_clone()?);
        let send_one = move || {
            move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User))?;
            move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
            let socket =
                rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
            let (sockets, mut space) = (
                [socket.as_fd()],
                [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))],
            );
            let mut control = SendAncillaryBuffer::new(&mut space);
            control.push(SendAncillaryMessage::ScmRights(&sockets));
            rustix::net::sendmsg(
                &theirs,
                &[IoSlice::new(b"s")],
                &mut control,
                SendFlags::empty(),
            )?;
            // The child ends here, and runs no program.
            Err(Errno::CANCELED.into())
        };
        let mut child = Command::new("/");
        // SAFETY: the closure makes only system calls, and allocates nothing.
        match unsafe { child.pre_exec(send_one) }.status() {
            Err(error) if Errno::from_io_error(&error) != Some(Errno::CANCELED) => {
                return Err(error);
            }
            _ => {}
        }
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut control, flags) = (
            RecvAncillaryBuffer::new(&mut space),
            RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT,
        );
        rustix::net::recvmsg(&ours, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
        let socket = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        });
        socket.ok_or_else(|| Errno::NOMSG.into())
    }
}

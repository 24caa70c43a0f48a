//! A sealed job's loopback, as buildmend reaches it. The job gets no way out by that: it only has a neighbour.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};

use crate::bubblewrap::Network;
use crate::landlock::Ports;

/// A job sends its loopback here, and its command starts once the sender that comes with it is dropped.
pub type Neighbour = mpsc::Sender<(Loopback, mpsc::Sender<()>)>;

#[derive(Debug)]
pub enum Loopback {
    Own(Network),
    /// This machine's, of which the job reaches only some ports.
    Shared(Arc<Ports>),
}

impl Loopback {
    pub(crate) fn introduce(self, neighbour: &Neighbour) {
        let (ready, waiting) = mpsc::channel();
        if neighbour.send((self, ready)).is_ok() {
            let _ = waiting.recv();
        }
    }

    pub fn listen(&self, port: u16) -> io::Result<TcpListener> {
        match self {
            Self::Own(network) => network.listen(port),
            Self::Shared(ports) => ports.listen(port),
        }
    }

    /// The address that the job connected to.
    pub fn address_of(&self, accepted: &TcpStream) -> io::Result<SocketAddr> {
        let address = accepted.local_addr()?;
        let Self::Shared(ports) = self else {
            return Ok(address);
        };
        Ok(SocketAddr::new(
            address.ip(),
            ports.seen(address.port()).unwrap_or(address.port()),
        ))
    }

    /// To a server of the job's own.
    pub fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let ports = match self {
            Self::Own(network) => return network.connect(address),
            Self::Shared(ports) => ports,
        };
        let port = ports.real(address);
        TcpStream::connect((
            Ipv4Addr::LOCALHOST,
            port.ok_or(io::ErrorKind::ConnectionRefused)?,
        ))
    }
}

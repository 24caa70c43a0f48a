//! A job's TCP servers. It shares this machine's loopback, so each of their addresses stands for some free port there.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Mutex;

use super::address::Binding;
use crate::landlock::locked;

#[derive(Debug, Clone, Copy)]
struct Server {
    binding: Binding,
    /// Of a socket that the job may close, after which the port may become anyone's. A neighbour's has none.
    inode: Option<u64>,
}

/// By the port of this machine.
#[derive(Debug, Default)]
pub struct Ports(Mutex<HashMap<u16, Server>>);

impl Ports {
    /// For a neighbour, which keeps it open for as long as the job runs.
    pub(crate) fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let server = Server {
            binding: Binding::everywhere(port, false, false),
            inode: None,
        };
        locked(&self.0).insert(listener.local_addr()?.port(), server);
        Ok(listener)
    }

    pub(super) fn add(&self, binding: Binding, real: u16, inode: u64) {
        locked(&self.0).insert(
            real,
            Server {
                binding,
                inode: Some(inode),
            },
        );
    }

    /// The port of this machine, if a server of the job's or of its neighbour's is listening behind `address`.
    pub(crate) fn real(&self, address: SocketAddr) -> Option<u16> {
        if !address.ip().is_loopback() {
            return None;
        }
        self.find(|binding| binding.answers_to(address))
    }

    pub(super) fn is_taken(&self, wanted: &Binding) -> bool {
        self.find(|binding| binding.overlaps(wanted)).is_some()
    }

    pub(super) fn binding_of(&self, inode: u64) -> Option<Binding> {
        locked(&self.0)
            .values()
            .find(|server| server.inode == Some(inode))
            .map(|server| server.binding)
    }

    /// The number by which the job knows a port.
    pub(crate) fn seen(&self, real: u16) -> Option<u16> {
        locked(&self.0)
            .get(&real)
            .map(|server| server.binding.address.port())
    }

    fn find(&self, matches: impl Fn(&Binding) -> bool) -> Option<u16> {
        let mut by_inode = HashMap::new();
        for (&real, server) in locked(&self.0)
            .iter()
            .filter(|(_, server)| matches(&server.binding))
        {
            match server.inode {
                Some(inode) => by_inode.insert(inode, real),
                None => return Some(real),
            };
        }
        if by_inode.is_empty() {
            return None;
        }
        ["/proc/net/tcp", "/proc/net/tcp6"]
            .into_iter()
            .flat_map(listeners)
            .find_map(|inode| by_inode.get(&inode).copied())
    }
}

/// The inodes of this machine's listening sockets.
fn listeners(table: &str) -> impl Iterator<Item = u64> {
    const LISTENING: &str = "0A";
    // Listeners come first, and the rest is slow to list.
    let table = std::fs::File::open(table).into_iter();
    let rows = table.flat_map(|table| {
        BufReader::with_capacity(512, table)
            .lines()
            .skip(1)
            .map_while(Result::ok)
    });
    rows.take_while(|row| row.split_whitespace().nth(3) == Some(LISTENING))
        .filter_map(|row| row.split_whitespace().nth(9)?.parse().ok())
}

//! A job's ports. It shares this machine's loopback, so each of its own stands for some free port there.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Mutex;

use super::tracer::locked;

#[derive(Debug, Clone, Copy)]
struct Server {
    port: u16,
    /// Of a socket that the job may close, after which the port may become anyone's.
    inode: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Ports(Mutex<HashMap<u16, Server>>);

impl Ports {
    /// For a neighbour, which keeps it open for as long as the job runs.
    pub(crate) fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        locked(&self.0).insert(port, Server { port: listener.local_addr()?.port(), inode: None });
        Ok(listener)
    }

    /// The job may know it by either number.
    pub(super) fn add(&self, asked_for: u16, port: u16, inode: u64) {
        locked(&self.0).extend(
            [asked_for, port]
                .into_iter()
                .filter(|port| *port != 0)
                .map(|own| (own, Server { port, inode: Some(inode) })),
        );
    }

    /// The port of this machine, if a server of the job's or of its neighbour's is listening behind `port`.
    pub(crate) fn real(&self, port: u16) -> Option<u16> {
        let server = locked(&self.0).get(&port).copied()?;
        server
            .inode
            .is_none_or(|inode| ["/proc/net/tcp", "/proc/net/tcp6"].iter().any(|table| is_listening(table, inode)))
            .then_some(server.port)
    }

    /// The number by which the job knows a neighbour's port.
    pub(crate) fn seen(&self, real: u16) -> Option<u16> {
        locked(&self.0).iter().find(|(_, server)| server.port == real && server.inode.is_none()).map(|(port, _)| *port)
    }
}

fn is_listening(table: &str, inode: u64) -> bool {
    const LISTENING: &str = "0A";
    let Ok(table) = std::fs::File::open(table) else { return false };
    // Listeners come first, and the rest is slow to list.
    let rows = io::BufRead::lines(io::BufReader::with_capacity(512, table)).skip(1).map_while(Result::ok);
    let mut listeners = rows.take_while(|row| row.split_whitespace().nth(3) == Some(LISTENING));
    listeners.any(|row| row.split_whitespace().nth(9) == Some(&inode.to_string()))
}

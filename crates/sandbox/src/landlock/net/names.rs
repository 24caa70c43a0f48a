//! The addresses that a job takes its stream sockets to have. The kernel knows them by others.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;

use super::address::Address;
use crate::landlock::processes::Processes;

/// After so many more sockets, those that are closed are forgotten.
const BETWEEN_SWEEPS: usize = 4096;

#[derive(Debug, Clone)]
pub(super) struct Ends {
    pub(super) local: Address,
    pub(super) peer: Option<Address>,
}

#[derive(Default)]
pub(super) struct Names {
    by_inode: HashMap<u64, Ends>,
    left_by_the_last_sweep: usize,
    /// Where each TCP client comes from and goes to, by its port on this machine.
    pub(super) clients: HashMap<u16, (SocketAddr, SocketAddr)>,
    /// The name of each bound Unix socket, by the kernel's.
    pub(super) aliases: HashMap<Vec<u8>, Address>,
}

impl Names {
    pub(super) fn of(&self, inode: u64) -> Option<&Ends> {
        self.by_inode.get(&inode)
    }

    pub(super) fn insert(&mut self, inode: u64, ends: Ends, processes: &Processes) {
        if self.by_inode.len() > self.left_by_the_last_sweep + BETWEEN_SWEEPS {
            let open = open_inodes(processes);
            self.by_inode.retain(|inode, _| open.contains(inode));
            self.left_by_the_last_sweep = self.by_inode.len();
        }
        self.by_inode.insert(inode, ends);
    }

    /// The ends of a connection that `listener` has accepted from what the kernel calls `client`.
    pub(super) fn of_an_accepted(&self, listener: u64, client: Address) -> Option<Ends> {
        let local = self.of(listener)?.local.clone();
        Some(match (&local, &client) {
            (Address::Inet(own), Address::Inet(real)) => {
                // A neighbour's connection is not listed.
                let unlisted = (*real, SocketAddr::new(real.ip(), own.port()));
                let (from, to) = self.clients.get(&real.port()).copied().unwrap_or(unlisted);
                Ends {
                    local: Address::inet(to, own.is_ipv6()),
                    peer: Some(Address::inet(from, own.is_ipv6())),
                }
            }
            (_, Address::Unix(real)) => Ends {
                peer: Some(self.aliases.get(real).unwrap_or(&client).clone()),
                local,
            },
            _ => Ends {
                local,
                peer: Some(client),
            },
        })
    }
}

pub(super) fn open_inodes(processes: &Processes) -> HashSet<u64> {
    let tables = processes
        .folders()
        .into_iter()
        .filter_map(|process| process.join("fd").read_dir().ok());
    tables
        .flatten()
        .flatten()
        .filter_map(|link| link.path().metadata().ok())
        .map(|file| file.ino())
        .collect()
}

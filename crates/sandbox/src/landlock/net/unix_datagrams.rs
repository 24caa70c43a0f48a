//! Unix datagram sockets that have names, such as those by which NCCL's ranks pass descriptors.
//!
//! Only the job can take a descriptor out of its own table. So the kernel sends each message down the job's pair, and the
//! switch forwards it to the socket that the tracer has looked up.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode};
use rustix::io::Errno;

use super::address::{self, Address};
use super::arguments::given_address;
use super::messages::Form;
use super::switch::Table;
use super::unix_state::Key;
use crate::landlock::procfs;
use crate::landlock::tracer::{Answer, Tracer};
use crate::ptrace::Tracee;

/// The seconds and nanoseconds for which a thread waits before it tries to send again.
const PAUSE: [i64; 2] = [0, 1_000_000];

impl Table {
    fn holder_of(&self, key: &Key) -> Option<u64> {
        self.sockets
            .iter()
            .find(|(_, socket)| socket.unix.key.as_ref() == Some(key))
            .map(|(inode, _)| *inode)
    }

    pub(super) fn forward(&mut self, inode: u64, bytes: &[u8], descriptors: &[OwnedFd]) {
        let Ok(socket) = self.socket(inode) else {
            return;
        };
        let from = socket.local_address(inode);
        let receiver = match (socket.unix.sending, &socket.unix.peer) {
            (Some((_, receiver)), _) | (None, &Some((receiver, _))) => receiver,
            (None, None) => return,
        };
        // The kernel would have made a plain `write` wait.
        if self
            .socket(receiver)
            .and_then(|receiver| receiver.deliver(from, bytes, descriptors))
            == Err(Errno::AGAIN)
        {
            self.report("write(a full Unix datagram socket)");
        }
    }
}

impl Tracer {
    pub(super) fn bind_unix_datagrams(
        &self,
        table: &mut Table,
        inode: u64,
        tracee: &mut Tracee,
    ) -> Result<Answer, Errno> {
        let Address::Unix(mut name) = given_address(tracee)? else {
            return Err(Errno::INVAL);
        };
        if !table.socket(inode)?.unix.name.is_empty() {
            return Err(Errno::INVAL);
        }
        if name.is_empty() {
            name = address::made_up_name(inode);
        }
        let key = if name.starts_with(&[0]) {
            Key::Abstract(name.clone())
        } else {
            self.make_a_socket_file(tracee, &name)?
        };
        match (table.holder_of(&key), &key) {
            (Some(_), Key::Abstract(_)) => return Err(Errno::ADDRINUSE),
            // Its file has been removed, and this one has been given the same inode.
            (Some(former), Key::File { .. }) => table.socket(former)?.unix.key = None,
            (None, _) => {}
        }
        let state = &mut table.socket(inode)?.unix;
        state.name = name;
        state.key = Some(key);
        Ok(Answer::Return(0))
    }

    fn make_a_socket_file(&self, tracee: &Tracee, name: &[u8]) -> Result<Key, Errno> {
        let (_folder, path) = self.place_for_a_socket(tracee, name)?;
        match rustix::fs::mknodat(CWD, &path, FileType::Socket, Mode::from_raw_mode(0o777), 0) {
            Err(Errno::EXIST) => Err(Errno::ADDRINUSE),
            Err(errno) => Err(errno),
            Ok(()) => Key::of_the_file(&path),
        }
    }

    /// The inode of the job's own socket of that name.
    fn receiver_at(&self, table: &Table, address: Address, tracee: &Tracee) -> Result<u64, Errno> {
        let Address::Unix(name) = address else {
            return Err(Errno::INVAL);
        };
        let key = if name.starts_with(&[0]) {
            Key::Abstract(name)
        } else {
            Key::of_the_file(
                &self
                    .find(tracee, None, Path::new(OsStr::from_bytes(&name)), true)?
                    .real,
            )?
        };
        table.holder_of(&key).ok_or(Errno::CONNREFUSED)
    }

    pub(super) fn connect_unix_datagrams(
        &self,
        table: &mut Table,
        inode: u64,
        tracee: &mut Tracee,
    ) -> Result<Answer, Errno> {
        let peer = match given_address(tracee)? {
            Address::Unspecified => None,
            address => {
                let receiver = self.receiver_at(table, address, tracee)?;
                Some((receiver, table.socket(receiver)?.unix.name.clone()))
            }
        };
        table.socket(inode)?.unix.peer = peer;
        Ok(Answer::Return(0))
    }

    pub(super) fn send_unix_datagram(
        &self,
        table: &mut Table,
        inode: u64,
        form: Form,
        tracee: &mut Tracee,
    ) -> Result<Answer, Errno> {
        let receiver = match form.destination(tracee, 0)? {
            Some(address) => self.receiver_at(table, address, tracee)?,
            None => {
                table
                    .socket(inode)?
                    .unix
                    .peer
                    .as_ref()
                    .ok_or(Errno::NOTCONN)?
                    .0
            }
        };
        if !table
            .socket(receiver)
            .map_err(|_| Errno::CONNREFUSED)?
            .has_room()
        {
            return if blocks(form, tracee) {
                after_a_pause(tracee)
            } else {
                Err(Errno::AGAIN)
            };
        }
        let state = &mut table.socket(inode)?.unix;
        // One sends at a time, so that each message has its own receiver. A thread that was killed never finishes.
        if state
            .sending
            .is_some_and(|(thread, _)| thread != tracee.id && procfs::is_of_the_job(thread))
        {
            return after_a_pause(tracee);
        }
        state.sending = Some((tracee.id, receiver));
        if form == Form::Messages {
            tracee.arguments[2] = form.count(tracee).min(1);
        }
        Ok(Answer::ProceedThen(Box::new(move |tracer, _, result| {
            if let Ok(socket) = tracer.sockets.switch.caught_up().socket(inode) {
                socket.unix.sending = None;
            }
            Ok(result)
        })))
    }
}

fn blocks(form: Form, tracee: &Tracee) -> bool {
    let flags = procfs::about_a_descriptor(tracee.id, tracee.arguments[0] as i32, "flags:");
    let flags = flags
        .and_then(|octal| i32::from_str_radix(&octal, 8).ok())
        .unwrap_or(0);
    flags & libc::O_NONBLOCK == 0 && form.flags(tracee) & libc::MSG_DONTWAIT == 0
}

fn after_a_pause(tracee: &mut Tracee) -> Result<Answer, Errno> {
    let pause = tracee.push(PAUSE.map(i64::to_ne_bytes).as_flattened())?;
    Ok(Answer::First(
        libc::SYS_nanosleep,
        [pause, 0, 0, 0, 0, 0],
        Box::new(|_, _, _| Ok(0)),
    ))
}

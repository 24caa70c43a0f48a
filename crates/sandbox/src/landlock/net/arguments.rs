//! The calls on sockets, and how their arguments are read.

use rustix::io::Errno;

use super::address::{self, Address};
use super::messages::Form;
use crate::landlock::tracer::Answer;
use crate::ptrace::Tracee;

#[derive(Debug, Clone, Copy)]
pub(in crate::landlock) enum SocketCall {
    Create,
    CreatePair,
    Bind,
    Listen,
    Connect,
    Accept,
    LocalName,
    PeerName,
    SetOption,
    GetOption,
    Send(Form),
    Receive(Form),
}

pub(super) fn inode_of(tracee: &Tracee, descriptor: u64) -> Result<u64, Errno> {
    let status = rustix::fs::stat(tracee.descriptor(descriptor)).map_err(|_| Errno::BADF)?;
    if status.st_mode & libc::S_IFMT != libc::S_IFSOCK {
        return Err(Errno::NOTSOCK);
    }
    Ok(status.st_ino)
}

/// The address that `bind` or `connect` was given.
pub(super) fn given_address(tracee: &mut Tracee) -> Result<Address, Errno> {
    Address::read(tracee, tracee.arguments[1], tracee.arguments[2] as u32)
}

/// Answers `getsockname` or `getpeername`.
pub(super) fn return_address(tracee: &mut Tracee, address: &Address) -> Result<Answer, Errno> {
    let [_, at, length_at, ..] = tracee.arguments;
    address::Buffer::at(tracee, at, length_at)?.fill(tracee, &address.encode())?;
    Ok(Answer::Return(0))
}

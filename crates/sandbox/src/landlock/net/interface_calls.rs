//! The `ioctl`s that ask about a job's one interface.

use std::mem::offset_of;
use std::net::Ipv4Addr;

use rustix::io::Errno;

use super::address::Address;
use super::interfaces::{
    ADDRESS_OF, BROADCAST_OF, INDEX, INTERFACE_REQUESTS, LIST, NAME, NAME_OF, NETMASK_OF, PEER_OF,
};
use crate::landlock::tracer::Answer;
use crate::ptrace::Tracee;

pub(in crate::landlock) fn ask_about_interfaces(tracee: &mut Tracee) -> Result<Answer, Errno> {
    let (request, at) = (tracee.arguments[1] as u32, tracee.arguments[2]);
    let value_at = at.wrapping_add(libc::IFNAMSIZ as u64);
    let ip = match request {
        LIST => return list(tracee, at),
        NAME_OF if tracee.read_u32(value_at)? == INDEX => return Ok(Answer::Proceed),
        NAME_OF => return Err(Errno::NODEV),
        // Only a filter of the job's own asks for a tracer here.
        _ if !INTERFACE_REQUESTS.contains(&request) => return Err(Errno::NOSYS),
        _ if tracee.read(at, NAME.len())? != NAME => return Err(Errno::NODEV),
        ADDRESS_OF | PEER_OF => Ipv4Addr::LOCALHOST,
        NETMASK_OF => Ipv4Addr::new(255, 0, 0, 0),
        BROADCAST_OF => Ipv4Addr::UNSPECIFIED,
        _ => return Ok(Answer::Proceed),
    };
    tracee.write(value_at, &Address::Inet((ip, 0).into()).encode())?;
    Ok(Answer::Return(0))
}

fn list(tracee: &mut Tracee, at: u64) -> Result<Answer, Errno> {
    let mut entry = NAME.to_vec();
    entry.resize(libc::IFNAMSIZ, 0);
    entry.extend(Address::Inet((Ipv4Addr::LOCALHOST, 0).into()).encode());
    entry.resize(size_of::<libc::ifreq>(), 0);
    // With no buffer, it asks only for the size.
    let buffer = tracee.read_u64(at.wrapping_add(offset_of!(libc::ifconf, ifc_ifcu) as u64))?;
    if buffer != 0 {
        if (tracee.read_u32(at)? as usize) < entry.len() {
            entry.clear();
        }
        tracee.write(buffer, &entry)?;
    }
    tracee.write(at, &(entry.len() as u32).to_ne_bytes())?;
    Ok(Answer::Return(0))
}

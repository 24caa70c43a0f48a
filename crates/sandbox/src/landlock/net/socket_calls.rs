//! Makes a job's sockets, and hands each later call to those of its kind.

use rustix::io::Errno;

use super::arguments::{SocketCall, inode_of};
use super::endpoint::Protocol;
use crate::landlock::tracer::{Answer, Tracer};
use crate::ptrace::Tracee;

/// The bits of a socket's type that are no flags.
const TYPE_BITS: i32 = 0xf;

impl Tracer {
    pub(in crate::landlock) fn socket_call(
        &mut self,
        call: SocketCall,
        tracee: &mut Tracee,
    ) -> Result<Answer, Errno> {
        match call {
            SocketCall::Create => return self.create_socket(tracee),
            SocketCall::CreatePair => return create_pair(tracee),
            // It would connect a stream to an address that nobody has checked.
            SocketCall::Send(form) if form.flags(tracee) & libc::MSG_FASTOPEN != 0 => {
                return self.refuse("sendto(MSG_FASTOPEN)", Errno::OPNOTSUPP);
            }
            _ => {}
        }
        let inode = inode_of(tracee, tracee.arguments[0])?;
        match self.sockets.switch.protocol_of(inode) {
            Some(protocol) => self.datagram_call(call, inode, protocol, tracee),
            None => self.stream_call(call, inode, tracee),
        }
    }

    fn create_socket(&mut self, tracee: &Tracee) -> Result<Answer, Errno> {
        use libc::{
            AF_INET, AF_INET6, AF_NETLINK, AF_PACKET, AF_UNIX, SOCK_DGRAM, SOCK_RAW,
            SOCK_SEQPACKET, SOCK_STREAM,
        };
        let [family, kind, protocol, ..] = tracee.arguments.map(|argument| argument as i32);
        let blocks = kind & libc::SOCK_NONBLOCK == 0;
        let datagrams = match (family, kind & TYPE_BITS, protocol) {
            (AF_INET | AF_INET6, SOCK_STREAM, 0 | libc::IPPROTO_TCP)
            | (AF_UNIX, SOCK_STREAM | SOCK_SEQPACKET, _) => None,
            (AF_INET | AF_INET6, SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => Some(Protocol::Udp {
                is_v6: family == AF_INET6,
            }),
            (AF_UNIX, SOCK_DGRAM | SOCK_RAW, _) => Some(Protocol::Unix),
            (AF_NETLINK, SOCK_DGRAM | SOCK_RAW, libc::NETLINK_ROUTE) => Some(Protocol::Route),
            // bubblewrap refuses these too.
            (AF_PACKET, ..) | (AF_INET | AF_INET6, SOCK_RAW, _) => return Err(Errno::PERM),
            (AF_INET | AF_INET6, SOCK_DGRAM, libc::IPPROTO_ICMP | libc::IPPROTO_ICMPV6) => {
                return Err(Errno::ACCESS);
            }
            // Go, libaudit and libibverbs try these, and do without.
            (AF_INET | AF_INET6, _, libc::IPPROTO_MPTCP)
            | (AF_NETLINK, _, libc::NETLINK_AUDIT | libc::NETLINK_RDMA) => {
                return Err(Errno::PROTONOSUPPORT);
            }
            (AF_INET | AF_INET6 | AF_NETLINK, ..) => {
                return self.refuse(
                    format!("socket({}, protocol {protocol})", family_name(family)),
                    Errno::PROTONOSUPPORT,
                );
            }
            (AF_UNIX, ..) => return Err(Errno::SOCKTNOSUPPORT),
            _ => {
                return self.refuse(
                    format!("socket({})", family_name(family)),
                    Errno::AFNOSUPPORT,
                );
            }
        };
        let socket = match datagrams {
            Some(protocol) => self.sockets.switch.create(protocol, blocks)?,
            None => self.create_stream(family, kind & TYPE_BITS, blocks)?,
        };
        Ok(Answer::Descriptor(socket, kind & libc::SOCK_CLOEXEC != 0))
    }
}

/// A datagram socket can send to any address. A sequenced pair keeps messages apart too, and cannot.
fn create_pair(tracee: &mut Tracee) -> Result<Answer, Errno> {
    let [family, kind, ..] = tracee.arguments.map(|argument| argument as i32);
    if family != libc::AF_UNIX {
        return Err(Errno::OPNOTSUPP);
    }
    if matches!(kind & TYPE_BITS, libc::SOCK_DGRAM | libc::SOCK_RAW) {
        tracee.arguments[1] = ((kind & !TYPE_BITS) | libc::SOCK_SEQPACKET) as u64;
    }
    Ok(Answer::Proceed)
}

fn family_name(family: i32) -> String {
    match family {
        libc::AF_INET => "AF_INET".into(),
        libc::AF_INET6 => "AF_INET6".into(),
        libc::AF_NETLINK => "AF_NETLINK".into(),
        libc::AF_ALG => "AF_ALG".into(),
        libc::AF_CAN => "AF_CAN".into(),
        libc::AF_VSOCK => "AF_VSOCK".into(),
        other => format!("family {other}"),
    }
}

//! The calls on a job's datagram sockets, answered from the switch.

use libc::{IPPROTO_IP, IPPROTO_IPV6, SOL_NETLINK, SOL_SOCKET};
use rustix::io::Errno;

use super::address::{Address, Binding, Buffer};
use super::arguments::{SocketCall, given_address, return_address};
use super::endpoint::{Protocol, SocketOption};
use super::messages::{self, Form};
use crate::landlock::tracer::{Answer, Tracer, checked};
use crate::ptrace::Tracee;

/// The options that the switch keeps, each with its first value. It heeds the first three. On a loopback, the rest
/// change nothing.
const OPTIONS: &[(i32, i32, i32)] = &[
    (SOL_SOCKET, libc::SO_REUSEADDR, 0),
    (SOL_SOCKET, libc::SO_REUSEPORT, 0),
    (IPPROTO_IPV6, libc::IPV6_V6ONLY, 0),
    (IPPROTO_IP, libc::IP_TOS, 0),
    (IPPROTO_IP, libc::IP_TTL, 64),
    (IPPROTO_IP, libc::IP_MTU_DISCOVER, 1),
    (IPPROTO_IP, libc::IP_RECVERR, 0),
    (IPPROTO_IP, libc::IP_MULTICAST_TTL, 1),
    (IPPROTO_IP, libc::IP_MULTICAST_LOOP, 1),
    (IPPROTO_IP, libc::IP_MULTICAST_ALL, 1),
    (IPPROTO_IPV6, libc::IPV6_MULTICAST_ALL, 1),
    (IPPROTO_IPV6, libc::IPV6_TCLASS, 0),
    (IPPROTO_IPV6, libc::IPV6_UNICAST_HOPS, 64),
    (IPPROTO_IPV6, libc::IPV6_MTU_DISCOVER, 1),
    (IPPROTO_IPV6, libc::IPV6_RECVERR, 0),
    (IPPROTO_IPV6, libc::IPV6_MULTICAST_HOPS, 1),
    (IPPROTO_IPV6, libc::IPV6_MULTICAST_LOOP, 1),
];

impl Tracer {
    pub(super) fn datagram_call(
        &mut self,
        call: SocketCall,
        inode: u64,
        protocol: Protocol,
        tracee: &mut Tracee,
    ) -> Result<Answer, Errno> {
        let switch = self.sockets.switch();
        let mut table = switch.caught_up();
        let socket = table.socket(inode)?;
        match (call, protocol) {
            (SocketCall::Bind, Protocol::Udp { is_v6 }) => {
                let binding = Binding::asked(&given_address(tracee)?, is_v6, socket.is_dual())?;
                table.bind(inode, binding).map(|_| Answer::Return(0))
            }
            (SocketCall::Connect, Protocol::Udp { .. }) => table
                .connect(inode, &given_address(tracee)?)
                .map(|()| Answer::Return(0)),
            (SocketCall::Bind | SocketCall::Connect, Protocol::Route) => Ok(Answer::Return(0)),
            (SocketCall::Bind, Protocol::Unix) => {
                self.bind_unix_datagrams(&mut table, inode, tracee)
            }
            (SocketCall::Connect, Protocol::Unix) => {
                self.connect_unix_datagrams(&mut table, inode, tracee)
            }
            (SocketCall::LocalName, _) => return_address(tracee, &socket.local_address(inode)),
            (SocketCall::PeerName, _) => {
                return_address(tracee, &socket.peer_address().ok_or(Errno::NOTCONN)?)
            }
            (SocketCall::SetOption, _) => {
                let Some((option, value)) = self.option_to_set(tracee)? else {
                    return Ok(Answer::Proceed);
                };
                socket.options.insert(option, value);
                Ok(Answer::Return(0))
            }
            (SocketCall::GetOption, _) => {
                let option = named_option(tracee);
                match socket
                    .options
                    .get(&option)
                    .copied()
                    .or_else(|| first_value(option, protocol))
                {
                    Some(value) => Buffer::at(tracee, tracee.arguments[3], tracee.arguments[4])?
                        .fill(tracee, &value.to_ne_bytes())
                        .map(|()| Answer::Return(0)),
                    None if option.0 == SOL_SOCKET => Ok(Answer::Proceed),
                    None => self.refuse(
                        format!("getsockopt(UDP, {}, {})", option.0, option.1),
                        Errno::NOPROTOOPT,
                    ),
                }
            }
            // The pair ignores any address, and the switch reads the request from it.
            (SocketCall::Send(_), Protocol::Route) => Ok(Answer::Proceed),
            (SocketCall::Send(form), Protocol::Unix) => {
                self.send_unix_datagram(&mut table, inode, form, tracee)
            }
            (SocketCall::Send(form), Protocol::Udp { .. }) => self
                .send(form, tracee, |to, bytes| table.send(inode, to, bytes))
                .map(Answer::Return),
            (SocketCall::Receive(form), _) => receive(form, inode, tracee),
            (
                SocketCall::Create
                | SocketCall::CreatePair
                | SocketCall::Listen
                | SocketCall::Accept,
                _,
            ) => Err(Errno::OPNOTSUPP),
        }
    }

    /// None for one that the kernel can set on the pair.
    fn option_to_set(&mut self, tracee: &mut Tracee) -> Result<Option<(SocketOption, i32)>, Errno> {
        let (level, name) = named_option(tracee);
        let is_kept = level == SOL_NETLINK
            || OPTIONS
                .iter()
                .any(|option| (option.0, option.1) == (level, name));
        if !is_kept && level == SOL_SOCKET {
            return Ok(None);
        }
        if !is_kept {
            self.report(format!("setsockopt(UDP, {level}, {name})"));
            return Err(Errno::NOPROTOOPT);
        }
        let [.., at, length, _] = tracee.arguments;
        let value = match length as u32 {
            0 => return Err(Errno::INVAL),
            1..4 => tracee.read_array::<1>(at)?[0].into(),
            _ => tracee.read_u32(at)?.cast_signed(),
        };
        Ok(Some(((level, name), value)))
    }

    fn send(
        &mut self,
        form: Form,
        tracee: &mut Tracee,
        mut send: impl FnMut(Option<&Address>, &[u8]) -> Result<(), Errno>,
    ) -> Result<i64, Errno> {
        let mut send_one = |tracee: &mut Tracee, index| {
            let message = form.outgoing(tracee, index)?;
            if message.has_control_data {
                self.report("sendmsg(UDP, control data)");
                return Err(Errno::INVAL);
            }
            if form.flags(tracee) & libc::MSG_MORE != 0 {
                self.report("send(UDP, MSG_MORE)");
            }
            send(message.to.as_ref(), &message.bytes)?;
            Ok(message.bytes.len() as u32)
        };
        if form != Form::Messages {
            return send_one(tracee, 0).map(i64::from);
        }
        let count = form.count(tracee);
        for index in 0..count {
            match send_one(tracee, index) {
                Ok(length) => tracee.write(
                    messages::length_at(tracee.arguments[1], index),
                    &length.to_ne_bytes(),
                )?,
                Err(errno) if index == 0 => return Err(errno),
                Err(_) => return Ok(index.cast_signed()),
            }
        }
        Ok(count.cast_signed())
    }
}

/// The level and the name that `setsockopt` or `getsockopt` was given.
fn named_option(tracee: &Tracee) -> SocketOption {
    (tracee.arguments[1] as i32, tracee.arguments[2] as i32)
}

fn first_value(option: SocketOption, protocol: Protocol) -> Option<i32> {
    let (family, number) = match protocol {
        Protocol::Udp { is_v6: false } => (libc::AF_INET, libc::IPPROTO_UDP),
        Protocol::Udp { is_v6: true } => (libc::AF_INET6, libc::IPPROTO_UDP),
        Protocol::Route => (libc::AF_NETLINK, libc::NETLINK_ROUTE),
        Protocol::Unix => (libc::AF_UNIX, 0),
    };
    match option {
        (SOL_SOCKET, libc::SO_TYPE) => Some(libc::SOCK_DGRAM),
        (SOL_SOCKET, libc::SO_DOMAIN) => Some(family),
        (SOL_SOCKET, libc::SO_PROTOCOL) => Some(number),
        (SOL_NETLINK, _) => Some(0),
        _ => OPTIONS
            .iter()
            .find(|(level, name, _)| (*level, *name) == option)
            .map(|(.., value)| *value),
    }
}

/// The kernel gives the job the bytes, and the switch knows who sent them.
fn receive(form: Form, inode: u64, tracee: &mut Tracee) -> Result<Answer, Errno> {
    let flags = form.flags(tracee);
    if flags & libc::MSG_ERRQUEUE != 0 {
        return Err(Errno::AGAIN);
    }
    let headers = tracee.arguments[1];
    let buffers = (0..form.count(tracee)).map(|index| form.sender_buffer(tracee, index));
    let buffers = buffers.collect::<Result<Vec<Buffer>, Errno>>()?;
    Ok(Answer::ProceedThen(Box::new(
        move |tracer, tracee, result| {
            let received = checked(result)? as usize;
            let mut table = tracer.sockets.switch.caught_up();
            // Another thread may have closed it meanwhile.
            let Ok(socket) = table.socket(inode) else {
                return Ok(result);
            };
            let count = if form == Form::Messages { received } else { 1 };
            for (index, buffer) in (0..).zip(buffers).take(count) {
                let length = match form {
                    Form::Messages => {
                        tracee.read_u32(messages::length_at(headers, index))? as usize
                    }
                    Form::Plain | Form::Message => received,
                };
                buffer.fill(tracee, &socket.sender(length, flags & libc::MSG_PEEK != 0)?)?;
            }
            Ok(result)
        },
    )))
}

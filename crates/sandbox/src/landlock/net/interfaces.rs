//! Tells a job of its one network interface, the loopback, by netlink and by `ioctl`. See `rtnetlink(7)` and `netdevice(7)`.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::Path;

pub(super) const NAME: &[u8] = b"lo\0";
pub(super) const INDEX: u32 = 1;
const MTU: u32 = 65536;
const HEADER_SIZE: usize = 16;

pub(super) const LIST: u32 = libc::SIOCGIFCONF as u32;
pub(super) const NAME_OF: u32 = libc::SIOCGIFNAME as u32;
pub(super) const ADDRESS_OF: u32 = libc::SIOCGIFADDR as u32;
pub(super) const PEER_OF: u32 = libc::SIOCGIFDSTADDR as u32;
pub(super) const BROADCAST_OF: u32 = libc::SIOCGIFBRDADDR as u32;
pub(super) const NETMASK_OF: u32 = libc::SIOCGIFNETMASK as u32;
/// For the loopback, the kernel can answer these on any socket.
const PASSED_ON: [u32; 4] = [
    libc::SIOCGIFFLAGS as u32,
    libc::SIOCGIFINDEX as u32,
    libc::SIOCGIFHWADDR as u32,
    libc::SIOCGIFMTU as u32,
];

pub(in crate::landlock) const INTERFACE_REQUESTS: [u32; 10] = {
    let [flags, index, hardware, mtu] = PASSED_ON;
    [
        LIST,
        NAME_OF,
        ADDRESS_OF,
        PEER_OF,
        BROADCAST_OF,
        NETMASK_OF,
        flags,
        index,
        hardware,
        mtu,
    ]
};

/// The datagrams that answer a request on the netlink socket `port`, and whether the kernel would have said no more.
pub(super) fn answer(request: &[u8], port: u32) -> (Vec<Vec<u8>>, bool) {
    let Some((header, body)) = request.split_first_chunk::<HEADER_SIZE>() else {
        return (Vec::new(), true);
    };
    let kind = u16::from_ne_bytes([header[4], header[5]]);
    let flags = i32::from(u16::from_ne_bytes([header[6], header[7]]));
    let reply = |kind: u16, flags: i32, body: &[u8]| {
        let length = (HEADER_SIZE + body.len()) as u32;
        let (sequence, flags) = (&header[8..12], (flags as u16).to_ne_bytes());
        [
            &length.to_ne_bytes()[..],
            &kind.to_ne_bytes(),
            &flags,
            sequence,
            &port.to_ne_bytes(),
            body,
        ]
        .concat()
    };
    let error = |errno: i32| {
        vec![reply(
            libc::NLMSG_ERROR as u16,
            0,
            &[&(-errno).to_ne_bytes()[..], header].concat(),
        )]
    };
    // Each kind of object has four requests, and only the third needs no capability.
    if kind % 4 != libc::RTM_GETLINK % 4 {
        return (error(libc::EPERM), true);
    }
    if flags & libc::NLM_F_DUMP == 0 {
        return (error(libc::EOPNOTSUPP), false);
    }
    let (kind, entries) = match kind {
        libc::RTM_GETLINK => (libc::RTM_NEWLINK, vec![link()]),
        libc::RTM_GETADDR => (
            libc::RTM_NEWADDR,
            addresses(body.first().map_or(0, |family| i32::from(*family))),
        ),
        // It has no route to anywhere else, and no neighbour.
        _ => (kind, Vec::new()),
    };
    let mut replies: Vec<Vec<u8>> = entries
        .iter()
        .map(|entry| reply(kind, libc::NLM_F_MULTI, entry))
        .collect();
    replies.push(reply(libc::NLMSG_DONE as u16, libc::NLM_F_MULTI, &[0; 4]));
    (replies, true)
}

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let mut bytes = [
        &(4 + value.len() as u16).to_ne_bytes()[..],
        &kind.to_ne_bytes(),
        value,
    ]
    .concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

fn link() -> Vec<u8> {
    let flags = libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING | libc::IFF_LOWER_UP;
    [
        &[0; 2][..],
        &libc::ARPHRD_LOOPBACK.to_ne_bytes(),
        &INDEX.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 4],
        &attribute(libc::IFLA_IFNAME, NAME),
        &attribute(libc::IFLA_MTU, &MTU.to_ne_bytes()),
        &attribute(libc::IFLA_ADDRESS, &[0; 6]),
        &attribute(libc::IFLA_BROADCAST, &[0; 6]),
    ]
    .concat()
}

fn addresses(family: i32) -> Vec<Vec<u8>> {
    let entry = |family: i32, prefix: u8, ip: &[u8]| {
        let start = [
            family as u8,
            prefix,
            libc::IFA_F_PERMANENT as u8,
            libc::RT_SCOPE_HOST,
        ];
        [
            &start[..],
            &INDEX.to_ne_bytes(),
            &attribute(libc::IFA_ADDRESS, ip),
        ]
        .concat()
    };
    let mut entries = Vec::new();
    if family != libc::AF_INET6 {
        let ip = Ipv4Addr::LOCALHOST.octets();
        let parts = [
            entry(libc::AF_INET, 8, &ip),
            attribute(libc::IFA_LOCAL, &ip),
            attribute(libc::IFA_LABEL, NAME),
        ];
        entries.push(parts.concat());
    }
    if family != libc::AF_INET && Path::new("/proc/net/if_inet6").exists() {
        entries.push(entry(libc::AF_INET6, 128, &Ipv6Addr::LOCALHOST.octets()));
    }
    entries
}

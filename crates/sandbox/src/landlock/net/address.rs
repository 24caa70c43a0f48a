//! Socket addresses as a job writes and reads them, and which of them a bound socket answers to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use rustix::io::Errno;

use crate::ptrace::Tracee;

/// Of any address.
pub(super) const LONGEST: usize = size_of::<libc::sockaddr_storage>();
/// Binding a lower port needs a capability.
const FIRST_FREE_PORT: u16 = 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Address {
    Inet(SocketAddr),
    /// A path, or a zero and an abstract name, or nothing.
    Unix(Vec<u8>),
    Netlink(u32),
    /// Connecting to it disconnects.
    Unspecified,
}

impl Address {
    pub(super) fn read(tracee: &mut Tracee, at: u64, length: u32) -> Result<Self, Errno> {
        if length as usize > LONGEST {
            return Err(Errno::INVAL);
        }
        Self::decode(&tracee.read(at, length as usize)?)
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Errno> {
        let (family, rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
        match (i32::from(u16::from_ne_bytes(*family)), rest) {
            (libc::AF_INET, &[high, low, a, b, c, d, ..]) => Ok(Self::Inet(
                ([a, b, c, d], u16::from_be_bytes([high, low])).into(),
            )),
            (libc::AF_INET6, [high, low, _, _, _, _, rest @ ..]) => {
                let ip: [u8; 16] = *rest.first_chunk().ok_or(Errno::INVAL)?;
                Ok(Self::Inet((ip, u16::from_be_bytes([*high, *low])).into()))
            }
            (libc::AF_UNIX, [0, ..]) => Ok(Self::Unix(rest.into())),
            (libc::AF_UNIX, _) => Ok(Self::Unix(
                rest.iter().copied().take_while(|byte| *byte != 0).collect(),
            )),
            (libc::AF_NETLINK, &[_, _, a, b, c, d, ..]) => {
                Ok(Self::Netlink(u32::from_ne_bytes([a, b, c, d])))
            }
            (libc::AF_UNSPEC, _) => Ok(Self::Unspecified),
            (libc::AF_INET | libc::AF_INET6 | libc::AF_NETLINK, _) => Err(Errno::INVAL),
            _ => Err(Errno::AFNOSUPPORT),
        }
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let (family, rest) = match self {
            Self::Inet(SocketAddr::V4(address)) => (
                libc::AF_INET,
                [
                    &address.port().to_be_bytes()[..],
                    &address.ip().octets(),
                    &[0; 8],
                ]
                .concat(),
            ),
            Self::Inet(SocketAddr::V6(address)) => (
                libc::AF_INET6,
                [
                    &address.port().to_be_bytes()[..],
                    &[0; 4],
                    &address.ip().octets(),
                    &[0; 4],
                ]
                .concat(),
            ),
            Self::Unix(path) if path.first().is_some_and(|first| *first != 0) => {
                (libc::AF_UNIX, [path, &[0][..]].concat())
            }
            Self::Unix(name) => (libc::AF_UNIX, name.clone()),
            Self::Netlink(port) => (
                libc::AF_NETLINK,
                [&[0; 2][..], &port.to_ne_bytes(), &[0; 4]].concat(),
            ),
            Self::Unspecified => (libc::AF_UNSPEC, Vec::new()),
        };
        [&(family as u16).to_ne_bytes()[..], &rest].concat()
    }

    /// As a socket of this family reports `address`.
    pub(super) fn inet(address: SocketAddr, is_v6: bool) -> Self {
        match address.ip() {
            IpAddr::V4(ip) if is_v6 => Self::Inet((ip.to_ipv6_mapped(), address.port()).into()),
            _ => Self::Inet(address),
        }
    }

    /// For a socket of this family, with an IPv4 address in its own form.
    fn canonical(&self, is_v6: bool) -> Result<SocketAddr, Errno> {
        match self {
            Self::Inet(address) if is_v6 || address.is_ipv4() => {
                Ok((address.ip().to_canonical(), address.port()).into())
            }
            _ => Err(Errno::AFNOSUPPORT),
        }
    }

    /// Where on the loopback it leads.
    pub(super) fn as_a_destination(&self, is_v6: bool) -> Result<SocketAddr, Errno> {
        let address = self.canonical(is_v6)?;
        match address.ip() {
            ip if ip.is_unspecified() => Ok((localhost_like(ip), address.port()).into()),
            ip if ip.is_loopback() => Ok(address),
            _ => Err(Errno::NETUNREACH),
        }
    }
}

/// For a Unix socket that is bound to no name, one of the form that the kernel makes up.
pub(super) fn made_up_name(inode: u64) -> Vec<u8> {
    format!("\0{:05x}", inode % 0x10_0000).into_bytes()
}

fn localhost_like(ip: IpAddr) -> IpAddr {
    if ip.is_ipv4() {
        Ipv4Addr::LOCALHOST.into()
    } else {
        Ipv6Addr::LOCALHOST.into()
    }
}

/// What the job takes a socket to be bound to.
#[derive(Debug, Clone, Copy)]
pub(super) struct Binding {
    pub(super) address: SocketAddr,
    /// Whether `::` stands for IPv4's addresses too.
    is_dual: bool,
}

impl Binding {
    pub(super) fn asked(address: &Address, is_v6: bool, is_dual: bool) -> Result<Self, Errno> {
        let address = address.canonical(is_v6)?;
        if !address.ip().is_loopback() && !address.ip().is_unspecified() {
            return Err(Errno::ADDRNOTAVAIL);
        }
        if (1..FIRST_FREE_PORT).contains(&address.port()) {
            return Err(Errno::ACCESS);
        }
        Ok(Self { address, is_dual })
    }

    pub(super) fn everywhere(port: u16, is_v6: bool, is_dual: bool) -> Self {
        let ip: IpAddr = if is_v6 {
            Ipv6Addr::UNSPECIFIED.into()
        } else {
            Ipv4Addr::UNSPECIFIED.into()
        };
        Self {
            address: (ip, port).into(),
            is_dual,
        }
    }

    pub(super) fn is_v6_only(self) -> bool {
        self.address.is_ipv6() && !self.is_dual
    }

    pub(super) fn answers_to(&self, address: SocketAddr) -> bool {
        let (own, other) = (self.address.ip(), address.ip());
        let covers_its_family = own.is_ipv4() == other.is_ipv4() || (own.is_ipv6() && self.is_dual);
        self.address.port() == address.port()
            && (own == other || (own.is_unspecified() && covers_its_family))
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.answers_to(other.address) || other.answers_to(self.address)
    }

    /// The address from which it reaches `destination`.
    pub(super) fn source_for(&self, destination: SocketAddr) -> SocketAddr {
        if self.address.ip().is_unspecified() || self.address.is_ipv4() != destination.is_ipv4() {
            return (localhost_like(destination.ip()), self.address.port()).into();
        }
        self.address
    }
}

/// Where a call wants an address or an option written, with its length.
#[derive(Clone, Copy)]
pub(super) struct Buffer {
    at: u64,
    length_at: u64,
    capacity: u32,
}

impl Buffer {
    /// A null one takes nothing.
    pub(super) fn at(tracee: &mut Tracee, at: u64, length_at: u64) -> Result<Self, Errno> {
        let capacity = if at == 0 {
            0
        } else {
            tracee.read_u32(length_at)?
        };
        Ok(Self {
            at,
            length_at,
            capacity,
        })
    }

    pub(super) fn fill(self, tracee: &mut Tracee, bytes: &[u8]) -> Result<(), Errno> {
        if self.at == 0 {
            return Ok(());
        }
        tracee.write(self.at, &bytes[..bytes.len().min(self.capacity as usize)])?;
        tracee.write(self.length_at, &(bytes.len() as u32).to_ne_bytes())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_address_survives_its_encoding_and_leads_nowhere_but_to_the_loopback(
            family in prop::sample::select(vec![0_u16, 1, 2, 10, 16, 17]),
            rest in prop::collection::vec(prop_oneof![Just(0), Just(127), any::<u8>()], 0..40),
        ) {
            if let Ok(address) = Address::decode(&[&family.to_ne_bytes()[..], &rest].concat()) {
                prop_assert_eq!(Address::decode(&address.encode()), Ok(address.clone()));
                if let Ok(destination) = address.as_a_destination(true) {
                    prop_assert!(destination.ip().is_loopback());
                }
            }
        }
    }
}

//! The calls on a job's stream sockets.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix};

use super::address::{self, Address, Binding, Buffer};
use super::arguments::{SocketCall, given_address, inode_of, return_address};
use super::names::{Ends, open_inodes};
use super::streams::Waiting;
use crate::landlock::ids;
use crate::landlock::metadata::Pinned;
use crate::landlock::tracer::{Answer, Tracer, checked};
use crate::ptrace::Tracee;

/// Of sockets that are neither connected nor listening. The job may have closed them.
const MOST_WAITING: usize = 384;

/// The newest may still be on their way to the job.
const NEVER_SWEPT: usize = 64;

impl Tracer {
    /// Gives the job's copy.
    pub(super) fn create_stream(
        &mut self,
        family: i32,
        kind: i32,
        blocks: bool,
    ) -> Result<OwnedFd, Errno> {
        let waiting = &mut self.sockets.streams.waiting;
        if waiting.len() >= MOST_WAITING {
            let open = open_inodes(&self.processes);
            let older = waiting.split_off(NEVER_SWEPT);
            waiting.extend(
                older
                    .into_iter()
                    .filter(|socket| open.contains(&socket.inode)),
            );
        }
        if waiting.len() >= MOST_WAITING {
            self.report("socket(too many that are not connected)");
            return Err(Errno::MFILE);
        }
        self.sockets.streams.create(family, kind, blocks)
    }

    pub(super) fn stream_call(
        &mut self,
        call: SocketCall,
        inode: u64,
        tracee: &mut Tracee,
    ) -> Result<Answer, Errno> {
        let place = || self.sockets.streams.place_of(inode);
        let ends = self.sockets.names.of(inode);
        match call {
            SocketCall::Bind => match self.bind(inode, tracee) {
                Err(Errno::ADDRINUSE) => {
                    self.free_closed_addresses();
                    self.bind(inode, tracee)
                }
                bound => bound,
            },
            SocketCall::Connect => self.connect(place().ok_or(Errno::ISCONN)?, tracee),
            SocketCall::Listen => match place() {
                Some(place) => self.listen(place),
                // One that is listening already only wants another backlog.
                None if ends.is_some_and(|ends| ends.peer.is_none()) => Ok(Answer::Return(0)),
                None => Err(Errno::INVAL),
            },
            SocketCall::Accept => accept(inode, tracee),
            SocketCall::LocalName => ends.map_or(Ok(Answer::Proceed), |ends| {
                return_address(tracee, &ends.local)
            }),
            SocketCall::PeerName => match ends.and_then(|ends| ends.peer.as_ref()) {
                Some(peer) => return_address(tracee, peer),
                None => Ok(Answer::Proceed),
            },
            SocketCall::GetOption => self.stream_option(inode, tracee),
            _ => Ok(Answer::Proceed),
        }
    }

    fn stream_option(&self, inode: u64, tracee: &mut Tracee) -> Result<Answer, Errno> {
        let [_, level, name, at, length_at, _] = tracee.arguments;
        match (level as i32, name as i32) {
            (libc::SOL_SOCKET, libc::SO_PEERCRED)
                if tracee.read_u32(length_at)? as usize >= size_of::<libc::ucred>() =>
            {
                Ok(ids::with_the_owner_disguised(at, ids::IN_CREDENTIALS))
            }
            // Binding has cleared it.
            (libc::IPPROTO_IPV6, libc::IPV6_V6ONLY)
                if self
                    .sockets
                    .streams
                    .binding_of(inode)
                    .is_some_and(Binding::is_v6_only) =>
            {
                Buffer::at(tracee, at, length_at)?.fill(tracee, &1_i32.to_ne_bytes())?;
                Ok(Answer::Return(0))
            }
            _ => Ok(Answer::Proceed),
        }
    }

    /// The tracer's copy of a bound socket keeps its address taken after the job has closed it.
    fn free_closed_addresses(&mut self) {
        let (names, waiting) = (&self.sockets.names, &mut self.sockets.streams.waiting);
        let open = open_inodes(&self.processes);
        waiting.retain(|socket| names.of(socket.inode).is_none() || open.contains(&socket.inode));
    }

    fn name(&mut self, inode: u64, local: Address, peer: Option<Address>) {
        self.sockets
            .names
            .insert(inode, Ends { local, peer }, &self.processes);
    }

    fn bind(&mut self, inode: u64, tracee: &mut Tracee) -> Result<Answer, Errno> {
        let place = self.sockets.streams.place_of(inode).ok_or(Errno::INVAL)?;
        let address = given_address(tracee)?;
        let streams = &mut self.sockets.streams;
        let waiting = &mut streams.waiting[place];
        let local = match address {
            Address::Unix(name) if waiting.family == AddressFamily::UNIX => {
                self.bind_unix(place, name, tracee)?
            }
            _ if waiting.family == AddressFamily::UNIX => return Err(Errno::INVAL),
            _ => {
                let binding = Binding::asked(&address, waiting.is_v6(), waiting.is_dual())?;
                waiting.check_is_free(&binding, &streams.ports)?;
                if streams.has_a_rival(place, &binding) {
                    return Err(Errno::ADDRINUSE);
                }
                let waiting = &mut streams.waiting[place];
                Address::inet(waiting.bind(binding)?.address, waiting.is_v6())
            }
        };
        self.name(inode, local, None);
        Ok(Answer::Return(0))
    }

    fn bind_unix(
        &mut self,
        place: usize,
        mut name: Vec<u8>,
        tracee: &Tracee,
    ) -> Result<Address, Errno> {
        let waiting = &self.sockets.streams.waiting[place];
        if name.is_empty() {
            name = address::made_up_name(waiting.inode);
        }
        let real = if name.starts_with(&[0]) {
            let address = self.sockets.streams.abstract_address(&name)?;
            rustix::net::bind(&waiting.socket, &address)?;
            [&[0], address.abstract_name().unwrap_or_default()].concat()
        } else {
            let (_folder, path) = self.place_for_a_socket(tracee, &name)?;
            rustix::net::bind(&waiting.socket, &SocketAddrUnix::new(&path)?)?;
            path.as_os_str().as_bytes().to_vec()
        };
        self.sockets
            .names
            .aliases
            .insert(real, Address::Unix(name.clone()));
        Ok(Address::Unix(name))
    }

    /// A path to `name` that leads through its folder, which is the job's own, for as long as that is held.
    pub(super) fn place_for_a_socket(
        &self,
        tracee: &Tracee,
        name: &[u8],
    ) -> Result<(Pinned, PathBuf), Errno> {
        let real = self
            .find(tracee, None, Path::new(OsStr::from_bytes(name)), false)?
            .real;
        let (folder, file) = real.parent().zip(real.file_name()).ok_or(Errno::INVAL)?;
        let folder = self.pin_own(tracee, folder)?;
        let path = Path::new(&folder.path()).join(file);
        Ok((folder, path))
    }

    fn listen(&mut self, place: usize) -> Result<Answer, Errno> {
        let streams = &mut self.sockets.streams;
        let waiting = &mut streams.waiting[place];
        let (inode, is_v6) = (waiting.inode, waiting.is_v6());
        let mut binding = None;
        if waiting.family != AddressFamily::UNIX {
            let own = waiting.bind_if_unbound()?;
            waiting.check_is_free(&own, &streams.ports)?;
            streams.ports.add(own, waiting.real_port()?, inode);
            binding = Some(own);
        }
        // The tracer connects for the job, and must not wait for a server that is waiting for it.
        rustix::net::listen(&waiting.socket, i32::MAX)?;
        streams.waiting.remove(place);
        if let Some(binding) = binding {
            self.name(inode, Address::inet(binding.address, is_v6), None);
        }
        Ok(Answer::Return(0))
    }

    fn connect(&mut self, place: usize, tracee: &mut Tracee) -> Result<Answer, Errno> {
        let address = given_address(tracee)?;
        let Waiting { inode, family, .. } = self.sockets.streams.waiting[place];
        let (connected, local, peer) = match &address {
            Address::Unix(name) if family == AddressFamily::UNIX => {
                let local = self
                    .sockets
                    .names
                    .of(inode)
                    .map_or(Address::Unix(Vec::new()), |ends| ends.local.clone());
                (self.connect_unix(place, name, tracee), local, address)
            }
            _ if family == AddressFamily::UNIX => return Err(Errno::INVAL),
            _ => {
                let streams = &mut self.sockets.streams;
                let waiting = &mut streams.waiting[place];
                let is_v6 = waiting.is_v6();
                let to = address.as_a_destination(is_v6)?;
                let real = streams.ports.real(to).ok_or(Errno::CONNREFUSED)?;
                let from = waiting.bind_if_unbound()?.source_for(to);
                self.sockets
                    .names
                    .clients
                    .insert(waiting.real_port()?, (from, to));
                let connected = rustix::net::connect(&waiting.socket, &waiting.loopback(real));
                (
                    connected,
                    Address::inet(from, is_v6),
                    Address::inet(to, is_v6),
                )
            }
        };
        if matches!(connected, Ok(()) | Err(Errno::INPROGRESS)) {
            // A copy would keep the connection open after the job has closed it.
            self.sockets.streams.waiting.remove(place);
            self.name(inode, local, Some(peer));
        }
        connected.map(|()| Answer::Return(0))
    }

    fn connect_unix(&self, place: usize, name: &[u8], tracee: &Tracee) -> Result<(), Errno> {
        let socket = &self.sockets.streams.waiting[place].socket;
        if name.starts_with(&[0]) {
            return rustix::net::connect(socket, &self.sockets.streams.abstract_address(name)?);
        }
        let server = self.find(tracee, None, Path::new(OsStr::from_bytes(name)), true)?;
        let server = self.pin_own(tracee, &server.real)?;
        rustix::net::connect(socket, &SocketAddrUnix::new(server.path())?)
    }
}

/// The kernel writes the client's address aside, and the job gets the one that the client takes itself to have.
fn accept(listener: u64, tracee: &mut Tracee) -> Result<Answer, Errno> {
    let buffer = Buffer::at(tracee, tracee.arguments[1], tracee.arguments[2])?;
    let at = tracee.push(&[0; address::LONGEST])?;
    let length_at = tracee.push(&(address::LONGEST as u32).to_ne_bytes())?;
    tracee.arguments[1] = at;
    tracee.arguments[2] = length_at;
    Ok(Answer::ProceedThen(Box::new(
        move |tracer, tracee, result| {
            let descriptor = checked(result)?;
            let length = tracee.read_u32(length_at)?;
            let mut client = Address::read(tracee, at, length)?;
            if let Some(Ends {
                local,
                peer: Some(peer),
            }) = tracer
                .sockets
                .names
                .of_an_accepted(listener, client.clone())
            {
                client = peer.clone();
                tracer.name(
                    inode_of(tracee, descriptor.cast_unsigned())?,
                    local,
                    Some(peer),
                );
            }
            buffer.fill(tracee, &client.encode())?;
            Ok(descriptor)
        },
    )))
}

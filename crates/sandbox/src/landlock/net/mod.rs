//! A sealed job's network: a loopback that behaves as one of its own would, on a machine where it cannot have one.
//!
//! The job makes no socket itself, but for pairs that are connected for good. So it never has one that would send to an
//! address in its memory, which it could change after the tracer has checked it.

mod address;
pub(super) mod arguments;
mod datagrams;
mod endpoint;
pub(super) mod interface_calls;
pub(super) mod interfaces;
pub(super) mod messages;
mod names;
pub(super) mod ports;
mod socket_calls;
pub(super) mod sockets;
mod stream_calls;
mod streams;
mod switch;
mod udp;
mod unix_datagrams;
mod unix_state;

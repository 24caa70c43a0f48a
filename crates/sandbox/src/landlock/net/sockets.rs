//! All the sockets of one job.

use std::io;
use std::sync::Arc;

use super::names::Names;
use super::ports::Ports;
use super::streams::Streams;
use super::switch::Switch;

pub(in crate::landlock) struct Sockets {
    pub(super) streams: Streams,
    pub(super) names: Names,
    pub(super) switch: Arc<Switch>,
}

impl Sockets {
    pub(in crate::landlock) fn new(ports: Arc<Ports>) -> io::Result<Self> {
        Ok(Self {
            streams: Streams::new(ports),
            names: Names::default(),
            switch: Arc::new(Switch::new()?),
        })
    }

    pub(in crate::landlock) fn switch(&self) -> Arc<Switch> {
        Arc::clone(&self.switch)
    }
}

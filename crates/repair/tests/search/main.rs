//! The whole search, from a log to the next configuration, with no build and no registry.

#![allow(clippy::unwrap_used)]

mod catalog;
mod corpus;
mod detectors;
mod scenarios;
mod support;
mod time;

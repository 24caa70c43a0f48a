//! The farm and `--cache`, against a real nats-server and a real MinIO on loopback.

mod cache;
mod faults;
mod refusals;
mod rig;
mod scheduling;
mod servers;
mod tidying;
mod verdicts;

//! Runs the real program, with the real sandbox, compilers and registries.
#![expect(clippy::unwrap_used, reason = "a helper's panic is its test's failure")]

mod background;
mod bases;
mod browser;
mod containment;
mod cuda;
mod declared;
mod dialects;
mod experiments;
mod exports;
mod farm;
mod faults;
mod features;
mod finding;
mod gpu;
mod inputs;
mod install;
mod leaks;
mod limits;
mod losses;
mod mirror;
mod mirrors;
mod native;
mod pages;
mod passes;
mod readme;
mod records;
mod repair;
mod reports;
mod sealing;
mod search;
mod seeing_why;
mod serving;
mod sources;
mod support;
mod wheels;

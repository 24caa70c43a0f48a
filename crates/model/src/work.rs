//! What a build was seen to do, so that a pass says no more than happened.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::BuildSystem;
use crate::text::{counted, listed};

#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// Source files and crates, with those that a compile cache served. None where the kernel allows no trace.
    pub compiled: Option<u64>,
    /// None where no test was to run, or its runner gave no count.
    pub tests: Option<u64>,
    /// What ran as tests and gave no count, such as `make check`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub uncounted_tests: Vec<String>,
    pub used: BTreeSet<Used>,
    /// The file names of the programs and libraries that it made. Where it passed with none, those of its objects.
    pub made: Vec<String>,
    /// What the project has, and the build did not cover.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

impl Work {
    /// `a, b and 3 more`. None if it made nothing.
    pub fn made_in_words(&self) -> Option<String> {
        const MOST: usize = 8;
        (!self.made.is_empty()).then(|| listed(&self.made, MOST))
    }

    /// `make: 3 files compiled, 2 tests ran`.
    pub fn in_words(&self, system: BuildSystem) -> String {
        let compiled = match self.compiled {
            None => "this kernel does not show what was compiled".into(),
            Some(0) => "nothing compiled".into(),
            Some(count) => format!("{} compiled", counted(count, "source")),
        };
        let tests = match (self.tests, self.uncounted_tests.as_slice()) {
            (Some(0) | None, []) => "no test ran".into(),
            (Some(count), _) => format!("{} ran", counted(count, "test")),
            (None, commands) => {
                format!("{} ran and gave no count of tests", commands.join(" and "))
            }
        };
        format!("{}: {compiled}, {tests}", system.name())
    }
}

/// A part of the toolchain that worked on the project's code, and not only on a configure script's probes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Used {
    C,
    #[serde(rename = "c++")]
    Cxx,
    Cuda,
    Hip,
    /// A C or C++ compiler, as the driver of a link.
    Link,
    Rust,
    /// rustc, with the words of `RUSTFLAGS`.
    Rustflags,
    Rustdoc,
    Python,
    /// A crate that a side's `+patch=` supplied.
    Patch,
    /// A header, a library or a module that a side supplied, or held at a version.
    Library,
}

/// Why a phase failed though its command succeeded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shortfall {
    NoTests,
    NothingBuilt,
    FeatureOff,
}

/// Something that a build went without.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FeatureOff {
    /// As `--with` takes it.
    pub name: String,
    /// The line of the round's log that says so.
    pub line: u64,
    pub text: String,
}

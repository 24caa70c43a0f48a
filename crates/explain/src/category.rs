//! The kinds of fault.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kind of a fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Category {
    /// A program is not installed, or not on the path.
    MissingTool,
    /// A C or C++ header cannot be found.
    MissingHeader,
    /// The linker or the loader cannot find a library.
    MissingLibrary,
    /// pkg-config, CMake or a language cannot find a module.
    MissingPackage,
    /// A tool or library is there, in a version that does not suit.
    VersionMismatch,
    /// The processor or GPU is not supported by the tool or the code.
    UnsupportedArch,
    /// The compiler refused the code.
    CompileError,
    /// The linker refused the objects.
    LinkError,
    /// The compiler itself broke.
    CompilerCrash,
    /// No set of packages meets the requirements.
    DependencyResolution,
    /// A patch or substitution does not apply.
    PatchFailed,
    /// A test failed.
    TestFailure,
    /// A linter or formatter objects.
    Lint,
    /// Memory ran out.
    OutOfMemory,
    /// Disk space ran out.
    DiskFull,
    /// Time ran out.
    Timeout,
    /// Another limit was reached: open files, processes, log size.
    ResourceLimit,
    /// A download or connection failed.
    Network,
    /// Access was refused.
    Permission,
    /// There is no usable GPU or driver.
    NoGpu,
    /// The build passed without a feature that was asked for. Only `buildmend build` can tell.
    FeatureOff,
    /// None of the above.
    Other,
}

impl Category {
    /// Its name in JSON and in rules, such as `missing-tool`.
    pub fn as_str(self) -> &'static str {
        self.names().0
    }

    pub(crate) fn in_words(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::MissingTool => ("missing-tool", "missing tool"),
            Self::MissingHeader => ("missing-header", "missing header"),
            Self::MissingLibrary => ("missing-library", "missing library"),
            Self::MissingPackage => ("missing-package", "missing package"),
            Self::VersionMismatch => ("version-mismatch", "version mismatch"),
            Self::UnsupportedArch => ("unsupported-arch", "unsupported architecture"),
            Self::CompileError => ("compile-error", "compile error"),
            Self::LinkError => ("link-error", "link error"),
            Self::CompilerCrash => ("compiler-crash", "compiler crash"),
            Self::DependencyResolution => ("dependency-resolution", "unresolved dependencies"),
            Self::PatchFailed => ("patch-failed", "failed patch"),
            Self::TestFailure => ("test-failure", "test failure"),
            Self::Lint => ("lint", "lint failure"),
            Self::OutOfMemory => ("out-of-memory", "out of memory"),
            Self::DiskFull => ("disk-full", "disk full"),
            Self::Timeout => ("timeout", "timeout"),
            Self::ResourceLimit => ("resource-limit", "resource limit"),
            Self::Network => ("network", "network failure"),
            Self::Permission => ("permission", "permission denied"),
            Self::NoGpu => ("no-gpu", "no GPU"),
            Self::FeatureOff => ("feature-off", "feature off"),
            Self::Other => ("other", "failure"),
        }
    }

    pub(crate) fn is_missing_thing(self) -> bool {
        matches!(
            self,
            Self::MissingTool | Self::MissingHeader | Self::MissingLibrary | Self::MissingPackage
        )
    }

    /// Whether the machine is at fault, so that it can end a job from outside any step.
    pub(crate) fn is_exhaustion(self) -> bool {
        matches!(
            self,
            Self::OutOfMemory | Self::DiskFull | Self::Timeout | Self::ResourceLimit
        )
    }
}

impl fmt::Display for Category {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

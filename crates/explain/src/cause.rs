//! One reason why a build failed.

use serde::{Deserialize, Serialize};

/// One reason why a build failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause {
    /// The kind of fault.
    pub category: Category,
    /// The bare name of the thing: `nvcc`, `cuda.h`, `libcuda.so.1`, `alsa`.
    pub subject: Option<String>,
    /// The line that states it: 1-based in the input as given, split on `\n` alone.
    pub line: u64,
    /// The one message, without wrappers.
    pub text: String,
    /// The package whose build failed, such as `cudarc 0.16.4`.
    pub owner: Option<String>,
    /// How likely this is to be the real cause.
    pub confidence: Confidence,
    /// Whether running the same build again may help.
    pub retry: bool,
    /// Equal for the same fault in different runs. It starts with a version, and compares only within it.
    pub signature: String,
    /// The id of the rule that found it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The subject as the log wrote it, where that says more: `alsa/asoundlib.h`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Whose name the subject of a missing package is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ecosystem: Option<Ecosystem>,
    /// The version that the build met.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<String>,
    /// The version that the build asked for, such as `>= 2.4`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub required: Option<String>,
    /// Environment variables that the failed step names: first those in its message, then those that it watches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
}

/// The kind of a fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Category {
    MissingTool,
    MissingHeader,
    MissingLibrary,
    MissingPackage,
    VersionMismatch,
    UnsupportedArch,
    CompileError,
    LinkError,
    CompilerCrash,
    DependencyResolution,
    PatchFailed,
    TestFailure,
    Lint,
    OutOfMemory,
    DiskFull,
    Timeout,
    ResourceLimit,
    Network,
    Permission,
    NoGpu,
    Other,
}

/// How likely a cause is to be the real one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Confidence {
    Low,
    Medium,
    High,
}

/// The namespace that a missing package's name belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Ecosystem {
    PkgConfig,
    Cmake,
    Python,
    Perl,
    Autoconf,
    Other,
}

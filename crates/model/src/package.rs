//! Exact packages, and the environment that they add up to.

use std::collections::BTreeMap;
use std::fmt;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    CondaForge,
    /// The base's own archive: Debian's or Ubuntu's.
    Debian,
    Pypi,
    Cargo,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CondaForge => "conda-forge",
            Self::Debian => "Debian",
            Self::Pypi => "PyPI",
            Self::Cargo => "Cargo",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    pub origin: Origin,
    pub name: String,
    pub version: String,
    pub sha256: String,
    /// Bytes to download.
    pub size: u64,
    /// Its path within the registry. No host is kept, so a record replays behind any mirror.
    pub file: String,
    /// Whether it was asked for by name, and is no mere dependency.
    pub requested: bool,
}

/// A set of packages that is installed and mounted as one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layer {
    Rust,
    Compilers,
    Python,
    /// The project's own build tools: CMake, Ninja, Meson, autotools, uv.
    Tools,
    CompileCache,
    /// conda-forge's packages from a `cuda=` pin, a recipe or repair.
    Conda,
    /// Debian's packages from a recipe or repair.
    Debian,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Platform {
    #[serde(rename = "linux-x86_64")]
    X86_64,
    #[serde(rename = "linux-aarch64")]
    Aarch64,
}

impl Platform {
    pub fn current() -> Option<Self> {
        [Self::X86_64, Self::Aarch64]
            .into_iter()
            .find(|platform| platform.arch() == std::env::consts::ARCH)
    }

    pub fn arch(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }

    pub fn conda_subdir(self) -> &'static str {
        match self {
            Self::X86_64 => "linux-64",
            Self::Aarch64 => "linux-aarch64",
        }
    }

    /// The folder under `/usr/lib` and `/usr/include` on Debian.
    pub fn multiarch(self) -> String {
        format!("{}-linux-gnu", self.arch())
    }

    /// The folder under `targets/` in a CUDA toolkit.
    pub fn cuda_target(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64-linux",
            Self::Aarch64 => "sbsa-linux",
        }
    }
}

/// Everything that a round's environment was made of: enough to make it again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResolvedEnv {
    pub platform: Platform,
    /// The base's distribution and release, such as `debian 12`.
    pub distribution: String,
    /// The hash of a `root:` base, or the digest of an `oci:` one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_sha256: Option<String>,
    /// Tells `debian:` bases of one suite apart: the point release, and a hash of its packages' versions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_revision: Option<String>,
    /// The version of each toolchain in use, by name.
    pub toolchains: BTreeMap<String, String>,
    /// The build tools that the project needs, each with the versions that would do.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cuda: Option<Cuda>,
    pub layers: BTreeMap<Layer, Vec<Package>>,
}

/// The toolkit that a build was shown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cuda {
    pub release: String,
    /// Which bound decided.
    pub why: String,
    /// Where it is, if the base came with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_root: Option<Utf8PathBuf>,
}

impl fmt::Display for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CUDA {}, {}", self.release, self.why)
    }
}

impl ResolvedEnv {
    /// Whether that very package is among its additions.
    pub fn has(&self, package: &Package) -> bool {
        self.additions().any(|known| known.sha256 == package.sha256)
    }

    pub fn layer(&self, layer: Layer) -> &[Package] {
        self.layers.get(&layer).map_or(&[], Vec::as_slice)
    }

    /// The packages that a `cuda=` pin, a recipe or repair put there.
    pub fn additions(&self) -> impl Iterator<Item = &Package> {
        self.layer(Layer::Conda)
            .iter()
            .chain(self.layer(Layer::Debian))
    }
}

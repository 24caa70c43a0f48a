//! The package managers, and which of them a log's system has.

use std::str::FromStr;

use serde::de::value::{self, StrDeserializer};
use serde::{Deserialize, Serialize};

use super::table::{self, Provided};
use crate::Cause;
use crate::line::Line;

/// A system's package manager.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PackageManager {
    /// Debian and Ubuntu.
    Apt,
    /// Fedora and Red Hat.
    Dnf,
    /// Arch.
    Pacman,
    /// Homebrew.
    Brew,
    /// conda-forge.
    Conda,
    /// Nixpkgs.
    Nix,
}

impl PackageManager {
    /// Nix and conda go first, as they run on the others.
    pub(super) const ALL: [Self; 6] = [
        Self::Nix,
        Self::Conda,
        Self::Brew,
        Self::Dnf,
        Self::Pacman,
        Self::Apt,
    ];

    /// The package that the built-in table names for what `cause` misses, or several with spaces between.
    pub fn package_for(self, cause: &Cause) -> Option<&'static str> {
        let (kind, name) = table::thing_of(cause)?;
        self.package_providing(kind, name)
    }

    /// The same for a thing that is known by its kind and its name.
    pub fn package_providing(self, kind: Provided, name: &str) -> Option<&'static str> {
        table::package_providing(kind, name, self)
    }

    /// The first manager whose signs are near the log's start or end.
    pub(super) fn shown_by(lines: &[Line]) -> Option<Self> {
        const AT_EACH_END: usize = 1000;
        let ends = lines
            .iter()
            .take(AT_EACH_END)
            .chain(lines.iter().skip(AT_EACH_END).rev().take(AT_EACH_END));
        // Tools list the commands of every system in their own hints.
        let text: String = ends
            .filter(|line| !line.text.contains(" install "))
            .flat_map(|line| [&line.text, "\n"])
            .collect();
        Self::ALL
            .into_iter()
            .find(|manager| manager.signs().iter().any(|sign| text.contains(sign)))
    }

    pub(super) fn install_command(self) -> &'static str {
        match self {
            Self::Apt => "sudo apt-get install",
            Self::Dnf => "sudo dnf install",
            Self::Pacman => "sudo pacman -S",
            Self::Brew => "brew install",
            Self::Conda => "conda install -c conda-forge",
            Self::Nix => "nix-shell -p",
        }
    }

    fn signs(self) -> &'static [&'static str] {
        match self {
            Self::Apt => &[
                "apt-get ",
                "/x86_64-linux-gnu/",
                "/aarch64-linux-gnu/",
                "Ubuntu ",
                "ubuntu",
                "Debian ",
            ],
            Self::Dnf => &[
                "Last metadata expiration check",
                "-redhat-linux",
                "rpmbuild",
                "(Red Hat ",
            ],
            Self::Pacman => &[
                ":: Synchronizing package databases",
                "==> Making package",
                "==> Starting build()",
            ],
            Self::Brew => &[
                "/opt/homebrew",
                "/Cellar/",
                "-apple-darwin/",
                "/Xcode",
                "AppleClang",
                "/Users/",
            ],
            Self::Conda => &[
                "conda-bld",
                "/miniconda",
                "/miniforge",
                "-conda-linux-",
                "/conda/envs/",
            ],
            Self::Nix => &["/nix/store/"],
        }
    }
}

impl FromStr for PackageManager {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::deserialize(StrDeserializer::<value::Error>::new(name))
            .map_err(|_| "expected apt, dnf, pacman, brew, conda or nix".into())
    }
}

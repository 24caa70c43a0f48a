//! The values of `--toolchain` and `--base`.

use std::fmt;
use std::str::FromStr;

use camino::Utf8PathBuf;

use crate::{ImageReference, names, stored_as_text};

/// What conda-forge can pin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Rust,
    Gcc,
    Clang,
    Python,
    Cuda,
}

impl Tool {
    const ALL: [Self; 5] = [Self::Rust, Self::Gcc, Self::Clang, Self::Python, Self::Cuda];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Gcc => "gcc",
            Self::Clang => "clang",
            Self::Python => "python",
            Self::Cuda => "cuda",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Toolchain {
    Host,
    Pin(Tool, String),
    Rustup(String),
    /// A folder whose `bin` holds a Rust or a C compiler.
    Path(Utf8PathBuf),
}

impl Toolchain {
    pub fn path_mut(&mut self) -> Option<&mut Utf8PathBuf> {
        if let Self::Path(path) = self {
            Some(path)
        } else {
            None
        }
    }

    /// Whether both would supply the same compiler, so that only one can be used.
    pub fn rivals(&self, other: &Self) -> bool {
        let role = |toolchain: &Self| match toolchain {
            Self::Rustup(_) => Some(Tool::Rust),
            Self::Pin(Tool::Clang, _) => Some(Tool::Gcc),
            Self::Pin(tool, _) => Some(*tool),
            Self::Host | Self::Path(_) => None,
        };
        self != other && role(self).is_some() && role(self) == role(other)
    }
}

impl FromStr for Toolchain {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "host" {
            return Ok(Self::Host);
        }
        if let Some(name) = text
            .strip_prefix("rustup:")
            .filter(|name| names::is_package(name))
        {
            return Ok(Self::Rustup(name.into()));
        }
        if let Some(folder) = text
            .strip_prefix("path:")
            .filter(|folder| !folder.is_empty())
        {
            return Ok(Self::Path(folder.into()));
        }
        let pin = text.split_once('=').and_then(|(name, version)| {
            let tool = Tool::ALL.into_iter().find(|tool| tool.name() == name)?;
            let version = version.trim_start_matches('=');
            version
                .split('.')
                .all(|part| part.parse::<u16>().is_ok())
                .then(|| Self::Pin(tool, version.into()))
        });
        pin.ok_or_else(|| {
            "a toolchain is host, rustup:NAME, path:DIR, or a pin such as rust=1.85, gcc=14, clang=20, python=3.13 \
             or cuda=12.4"
                .into()
        })
    }
}

impl fmt::Display for Toolchain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Pin(tool, version) => write!(f, "{}={version}", tool.name()),
            Self::Rustup(name) => write!(f, "rustup:{name}"),
            Self::Path(folder) => write!(f, "path:{folder}"),
        }
    }
}

stored_as_text!(Toolchain);

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub enum Base {
    /// This machine's `/usr`, read-only.
    #[default]
    Host,
    Debian(String),
    /// The user's own image: a folder or a tar file.
    Root(Utf8PathBuf),
    Oci(ImageReference),
}

impl Base {
    pub fn path_mut(&mut self) -> Option<&mut Utf8PathBuf> {
        if let Self::Root(path) = self {
            Some(path)
        } else {
            None
        }
    }
}

impl FromStr for Base {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':') {
            None if text == "host" => Ok(Self::Host),
            Some(("debian", suite @ ("bullseye" | "bookworm" | "trixie"))) => Ok(Self::Debian(suite.into())),
            Some(("root", path)) if !path.is_empty() => Ok(Self::Root(path.into())),
            Some(("oci", reference)) => reference.parse().map(Self::Oci),
            _ => {
                Err("a base is host, debian:bullseye, debian:bookworm, debian:trixie, oci:IMAGE or root:PATH".into())
            }
        }
    }
}

impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Debian(suite) => write!(f, "debian:{suite}"),
            Self::Root(path) => write!(f, "root:{path}"),
            Self::Oci(image) => write!(f, "oci:{image}"),
        }
    }
}

stored_as_text!(Base);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn toolchains_read_back_as_written() {
        for text in [
            "host",
            "rust=1.85",
            "cuda=12.4",
            "rustup:nightly-2026-01-01",
            "path:/opt/my llvm",
        ] {
            assert_eq!(text.parse::<Toolchain>().unwrap().to_string(), text);
        }
        for text in [
            "",
            "rust",
            "rust=",
            "rust=1..2",
            "go=1.22",
            "rustup:--help",
            "path:",
            "gcc=14 evil",
        ] {
            assert!(text.parse::<Toolchain>().is_err(), "{text}");
        }
    }
}

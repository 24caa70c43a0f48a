//! Another machine that a project can be built for, and Debian's names for its tools and libraries.

use std::fmt;
use std::str::FromStr;

use crate::Platform;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Aarch64,
    X86_64,
    I686,
    Windows64,
    Windows32,
}

crate::stored_as_text!(Target);

impl Target {
    pub const ALL: [Self; 5] = [
        Self::Aarch64,
        Self::X86_64,
        Self::I686,
        Self::Windows64,
        Self::Windows32,
    ];

    /// As gcc has it.
    pub fn triple(self) -> &'static str {
        match self {
            Self::Aarch64 => "aarch64-linux-gnu",
            Self::X86_64 => "x86_64-linux-gnu",
            Self::I686 => "i686-linux-gnu",
            Self::Windows64 => "x86_64-w64-mingw32",
            Self::Windows32 => "i686-w64-mingw32",
        }
    }

    pub fn rust_triple(self) -> String {
        let system = if self.is_windows() {
            "pc-windows"
        } else {
            "unknown-linux"
        };
        format!("{}-{system}-gnu", self.processor())
    }

    pub fn processor(self) -> &'static str {
        self.triple().split('-').next().unwrap_or_default()
    }

    pub fn is_windows(self) -> bool {
        matches!(self, Self::Windows64 | Self::Windows32)
    }

    pub fn is_foreign_to(self, platform: Platform) -> bool {
        self.triple() != platform.multiarch()
    }

    /// None for Windows, whose libraries are ordinary packages.
    pub fn debian_architecture(self) -> Option<&'static str> {
        match self {
            Self::Aarch64 => Some("arm64"),
            Self::X86_64 => Some("amd64"),
            Self::I686 => Some("i386"),
            Self::Windows64 | Self::Windows32 => None,
        }
    }

    /// The one whose library `package` is, as in `zlib1g-dev:arm64`.
    pub fn of_a_package(package: &str) -> Option<Self> {
        let (_, architecture) = package.split_once(':')?;
        Self::ALL
            .into_iter()
            .find(|target| target.debian_architecture() == Some(architecture))
    }

    /// Its directory under `/usr/lib`.
    pub fn multiarch(self) -> &'static str {
        if self == Self::I686 {
            "i386-linux-gnu"
        } else {
            self.triple()
        }
    }

    /// The end of the names of Debian's packages of its compilers.
    pub fn in_package_names(self) -> String {
        let processor = self.processor().replace('_', "-");
        if self.is_windows() {
            format!("mingw-w64-{processor}")
        } else {
            format!("{processor}-linux-gnu")
        }
    }

    /// The first whose compiler or C flag `text` names, and that is not `platform` itself.
    pub fn named_in(text: &str, platform: Platform) -> Option<Self> {
        let is_named = |target: &Self| {
            let has_the_flag = *target == Self::I686
                && text.split([' ', '"', '=', '\n']).any(|word| word == "-m32");
            let has_a_tool = ["gcc", "g++"]
                .iter()
                .any(|tool| text.contains(&format!("{target}-{tool}")));
            has_the_flag || has_a_tool || text.contains(&format!("--host={target}"))
        };
        Self::ALL
            .into_iter()
            .filter(|target| target.is_foreign_to(platform))
            .find(is_named)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.triple())
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_it = |target: &Self| {
            [target.triple(), target.multiarch(), &target.rust_triple()].contains(&text.trim())
        };
        let known = || format!("use one of: {}", Self::ALL.map(Self::triple).join(", "));
        Self::ALL.into_iter().find(is_it).ok_or_else(known)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_known_by_gccs_name_and_by_rusts() {
        for target in Target::ALL {
            assert_eq!(target.triple().parse(), Ok(target));
            assert_eq!(target.rust_triple().parse(), Ok(target));
        }
        assert!(
            "arm64"
                .parse::<Target>()
                .unwrap_err()
                .contains("aarch64-linux-gnu")
        );
    }

    #[test]
    fn this_machines_own_compiler_names_no_target() {
        let named = |text| Target::named_in(text, Platform::X86_64);
        assert_eq!(
            named("set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)"),
            Some(Target::Aarch64)
        );
        assert_eq!(named("CFLAGS=-m32 -O2"), Some(Target::I686));
        assert_eq!(named("x86_64-linux-gnu-gcc -m32bit"), None);
    }
}

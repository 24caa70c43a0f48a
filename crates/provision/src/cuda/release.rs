//! A release of CUDA, and the host compilers and C libraries that it can work with.

use std::fmt;

use buildmend_model::{Fix, Origin, Package, Platform, names};

use crate::layout::PREFIX;

/// The first release that takes each gcc, from `crt/host_config.h`.
const FIRST_FOR_GCC: [(u64, Release); 5] = [
    (11, Release(11, 4)),
    (12, Release(12, 0)),
    (13, Release(12, 4)),
    (14, Release(12, 8)),
    (15, Release(13, 0)),
];
/// The first release whose `math_functions.h` agrees with each glibc's new functions.
const FIRST_FOR_GLIBC: [([u64; 2], Release); 2] =
    [([2, 41], Release(13, 0)), ([2, 42], Release(13, 2))];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u64, pub u64);

impl Release {
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = names::version_numbers(text);
        Some(Self(
            *numbers.first()?,
            numbers.get(1).copied().unwrap_or_default(),
        ))
    }

    pub fn of(packages: &[Package]) -> Option<Self> {
        Self::parse(
            &packages
                .iter()
                .find(|package| package.name == super::VERSION_PACKAGE)?
                .version,
        )
    }

    pub(super) fn first_for_gcc(major: u64) -> Option<Self> {
        FIRST_FOR_GCC
            .iter()
            .rfind(|(gcc, _)| *gcc <= major)
            .map(|(_, release)| *release)
    }

    fn newest_gcc(self) -> u64 {
        FIRST_FOR_GCC
            .iter()
            .rfind(|(_, first)| *first <= self)
            .map_or(10, |(gcc, _)| *gcc)
    }

    pub(crate) fn works_with(self, gcc: Option<u64>, glibc: &str) -> bool {
        let glibc = names::version_numbers(glibc);
        gcc.is_none_or(|gcc| gcc <= self.newest_gcc())
            && FIRST_FOR_GLIBC
                .iter()
                .all(|(version, first)| glibc[..] < version[..] || *first <= self)
    }

    /// A compiler and headers of the C library that it takes. Only nvcc gets them.
    pub fn host_compiler(self, platform: Platform) -> Vec<Fix> {
        let (subdir, arch) = (platform.conda_subdir(), platform.arch());
        vec![
            Fix::package(
                Origin::CondaForge,
                &format!("gxx_impl_{subdir}"),
                &format!("<{}", self.newest_gcc() + 1),
            ),
            // It must come after the project's own -ccbin.
            Fix::env(
                "NVCC_APPEND_FLAGS",
                &format!("-ccbin={PREFIX}/bin/{arch}-conda-linux-gnu-g++"),
            ),
        ]
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_refuses_a_compiler_or_a_c_library_that_came_after_it() {
        assert!(
            Release(12, 0).works_with(Some(12), "2.36")
                && Release(13, 0).works_with(Some(14), "2.41")
        );
        assert!(
            !Release(12, 6).works_with(Some(14), "2.36")
                && !Release(12, 9).works_with(Some(14), "2.41")
        );
        assert_eq!(
            Release(12, 6).host_compiler(Platform::X86_64)[0]
                .spec()
                .unwrap()
                .versions,
            "<14"
        );
    }
}

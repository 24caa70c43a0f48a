//! CUDA, described once: its parts, its releases, and how a toolkit is laid out and announced.

mod bounds;
mod parts;
mod release;

use std::process::Command;

pub(crate) use bounds::Bound;
pub use bounds::{oldest_arch, versions_for_arch};
use buildmend_host::programs;
use buildmend_model::{Error, Fix, Package, Platform, Reporter, Result};
use camino::Utf8Path;
pub use parts::Part;
pub use release::Release;

/// Where NVIDIA's installer puts the toolkit, and where a build sees it.
pub const USUAL_PLACE: &str = "/usr/local/cuda";
/// The same toolkit within the prefix of conda-forge's packages, which is how it is handed over.
pub const IN_THE_PREFIX: &str = "/buildmend/env/cuda";
/// The package whose version is the release of all the others.
pub const VERSION_PACKAGE: &str = "cuda-version";
/// A script, so that the exports can run the very same.
pub const LAY_OUT: &str = include_str!("lay-out.sh");

const ROOT_VARIABLES: [&str; 6] = [
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_ROOT",
    "CUDA_LIBRARY_PATH",
    "CUDA_TOOLKIT_ROOT_DIR",
    "CUDAToolkit_ROOT",
];

/// Whether a part of the toolkit was asked for, and is not just something that another package runs with.
pub fn is_among(packages: &[Package]) -> bool {
    packages
        .iter()
        .any(|package| package.requested && Part::has_the_package(&package.name))
}

/// How many `fixes` there are, where all the parts of the toolkit count as one.
pub fn count_fixes(fixes: &[Fix]) -> usize {
    let is_a_part = |fix: &&Fix| {
        fix.package_from(buildmend_model::Origin::CondaForge)
            .is_some_and(|spec| spec.name == VERSION_PACKAGE || Part::has_the_package(&spec.name))
    };
    let parts = fixes.iter().filter(is_a_part).count();
    fixes.len() - parts + parts.min(1)
}

pub fn has_the_compiler(packages: &[Package]) -> bool {
    packages
        .iter()
        .any(|package| package.name == parts::COMPILER_PACKAGE)
}

/// Whether it is one of the variables that every toolkit comes with.
pub fn sets(variable: &str) -> bool {
    ROOT_VARIABLES.contains(&variable)
}

/// All the usual variables, for a toolkit at `root`.
pub fn variables(root: &str, has_the_compiler: bool) -> Vec<Fix> {
    let of_the_compiler = [
        Fix::env("PATH", &format!("{root}/bin")),
        Fix::env("CUDACXX", &format!("{root}/bin/nvcc")),
    ];
    let roots = ROOT_VARIABLES.iter().map(|name| Fix::env(name, root));
    roots
        .chain(search_paths(root))
        .chain(of_the_compiler.into_iter().filter(|_| has_the_compiler))
        .collect()
}

/// The driver's own library comes only with a GPU. Its stub is enough to link, and must never be loaded.
pub fn search_paths(root: &str) -> [Fix; 4] {
    [
        Fix::env("CPATH", &format!("{root}/include")),
        Fix::env("LIBRARY_PATH", &format!("{root}/lib64:{root}/lib64/stubs")),
        Fix::env("LD_LIBRARY_PATH", &format!("{root}/lib64")),
        Fix::env("CMAKE_PREFIX_PATH", root),
    ]
}

/// Adds the folder `cuda` to a freshly installed prefix.
pub(crate) fn lay_out(prefix: &Utf8Path, platform: Platform, reporter: &Reporter) -> Result<()> {
    let arguments = ["-c", LAY_OUT, "sh", prefix.as_str(), platform.cuda_target()];
    programs::run(Command::new("/bin/sh").args(arguments), reporter)?
        .map(drop)
        .map_err(|log| {
            Error::machine(
                format!("cannot lay CUDA out: {log}"),
                "check that the disk under BUILDMEND_HOME has room",
            )
        })
}

#[cfg(test)]
#[test]
fn the_toolkit_is_within_the_prefix() {
    assert_eq!(
        Utf8Path::new(IN_THE_PREFIX).parent(),
        Some(crate::layout::PREFIX.into())
    );
}

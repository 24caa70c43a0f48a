//! C and C++ compilers. Those from conda-forge are turned towards the base, whose headers and libraries a build needs.

use std::process::Command;

use buildmend_host::programs;
use buildmend_model::{Error, Platform, Reporter, Result, Tool};
use camino::{Utf8Path, Utf8PathBuf};

use crate::Spec;

/// The packages of a pinned compiler, and the dependencies that the base stands in for.
pub(crate) fn packages(
    tool: Tool,
    version: &str,
    platform: Platform,
) -> (Vec<Spec>, &'static [&'static str]) {
    if tool == Tool::Gcc {
        let spec = Spec::new(format!("gxx_impl_{}", platform.conda_subdir()), version);
        return (vec![spec], &["sysroot_", "kernel-headers_"]);
    }
    let specs = ["clang", "compiler-rt"]
        .map(|name| Spec::new(name, version))
        .to_vec();
    (
        specs,
        &[
            "sysroot_",
            "kernel-headers_",
            "binutils",
            "gcc",
            "gxx",
            "libgcc-devel",
            "libstdcxx-devel",
        ],
    )
}

/// The programs that `CC` and `CXX` name.
pub fn programs(tool: Tool) -> [&'static str; 2] {
    if tool == Tool::Gcc {
        ["gcc", "g++"]
    } else {
        ["clang", "clang++"]
    }
}

/// A script, so that the exports can run the very same.
pub const ADAPT: &str = include_str!("adapt-compilers.sh");

/// Gives the compiler in `prefix` its usual names. `at` is where the prefix will be used.
pub(crate) fn adapt(prefix: &Utf8Path, at: &str, reporter: &Reporter) -> Result<()> {
    let adapted = programs::run(
        Command::new("/bin/sh").args(["-c", ADAPT, "sh", prefix.as_str(), at]),
        reporter,
    )?;
    adapted.map(drop).map_err(|log| {
        Error::machine(
            format!("cannot set the compiler up: {log}"),
            "check that the disk under BUILDMEND_HOME has room",
        )
    })
}

/// The C and C++ compilers in the `bin` of a user's own toolchain.
pub(crate) fn in_folder(folder: &Utf8Path) -> Option<[Utf8PathBuf; 2]> {
    let pairs = [["clang", "clang++"], ["gcc", "g++"], ["cc", "c++"]];
    pairs
        .into_iter()
        .map(|pair| pair.map(|name| folder.join("bin").join(name)))
        .find(|[cc, _]| cc.is_file())
}

/// The prefix of the C compiler on `PATH`, where that is not the system's own.
pub(crate) fn on_path() -> Option<Utf8PathBuf> {
    let compiler = programs::find("cc")
        .or_else(|| programs::find("gcc"))?
        .canonicalize_utf8()
        .ok()?;
    let prefix = compiler
        .parent()
        .filter(|folder| folder.ends_with("bin"))?
        .parent()?;
    super::in_place(prefix).map(|_| prefix.into())
}

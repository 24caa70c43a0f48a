//! C and C++ compilers. Those from conda-forge are turned towards the base, whose headers and libraries a build needs.

use buildmend_model::{Platform, Result, Tool};
use camino::{Utf8Path, Utf8PathBuf};

use super::expose;
use crate::{Spec, files, host, layout};

/// The packages of a pinned compiler, and the dependencies that the base stands in for.
pub(crate) fn packages(tool: Tool, version: &str, platform: Platform) -> (Vec<Spec>, &'static [&'static str]) {
    if tool == Tool::Gcc {
        let spec = Spec::new(format!("gxx_impl_{}", platform.conda_subdir()), version);
        return (vec![spec], &["sysroot_", "kernel-headers_"]);
    }
    let specs = ["clang", "compiler-rt"].map(|name| Spec::new(name, version)).to_vec();
    (specs, &["sysroot_", "kernel-headers_", "binutils", "gcc", "gxx", "libgcc-devel", "libstdcxx-devel"])
}

/// The programs that `CC` and `CXX` name.
pub fn programs(tool: Tool) -> [&'static str; 2] {
    if tool == Tool::Gcc { ["gcc", "g++"] } else { ["clang", "clang++"] }
}

/// Gives the compiler in `prefix` its usual names. `at` is where the prefix will be used.
pub(crate) fn adapt(prefix: &Utf8Path, at: &str, platform: Platform) -> Result<()> {
    let programs = files::names_in(&prefix.join("bin"));
    let triple = format!("{}-conda-linux-gnu", platform.arch());
    if programs.contains(&format!("{triple}-g++")) {
        // Before version 14, conda-forge's gcc looks neither in Debian's folders for its platform nor in lib64.
        let multiarch = platform.multiarch();
        let base = format!("--sysroot=/ -B/usr/lib/{multiarch} -B/usr/lib64 -idirafter /usr/include/{multiarch}");
        for (name, program) in [("cc", "gcc"), ("gcc", "gcc"), ("c++", "g++"), ("g++", "g++"), ("cpp", "cpp")] {
            let program = shlex::try_quote(&format!("{at}/bin/{triple}-{program}")).unwrap_or_default().into_owned();
            let script = format!("#!/bin/sh\nexec {program} {base} \"$@\"\n");
            files::write_script(&prefix.join(layout::EXPOSED).join(name), &script)?;
        }
        return ["gcc-ar", "gcc-nm", "gcc-ranlib", "gcov"]
            .iter()
            .try_for_each(|name| expose(prefix, name, &format!("{triple}-{name}")));
    }
    // Clang's configuration files point it at conda-forge's own C library.
    for file in programs.iter().filter(|name| name.ends_with(".cfg")) {
        fs_err::remove_file(prefix.join("bin").join(file))?;
    }
    ["cc", "c++", "clang", "clang++"].iter().try_for_each(|name| expose(prefix, name, "clang"))
}

/// The C and C++ compilers in the `bin` of a user's own toolchain.
pub(crate) fn in_folder(folder: &Utf8Path) -> Option<[Utf8PathBuf; 2]> {
    let pairs = [["clang", "clang++"], ["gcc", "g++"], ["cc", "c++"]];
    pairs.into_iter().map(|pair| pair.map(|name| folder.join("bin").join(name))).find(|[cc, _]| cc.is_file())
}

/// The prefix of the C compiler on `PATH`, where that is not the system's own.
pub(crate) fn on_path() -> Option<Utf8PathBuf> {
    let compiler = host::find("cc").or_else(|| host::find("gcc"))?.canonicalize_utf8().ok()?;
    let prefix = compiler.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    super::in_place(prefix).map(|_| prefix.into())
}

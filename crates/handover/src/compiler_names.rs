//! The names under which a build may call C and C++ compilers, each of which gets the wrapper.

use std::collections::BTreeSet;

use buildmend_host::files;
use buildmend_model::{Origin, Tool};
use buildmend_provision::compiler_programs;
use camino::Utf8Path;
use regex::Regex;

use crate::portable::Portable;

/// Such as `gcc-12` and `aarch64-linux-gnu-g++`. It is for `grep -Ex` too.
pub(crate) const PATTERN: &str =
    "([a-z0-9_]+-[a-z0-9_-]+-)?(cc|gcc|clang|(c|g|clang)[+][+])(-[0-9.]+)?(-posix|-win32)?";

/// Those that any machine has, and those that the fixes bring.
pub(crate) fn known(portable: &Portable<'_>) -> BTreeSet<String> {
    let mut names = BTreeSet::from(["cc", "c++", "gcc", "g++"].map(String::from));
    if portable.earlier.request.pinned(Tool::Clang).is_some() {
        names.extend(compiler_programs(Tool::Clang).map(String::from));
    }
    names
}

/// Those, the ones on the caller's `PATH`, and those of the packages that the user is told to install.
pub(crate) fn on_this_machine(portable: &Portable<'_>) -> BTreeSet<String> {
    let path = std::env::var("PATH").unwrap_or_default();
    let mut candidates: Vec<String> = path
        .split(':')
        .flat_map(|folder| files::names_in(Utf8Path::new(folder)))
        .collect();
    for package in portable.names_from(Origin::Debian) {
        candidates.extend([
            package.into(),
            package.replace("clang", "clang++"),
            package.replace("g++", "gcc"),
        ]);
    }
    let mut names = known(portable);
    let form = Regex::new(&format!("^{PATTERN}$")).expect("a valid pattern");
    names.extend(candidates.into_iter().filter(|name| form.is_match(name)));
    names
}

//! What a project's own files say that it cannot be built without. Nothing here does I/O but through `Read`.

mod autoconf;
mod calls;
mod cmake;
mod manifests;
mod meson;
mod qmake;

use buildmend_model::{BuildSystem, names};
use buildmend_provision::SystemFile;
use camino::{Utf8Path, Utf8PathBuf};
pub(crate) use cmake::files_of as files_of_cmake_package;
pub(crate) use qmake::module_of_qt;

const MOST_FILES: usize = 100;

/// Gives the text of a file by its path from the project's directory.
pub(crate) type Read<'r> = &'r dyn Fn(&Utf8Path) -> Option<String>;

/// What one file requires, and the files that it always goes on to.
#[derive(Default)]
struct Declared {
    required: Vec<SystemFile>,
    includes: Vec<Utf8PathBuf>,
}

/// `names` are those of the files in the project's directory.
pub(crate) fn required(system: BuildSystem, names: &[String], read: Read<'_>) -> Vec<SystemFile> {
    type Parse = fn(&str, Read<'_>) -> Declared;
    let (is_first, parse): (fn(&str) -> bool, Parse) = match system {
        BuildSystem::Cmake => (|name| name == "CMakeLists.txt", cmake::parse),
        BuildSystem::Meson => (|name| name == "meson.build", meson::parse),
        BuildSystem::Autotools => (
            |name| name == "configure.ac" || name == "configure.in",
            autoconf::parse,
        ),
        BuildSystem::Qmake => (|name| name.ends_with(".pro"), qmake::parse),
        BuildSystem::Cargo => (|name| name == "Cargo.toml", manifests::parse_cargo),
        BuildSystem::Python => (|name| name == "pyproject.toml", manifests::parse_pyproject),
        BuildSystem::Imake => return vec![SystemFile::Program("xmkmf".into())],
        _ => return Vec::new(),
    };
    let mut pending: Vec<Utf8PathBuf> = names
        .iter()
        .filter(|name| is_first(name))
        .map(Into::into)
        .collect();
    let (mut all, mut next) = (Vec::new(), 0);
    while let Some(path) = pending.get(next).filter(|_| next < MOST_FILES).cloned() {
        let folder = path.parent().unwrap_or(&path);
        let text = read(&path).unwrap_or_default();
        let text = text.trim_start_matches('\u{feff}');
        let Declared { required, includes } = parse(text, &|name| read(&folder.join(name)));
        for file in required
            .into_iter()
            .filter(|file| file.name().split('/').all(names::is_package))
        {
            all.extend((!all.contains(&file)).then_some(file));
        }
        pending.extend(includes.iter().map(|name| folder.join(name)));
        next += 1;
    }
    all
}

/// The modules in a list such as `glib-2.0 >= $GLIB zlib>=1.2`, with the program that finds them.
fn pkg_config_modules(list: &str) -> Vec<SystemFile> {
    let words = list
        .split([' ', '\t', '\r', '\n', ',', '\\', '"', '[', ']'])
        .filter(|word| !word.is_empty());
    let before = std::iter::once("").chain(words.clone());
    let names = words
        .zip(before)
        .filter(|(_, before)| !before.ends_with(['<', '>', '=']))
        .filter_map(|(word, _)| word.split(['<', '>', '=', '!']).next());
    let modules = names
        .filter(|name| names::is_package(name) && *name != "dnl")
        .map(|name| SystemFile::PkgConfig(name.into()));
    [SystemFile::Program("pkg-config".into())]
        .into_iter()
        .chain(modules)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(system: BuildSystem, files: &[(&str, &str)]) -> String {
        let names: Vec<String> = files.iter().map(|(name, _)| name.to_string()).collect();
        let read = |path: &Utf8Path| {
            files
                .iter()
                .find(|(name, _)| path == *name)
                .map(|(_, text)| text.to_string())
        };
        let plain = required(system, &names, &read);
        let windows = required(system, &names, &|path| {
            Some(format!("\u{feff}{}", read(path)?.replace('\n', "\r\n")))
        });
        assert_eq!(plain, windows);
        plain
            .iter()
            .map(SystemFile::name)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn cmake_requires_what_it_always_finds_as_required() {
        let top = "find_package(Threads REQUIRED)\nFIND_PACKAGE( ZLIB 1.2 REQUIRED ) # find_package(A REQUIRED)\nfind_package(B)\n\
            if(X)\n find_package(C REQUIRED)\n add_subdirectory(no)\nendif()\nadd_subdirectory(src)\n\
            find_package(Qt5 REQUIRED COMPONENTS Svg OPTIONAL_COMPONENTS Sql)\nfind_package(Boost REQUIRED regex)";
        let src = "pkg_check_modules(X REQUIRED IMPORTED_TARGET\n glib-2.0>=2.4 \"alsa >= 1\" ${MORE})\npkg_check_modules(Y d)";
        let files = [
            ("CMakeLists.txt", top),
            ("src/CMakeLists.txt", src),
            ("no/CMakeLists.txt", "find_package(E REQUIRED)"),
        ];
        assert_eq!(
            of(BuildSystem::Cmake, &files),
            "ZLIB Qt5Svg boost/version.hpp boost_regex pkg-config glib-2.0 alsa"
        );
    }

    #[test]
    fn meson_requires_what_has_no_way_out() {
        let top = "project('a', ['c', 'vala'])\ndeps = [dependency('gio-2.0', version: '>= 2'),\n dependency('b', required: false)]\n\
            dependency('c', required : get_option('c'))\ndependency('wrapped')\nif x\n dependency('d')\nendif\n\
            find_program('sassc')\nfind_program('own.py')\nimport('i18n')\nmeson.override_dependency('e', e)\ndependency('f', 'g')";
        let files = [
            ("meson.build", top),
            ("subprojects/wrapped.wrap", ""),
            ("own.py", ""),
        ];
        assert_eq!(
            of(BuildSystem::Meson, &files),
            "valac pkg-config gio-2.0 sassc msgfmt"
        );
    }

    #[test]
    fn autoconf_requires_what_it_would_stop_for() {
        let text = "dnl PKG_CHECK_MODULES(Z, z)\nPKG_CHECK_MODULES([A], [gtk+-2.0 >= $GTK_MIN \\\n libxml-2.0])\n\
            PKG_CHECK_MODULES(B, b, have=yes, have=no)\nif test x; then PKG_CHECK_MODULES(C, c); fi\n\
            AS_IF([test y], [PKG_CHECK_MODULES(D, d)])\nAC_CHECK_LIB([pcap], [pcap_open], [], [AC_MSG_ERROR([no, really])])\n\
            AC_CHECK_LIB(e, f)\nAC_CHECK_HEADERS([a/b.h c.h],,AC_MSG_ERROR(no))\n\
            AC_CHECK_LIB(g, h,, [AC_CHECK_LIB(i, h,, AC_MSG_ERROR(no))])";
        assert_eq!(
            of(BuildSystem::Autotools, &[("configure.ac", text)]),
            "pkg-config gtk+-2.0 libxml-2.0 pcap a/b.h c.h"
        );
    }

    #[test]
    fn qmake_requires_its_modules_and_those_of_its_parts() {
        let part = "QT += core svg \\\n  x11extras gui-private\nwin32:QT += winextras\nunix {\n QT += sql\n}\nPKGCONFIG += gio-2.0";
        let files = [
            ("a.pro", "TEMPLATE = subdirs\nSUBDIRS = src"),
            ("src/src.pro", part),
        ];
        assert_eq!(
            of(BuildSystem::Qmake, &files),
            "qmake Qt5Core Qt5Svg Qt5X11extras pkg-config gio-2.0"
        );
    }

    #[test]
    fn manifests_name_libraries_outside_their_registries() {
        let cargo = "[package.metadata.system-deps]\nalsa = '1'\nglib = { name = 'glib-2.0', version = '2' }\n\
            a = { version = '1', optional = true }\nb = { version = '1', feature = 'b' }\n'cfg(windows)' = { c = '1' }";
        assert_eq!(
            of(BuildSystem::Cargo, &[("Cargo.toml", cargo)]),
            "pkg-config alsa glib-2.0"
        );
        let external = "[external]\nbuild-requires = ['dep:virtual/compiler/c', 'dep:generic/swig']\n\
            host-requires = ['pkg:generic/libffi@>=3', 'dep:generic/a; os_name == \"nt\"']";
        assert_eq!(
            of(BuildSystem::Python, &[("pyproject.toml", external)]),
            "swig libffi"
        );
    }
}

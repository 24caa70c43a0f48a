//! What a project's own files say that it cannot be built without. Nothing here does I/O but through `Read`.

mod autoconf;
mod calls;
mod cmake;
mod macros;
mod manifests;
mod meson;
mod one_file;
mod qmake;

use std::collections::VecDeque;

use buildmend_model::{BuildSystem, names};
use buildmend_provision::SystemFile;
use camino::Utf8PathBuf;
pub use cmake::files_of as files_of_cmake_package;
pub use macros::Macros;
pub use one_file::Read;
use one_file::{Declared, Files};
pub use qmake::module_of_qt;
use serde::{Deserialize, Serialize};

const MOST_FILES: usize = 100;

/// What a project stops for if it is not there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Requirements {
    pub always: Vec<SystemFile>,
    /// Those that stand under a condition, which may or may not hold.
    pub conditional: Vec<SystemFile>,
}

/// `files` are all of the project's, by their paths from its directory.
pub fn requirements(system: BuildSystem, files: &[Utf8PathBuf], read: Read<'_>) -> Requirements {
    type Parse = fn(&str, &Files<'_>) -> Declared;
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
        BuildSystem::Imake => (|name| name == "Imakefile", parse_an_imakefile),
        _ => return Requirements::default(),
    };
    let first = files
        .iter()
        .filter(|file| file.parent() == Some("".into()) && is_first(file.as_str()));
    let mut pending: VecDeque<(Utf8PathBuf, bool)> =
        first.map(|file| (file.clone(), false)).collect();
    let mut all = Requirements::default();
    for _ in 0..MOST_FILES {
        let Some((path, is_conditional)) = pending.pop_front() else {
            break;
        };
        let folder = path.parent().unwrap_or(&path);
        let text = read(&path).unwrap_or_default();
        let declared = parse(
            text.trim_start_matches('\u{feff}'),
            &Files {
                read,
                all: files,
                folder,
            },
        );
        for (file, is_under_a_condition) in declared.required {
            let list = if is_conditional || is_under_a_condition {
                &mut all.conditional
            } else {
                &mut all.always
            };
            if file.name().split('/').all(names::is_package) && !list.contains(&file) {
                list.push(file);
            }
        }
        for (name, is_under_a_condition) in declared.includes {
            pending.push_back((folder.join(name), is_conditional || is_under_a_condition));
        }
    }
    all.conditional.retain(|file| !all.always.contains(file));
    all
}

fn parse_an_imakefile(_: &str, _: &Files<'_>) -> Declared {
    Declared::always([SystemFile::Program("xmkmf".into())])
}

#[cfg(test)]
mod tests {
    use camino::Utf8Path;

    use super::*;

    fn of(system: BuildSystem, files: &[(&str, &str)]) -> String {
        let names: Vec<Utf8PathBuf> = files.iter().map(|(name, _)| name.into()).collect();
        let read = |path: &Utf8Path| {
            files
                .iter()
                .find(|(name, _)| path == *name)
                .map(|(_, text)| text.to_string())
        };
        let plain = requirements(system, &names, &read);
        let windows = requirements(system, &names, &|path| {
            Some(format!("\u{feff}{}", read(path)?.replace('\n', "\r\n")))
        });
        assert_eq!(plain, windows);
        let listed = |files: &[SystemFile]| {
            files
                .iter()
                .map(SystemFile::name)
                .collect::<Vec<_>>()
                .join(" ")
        };
        if plain.conditional.is_empty() {
            return listed(&plain.always);
        }
        format!(
            "{}; perhaps {}",
            listed(&plain.always),
            listed(&plain.conditional)
        )
    }

    #[test]
    fn an_escaped_quote_does_not_end_a_string() {
        let top = r#"string(REGEX MATCH "a\"(b" x "${y}")
            find_package(ZLIB REQUIRED)"#;
        assert_eq!(of(BuildSystem::Cmake, &[("CMakeLists.txt", top)]), "ZLIB");
    }

    #[test]
    fn cmake_requires_what_it_always_finds_as_required() {
        let top = "find_package(Threads REQUIRED)\nFIND_PACKAGE( ZLIB 1.2 REQUIRED ) # find_package(A REQUIRED)\nfind_package(B)\n\
            if(X)\n find_package(C REQUIRED)\n add_subdirectory(${CMAKE_SOURCE_DIR}/no)\nendif()\nadd_subdirectory(src)\n\
            find_package(Qt5 REQUIRED COMPONENTS Svg OPTIONAL_COMPONENTS Sql)\nfind_package(Boost REQUIRED regex)";
        let src = "pkg_check_modules(X REQUIRED IMPORTED_TARGET\n glib-2.0>=2.4 \"alsa >= 1\" ${MORE})\npkg_check_modules(Y d)";
        let files = [
            ("CMakeLists.txt", top),
            ("src/CMakeLists.txt", src),
            ("no/CMakeLists.txt", "find_package(E REQUIRED)"),
        ];
        assert_eq!(
            of(BuildSystem::Cmake, &files),
            "ZLIB Qt5Svg boost/version.hpp boost_regex pkg-config glib-2.0 alsa; perhaps C E"
        );
    }

    #[test]
    fn meson_requires_what_has_no_way_out() {
        let top = "project('a', ['c', 'vala'])\ndeps = [dependency('gio-2.0', version: '>= 2'),\n dependency('b', required: false)]\n\
            dependency('c', required : get_option('c'))\ndependency('on', required: get_option('on'))\ndependency('wrapped')\nif x\n dependency('d')\nendif\n\
            find_program('sassc')\nfind_program('own.py')\nimport('i18n')\nmeson.override_dependency('e', e)\ndependency('f', 'g')";
        let files = [
            ("meson.build", top),
            ("subprojects/wrapped.wrap", ""),
            ("own.py", ""),
            (
                "meson_options.txt",
                "option('c', type: 'feature', value: 'auto')\noption('on',\n type: 'feature', value: 'enabled')",
            ),
        ];
        assert_eq!(
            of(BuildSystem::Meson, &files),
            "valac pkg-config gio-2.0 on sassc msgfmt; perhaps d"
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
            "pkg-config gtk+-2.0 libxml-2.0 pcap a/b.h c.h; perhaps c d i"
        );
    }

    #[test]
    fn autoconf_requires_the_modules_of_a_variable_that_is_set_once() {
        let text = "AC_SUBST([ALL], [\"a >= 1, b\"])\nMORE=\"c d\"\nANY=e\nif test x; then ANY=f; fi\n\
            PKG_CHECK_MODULES([A], $ALL)\nPKG_CHECK_MODULES(B, [${MORE} g])\nPKG_CHECK_MODULES(C, $ANY)";
        assert_eq!(
            of(BuildSystem::Autotools, &[("configure.ac", text)]),
            "pkg-config a b c d g"
        );
    }

    #[test]
    fn autoconf_requires_the_programs_that_it_insists_on_and_those_for_its_grammars() {
        let text = "AC_PATH_PROG(GEN, gengetopt)\nAS_IF([test -z \"$GEN\"],\n [AC_MSG_ERROR([no])])\n\
            AC_PATH_PROG(DOC, asciidoc)\nif test -z \"$DOC\" -a $enable_docs = yes; then\n AC_MSG_ERROR([no])\nfi\n\
            AC_PROG_YACC\nAM_PROG_LEX";
        let files = [
            ("configure.ac", text),
            ("src/a.y", ""),
            ("src/b.l", ""),
            ("src/b.c", ""),
        ];
        assert_eq!(of(BuildSystem::Autotools, &files), "gengetopt bison");
    }

    #[test]
    fn qmake_requires_its_modules_and_those_of_its_parts() {
        let part = "QT += core svg \\\n  x11extras gui-private\nwin32:QT += winextras\nunix {\n QT += sql\n}\nPKGCONFIG += gio-2.0\nLIBS += -lXi";
        let files = [
            ("a.pro", "TEMPLATE = subdirs\nSUBDIRS = src"),
            ("src/src.pro", part),
        ];
        assert_eq!(
            of(BuildSystem::Qmake, &files),
            "qmake Qt5Core Qt5Svg Qt5X11extras pkg-config gio-2.0 Xi"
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

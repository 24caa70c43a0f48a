//! The checks of a `configure.ac` that end it when they fail.

use buildmend_provision::SystemFile;

use super::calls::{Call, Language, unconditional, without_comments};
use super::{Declared, Read, pkg_config_modules};

const LANGUAGE: Language = Language {
    opening: &["if", "case"],
    closing: &["fi", "esac"],
    quote: '"',
};

pub(super) fn parse(text: &str, read: Read<'_>) -> Declared {
    let (text, mut required) = (without_comments(text), Vec::new());
    let program = |name: &str| SystemFile::Program(name.into());
    for Call { name, arguments } in unconditional(&text, &LANGUAGE) {
        let arguments = split(arguments);
        let at = |place: usize| arguments.get(place).copied().unwrap_or_default();
        let stops = |place: usize| {
            ["AC_MSG_ERROR", "AC_MSG_FAILURE", "AC_ERROR"]
                .iter()
                .any(|stop| at(place).starts_with(stop))
        };
        match name {
            "PKG_CHECK_MODULES" if at(3).is_empty() || stops(3) => {
                required.extend(pkg_config_modules(at(1)))
            }
            "AC_CHECK_LIB" if stops(3) => required.push(SystemFile::Library(at(0).into())),
            "AC_SEARCH_LIBS" if stops(3) => required.push(SystemFile::Library(at(1).into())),
            "AC_CHECK_HEADER" | "AC_CHECK_HEADERS" if stops(2) => {
                required.extend(
                    at(0)
                        .split_whitespace()
                        .map(|header| SystemFile::Header(header.into())),
                );
            }
            "IT_PROG_INTLTOOL" | "AC_PROG_INTLTOOL" => required.push(program("intltool-update")),
            "AM_GNU_GETTEXT_VERSION" if read("configure".into()).is_none() => {
                required.extend(["autopoint", "msgfmt"].map(program))
            }
            _ => {}
        }
    }
    // aclocal needs its macros, even those that will not run.
    let needs_its_macros = ["PKG_CHECK_", "PKG_PROG_", "PKG_INSTALLDIR"]
        .iter()
        .any(|start| text.contains(start))
        && read("configure".into()).is_none();
    required.extend(needs_its_macros.then(|| program("pkg-config")));
    Declared {
        required,
        includes: Vec::new(),
    }
}

/// At the commas outside brackets and parentheses, and without m4's quotes.
fn split(arguments: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let ends_one = move |c| {
        depth =
            (depth + usize::from("([".contains(c))).saturating_sub(usize::from(")]".contains(c)));
        c == ',' && depth == 0
    };
    arguments
        .split(ends_one)
        .map(|each| each.trim_matches(|c: char| c.is_whitespace() || "[]".contains(c)))
        .collect()
}

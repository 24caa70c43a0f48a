//! The macros that a `configure.ac` calls, and those that aclocal has found for it.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::autoconf::{DEEPEST, LANGUAGE};
use super::calls::{calls, without_comments};
use super::{MOST_FILES, Read};

/// How the names of Autoconf's own macros start.
const BUILT_IN: [&str; 5] = ["AC_", "AH_", "AS_", "AU_", "m4_"];
const DEFINITION: &str = r"\b(?:A[CU]_DEFUN\w*|AU_ALIAS|m4_defun\w*|(?:m4_)?define)\(\s*\[?(\w+)";
/// aclocal copies the system's macros, and only names the project's own files.
const INCLUSION: &str = r"\b(?:m4_)?s?include\(\[?([\w./+~-]+)";

pub struct Macros {
    script: String,
    defined: HashSet<String>,
}

impl Macros {
    /// `read` must see the folder as autoreconf has left it.
    pub fn of(read: Read<'_>) -> Option<Self> {
        static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [DEFINITION, INCLUSION].map(|pattern| Regex::new(pattern).expect("a valid pattern"))
        });
        let [definition, inclusion] = &*PATTERNS;
        let script = read("configure.ac".into()).or_else(|| read("configure.in".into()))?;
        let script = without_comments(&script);
        let both = read("aclocal.m4".into()).unwrap_or_default() + "\n" + &script;
        let included = inclusion.captures_iter(&both).take(MOST_FILES);
        let included = included.filter_map(|found| read(found[1].into()));
        let mut defined = HashSet::new();
        for text in included.chain([both.clone()]) {
            let definitions = definition.captures_iter(&text);
            defined.extend(definitions.map(|found| found[1].to_owned()));
        }
        Some(Self { script, defined })
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.defined.contains(name) || BUILT_IN.iter().any(|start| name.starts_with(start))
    }

    /// The first macro that nothing defines, and that has `word` in its arguments.
    pub fn unknown_around(&self, word: &str) -> Option<&str> {
        self.unknown_within(&self.script, word, 0)
    }

    fn unknown_within<'t>(&self, text: &'t str, word: &str, depth: usize) -> Option<&'t str> {
        for call in calls(text, &LANGUAGE) {
            if !call.arguments.contains(word) {
                continue;
            }
            if is_named_like_a_macro(call.name) && !self.is_defined(call.name) {
                return Some(call.name);
            }
            if depth < DEEPEST
                && let Some(name) = self.unknown_within(call.arguments, word, depth + 1)
            {
                return Some(name);
            }
        }
        None
    }
}

/// As `AX_PTHREAD` and `gl_EARLY` are, and m4's `ifelse` and the shell's `if` are not.
fn is_named_like_a_macro(name: &str) -> bool {
    name.contains('_') && name.contains(|c: char| c.is_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use camino::Utf8Path;

    use super::*;

    #[test]
    fn only_a_macro_that_nothing_defines_is_blamed() {
        let script = "dnl OLD_CHECK([AC_MSG_ERROR(no)])\r\nAC_DEFUN([HERE_CHECK], [$1])\r\nHERE_CHECK([AC_MSG_ERROR(no)])\r\n\
            PKG_CHECK_MODULES(A, a, [], [AC_MSG_ERROR(no)])\r\nOWN_CHECK([AC_MSG_ERROR(no)])\r\nOTHER_CHECK(1)\r\n\
            AS_IF([test x], [ifelse(a, a, [AM_PATH_FROB(1, [], [AC_MSG_ERROR(no)])])])";
        let around = |word: &str, aclocal: &str| {
            let read = |path: &Utf8Path| match path.as_str() {
                "configure.ac" => Some(script.to_owned()),
                "aclocal.m4" => Some(aclocal.to_owned()),
                "m4/own.m4" => Some("AC_DEFUN([OWN_CHECK], [$1])".to_owned()),
                _ => None,
            };
            let macros = Macros::of(&read).unwrap();
            macros.unknown_around(word).unwrap_or_default().to_owned()
        };
        let with_pkg_config = "AC_DEFUN([PKG_CHECK_MODULES],\n[])\nm4_include([m4/own.m4])";
        assert_eq!(around("AC_MSG_ERROR", ""), "PKG_CHECK_MODULES");
        assert_eq!(around("AC_MSG_ERROR", with_pkg_config), "AM_PATH_FROB");
        assert_eq!(around("AC_DEFINE", with_pkg_config), "");
    }
}

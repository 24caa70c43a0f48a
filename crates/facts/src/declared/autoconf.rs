//! The checks of a `configure.ac` that end it when they fail.

use std::collections::HashMap;
use std::sync::LazyLock;

use buildmend_provision::SystemFile;
use regex::{Captures, Regex};

use super::calls::{Language, calls, without_comments};
use super::one_file::{Declared, Files, pkg_config_modules};

pub(super) const LANGUAGE: Language = Language {
    opening: &["if", "case"],
    closing: &["fi", "esac"],
    quote: '"',
};
const STOPS: [&str; 4] = ["AC_MSG_ERROR", "AC_MSG_FAILURE", "AC_ERROR", "exit 1"];
/// Macros hold others in their arguments, and a project's files are untrusted.
pub(super) const DEEPEST: usize = 4;
const LONGEST_VALUE: usize = 1000;
/// The groups are the variable and its value.
const SETTING: &str =
    r#"\b(\w+)="([^"]*)"|\b(\w+)=([^"\s]*)|AC_SUBST\(\[?(\w+)\]?,\s*\[?"([^"]*)""#;
const LIST_OF_MODULES: &str = r"(PKG_CHECK_MODULES\([^,]*,\s*\[?)\$\{?(\w+)\}?";

pub(super) fn parse(text: &str, files: &Files<'_>) -> Declared {
    let text = with_constants(&without_comments(text));
    let needs_autoreconf = !files.has_beside("configure");
    let mut declared = Declared::default();
    read_checks(&text, 0, &mut declared);
    // aclocal needs the macros, even those that will not run.
    if needs_autoreconf && text.contains("AM_GNU_GETTEXT_VERSION") {
        declared.require(["autopoint", "msgfmt"].map(program), false);
    }
    // It takes what there is, and fails only when make needs that.
    if text.contains("AC_PROG_YACC") && files.lacks_the_output_of(&["y", "yy"]) {
        declared.require([program("bison")], false);
    }
    if text.contains("_PROG_LEX") && files.lacks_the_output_of(&["l", "ll"]) {
        declared.require([program("flex")], false);
    }
    let of_pkg_config = ["PKG_CHECK_", "PKG_PROG_", "PKG_INSTALLDIR"];
    if needs_autoreconf && of_pkg_config.iter().any(|start| text.contains(start)) {
        declared.require([program("pkg-config")], false);
    }
    declared
}

/// Puts in the value of each variable that is a list of pkg-config modules, and is set in one place only.
fn with_constants(text: &str) -> String {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [SETTING, LIST_OF_MODULES].map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [setting, list] = &*PATTERNS;
    let mut values: HashMap<&str, Vec<&str>> = HashMap::new();
    for found in setting.captures_iter(text) {
        let (_, [name, value]) = found.extract();
        values.entry(name).or_default().push(value);
    }
    let with_its_value = |found: &Captures<'_>| match values.get(&found[2]).map(Vec::as_slice) {
        Some([value]) if value.len() <= LONGEST_VALUE => {
            format!("{}{}", &found[1], value.replace(',', " "))
        }
        _ => found[0].to_owned(),
    };
    list.replace_all(text, with_its_value).into_owned()
}

/// `depth` is how many macros `text` is within.
fn read_checks(text: &str, depth: usize, declared: &mut Declared) {
    for call in calls(text, &LANGUAGE) {
        let arguments = split(call.arguments);
        let required = required_by(call.name, &arguments, call.following);
        declared.require(required, call.is_conditional || depth > 0);
        if depth < DEEPEST {
            for argument in arguments {
                read_checks(argument, depth + 1, declared);
            }
        }
    }
}

/// `following` is the text after the call.
fn required_by(name: &str, arguments: &[&str], following: &str) -> Vec<SystemFile> {
    let at = |place: usize| arguments.get(place).copied().unwrap_or_default();
    let stops = |place: usize| STOPS.iter().any(|stop| at(place).starts_with(stop));
    match name {
        "PKG_CHECK_MODULES" if at(3).is_empty() || stops(3) => pkg_config_modules(at(1)),
        "AC_CHECK_LIB" if stops(3) => vec![SystemFile::Library(at(0).into())],
        "AC_SEARCH_LIBS" if stops(3) => vec![SystemFile::Library(at(1).into())],
        "AC_CHECK_HEADER" | "AC_CHECK_HEADERS" if stops(2) => {
            let headers = at(0).split_whitespace();
            headers
                .map(|header| SystemFile::Header(header.into()))
                .collect()
        }
        "AC_PATH_PROG" | "AC_CHECK_PROG" | "AC_PATH_PROGS" | "AC_CHECK_PROGS"
            if stops_without(at(0), following) =>
        {
            vec![program(at(1))]
        }
        "IT_PROG_INTLTOOL" | "AC_PROG_INTLTOOL" => vec![program("intltool-update")],
        _ => Vec::new(),
    }
}

/// Whether `following` starts with a test of `variable` alone, and an error right after that.
fn stops_without(variable: &str, following: &str) -> bool {
    let mut lines = following
        .lines()
        .skip(1)
        .filter(|line| !line.trim().is_empty());
    let (Some(test), next) = (lines.next(), lines.next().unwrap_or_default()) else {
        return false;
    };
    let is_of_it_alone =
        test.contains("test ") && test.contains(variable) && test.matches('$').count() == 1;
    is_of_it_alone
        && STOPS
            .iter()
            .any(|stop| test.contains(stop) || next.contains(stop))
}

fn program(name: &str) -> SystemFile {
    SystemFile::Program(name.into())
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

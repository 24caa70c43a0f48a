//! Whether a flag would undo strictness that the user asked for.

use buildmend_model::{Fix, Request};
use serde::{Deserialize, Serialize};

/// Each of repair's flags, by its start, with what the user may have written against it, in lower case.
const OPPOSITES: [(&str, &[&str]); 7] = [
    (
        "-std=",
        &["-std=", "-ansi", "_standard=", "_standard:", "_std="],
    ),
    ("-fcommon", &["-fno-common"]),
    ("-fpermissive", &["-fno-permissive"]),
    ("-Wl,--no-as-needed", &["--as-needed"]),
    ("-Wl,--start-group", &["--as-needed"]),
    (
        "-Wl,--copy-dt-needed-entries",
        &["--no-copy-dt-needed-entries"],
    ),
    ("-no-pie", &["-fpie"]),
];
/// The starts of the flags that turn an error into a warning, or into nothing.
const SILENCING: [&str; 4] = ["-Wno-", "-w", "-fpermissive", "-std=gnu89"];
/// How compilers and build systems spell `-Werror`, in lower case and with `-` for `_`.
const WARNINGS_AS_ERRORS: [&str; 5] = [
    "werror",
    "warning-as-error",
    "warnings-as-error",
    "fatal-warnings",
    "pedantic-errors",
];
const CONDITIONS: [&str; 9] = [
    "if", "elseif", "elif", "ifdef", "ifeq", "ifneq", "case", "as-if", "bool",
];
/// How far a `-Werror` may stand below the condition that governs it.
const LINES_OF_A_CONDITION: usize = 12;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Strictness {
    /// Whether the user has said so outright, or has set a switch of the project's that does it.
    pub wants_warnings_as_errors: bool,
    /// The starts of the flags that the user has contradicted.
    opposed: Vec<String>,
}

impl Strictness {
    /// `build_files` gives the text of each file that says how the project is built. It is seldom called.
    pub fn of(request: &Request, build_files: impl FnOnce() -> Vec<String>) -> Self {
        let words = users_words(request);
        let mut opposed = Vec::new();
        for (flag, opposites) in OPPOSITES {
            let is_against_it =
                |word: &String| opposites.iter().any(|opposite| word.contains(opposite));
            if words.iter().any(is_against_it) {
                opposed.push(flag.to_owned());
            }
        }
        let switches: Vec<String> = words
            .iter()
            .filter_map(|word| switch_turned_on(word))
            .collect();
        let mut wants_warnings_as_errors = switches.iter().any(|switch| speaks_of_errors(switch));
        if !wants_warnings_as_errors && !switches.is_empty() {
            wants_warnings_as_errors = build_files()
                .iter()
                .any(|text| governs_errors(&switches, text));
        }
        Self {
            wants_warnings_as_errors,
            opposed,
        }
    }

    pub fn is_undone_by(&self, fix: &Fix) -> bool {
        let Some(flags) = fix.as_flags() else {
            return false;
        };
        let silences = SILENCING.iter().any(|start| flags.starts_with(start));
        self.opposed.iter().any(|start| flags.starts_with(start))
            || (silences && self.wants_warnings_as_errors)
    }
}

/// In lower case. A variable gives `NAME=VALUE`, and the words of its value too.
fn users_words(request: &Request) -> Vec<String> {
    let mut texts: Vec<String> = request.arguments.clone();
    let variables = request
        .given
        .iter()
        .filter_map(Fix::as_variable)
        .map(|variable| (&variable.name, &variable.value));
    for (name, value) in variables
        .chain(request.secret_env.values())
        .chain(&request.side_flags)
    {
        texts.push(format!("{name}={value}"));
    }
    let hooks = request
        .hooks
        .values()
        .flat_map(|hook| [&hook.before, &hook.instead, &hook.after]);
    texts.extend(hooks.chain([&request.command]).flatten().cloned());

    let mut words = Vec::new();
    for text in texts.iter().map(|text| text.to_lowercase()) {
        for word in text
            .split([' ', '\t', '\n', '"', '\''])
            .filter(|word| !word.is_empty())
        {
            words.push(word.to_owned());
            let value = word.split_once('=').map(|(_, value)| value);
            words.extend(
                value
                    .filter(|value| value.starts_with('-'))
                    .map(String::from),
            );
        }
    }
    words
}

/// `ci` for `-DCI:BOOL=ON`, `--enable-ci` and `CI=1`. None for what turns something off.
fn switch_turned_on(word: &str) -> Option<String> {
    let (name, value) = word.split_once('=').unwrap_or((word, ""));
    let is_off = ["0", "off", "no", "false", "disabled"].contains(&value)
        || ["--disable-", "--without-", "--no-", "-wno-"]
            .iter()
            .any(|start| name.starts_with(start));
    if is_off {
        return None;
    }
    let bare = ["--enable-", "--with-", "-d"]
        .iter()
        .find_map(|start| name.strip_prefix(start))
        .unwrap_or(name);
    let bare = bare
        .split(':')
        .next()?
        .trim_start_matches('-')
        .replace('_', "-");
    (!bare.is_empty()).then_some(bare)
}

fn speaks_of_errors(text: &str) -> bool {
    WARNINGS_AS_ERRORS
        .iter()
        .any(|spelling| text.contains(spelling))
}

/// Whether `build_file` makes warnings errors under a condition, or in a rule, that names one of `switches`.
fn governs_errors(switches: &[String], build_file: &str) -> bool {
    let text = build_file.to_lowercase().replace('_', "-");
    let lines: Vec<&str> = text.lines().collect();
    let names_a_switch = |line: &&str| {
        let words: Vec<&str> = line
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
            .collect();
        let is_a_condition = words.iter().any(|word| CONDITIONS.contains(word));
        switches.iter().any(|switch| {
            let is_its_rule = line.starts_with(&format!("{switch}:"));
            let is_named = |word: &&str| {
                word.trim_start_matches("enable-")
                    .trim_start_matches("with-")
                    == switch
            };
            is_its_rule || (is_a_condition && words.iter().any(is_named))
        })
    };
    let mut strict_lines = lines
        .iter()
        .enumerate()
        .filter(|(_, line)| speaks_of_errors(line));
    strict_lines.any(|(place, _)| {
        lines[place.saturating_sub(LINES_OF_A_CONDITION)..=place]
            .iter()
            .any(names_a_switch)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_counts_unless_it_is_turned_off() {
        let is_strict =
            |word: &str| switch_turned_on(word).is_some_and(|switch| speaks_of_errors(&switch));
        for word in [
            "-werror=format",
            "-dcmake_compile_warning_as_error=on",
            "--enable-werror",
            "--werror",
            "werror=1",
        ] {
            assert!(is_strict(word), "{word}");
        }
        for word in [
            "-wno-error",
            "-dwerror:bool=off",
            "--disable-werror",
            "-dwerror=false",
            "-wall",
            "=",
        ] {
            assert!(!is_strict(word), "{word}");
        }
    }

    #[test]
    fn a_projects_switch_is_strict_where_it_governs_werror() {
        let governs =
            |word: &str, text: &str| governs_errors(&[switch_turned_on(word).unwrap()], text);
        assert!(governs(
            "-dmy_ci=on",
            "if(MY_CI)\r\n  add_compile_options(-Wall -Werror)\r\nendif()"
        ));
        assert!(governs(
            "--enable-picky",
            "AS_IF([test \"$enable_picky\" = yes], [CFLAGS=-Werror])"
        ));
        assert!(governs("dev=1", "ifdef DEV\nCFLAGS += -Werror\nendif"));
        assert!(governs("picky", "picky: CFLAGS += -Werror"));
        assert!(!governs("cflags=-o2", "CFLAGS += -Werror"));
        assert!(!governs(
            "-dpng=on",
            "option(PNG \"\" OFF)\nadd_compile_options(-Werror)\nif(PNG)"
        ));
    }
}

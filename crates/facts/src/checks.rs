//! The checks of a configure step, as Autoconf, CMake, Meson and the scripts that imitate them print those.

use std::collections::HashSet;
use std::sync::LazyLock;

use buildmend_provision::SystemFile;
use regex::Regex;

/// Its first group that matches is the name of a thing of this kind.
pub type Pattern<'p> = (&'p str, fn(String) -> SystemFile);

const FAILED: [Pattern<'_>; 6] = [
    (
        r"(?i)^checking (?:for )?([[:word:]./+-]+\.h(?:pp)?)(?: presence)? ?\.+ *no$",
        SystemFile::Header,
    ),
    (
        r"^(?:-- Looking for (?:C\+\+ )?(?:include )?|(?:Has|Check usable) header .)([[:word:]./+-]+\.h(?:pp)?).* (?:not found|NO)",
        SystemFile::Header,
    ),
    (
        r"(?i)^checking for [[:word:]]+ in -l([[:word:].+-]+?) ?\.+ *no$|^Library (\S+) found: NO",
        SystemFile::Library,
    ),
    (r"^-- Could NOT find ([[:word:]+-]+)", SystemFile::Cmake),
    (
        r"^Run-time dependency (\S+) found: NO|(?:No package|Package) '([^']+)'(?: found$|,.* not found$| not found)",
        SystemFile::PkgConfig,
    ),
    (
        r"(?i)^checking for ([[:word:]+-]+(?:\.[0-9]+)?)(?: [<>=]+ [0-9.]+)? ?\.+ *(?:no|not found)$|^Program (\S+) found: NO",
        SystemFile::Package,
    ),
];

/// What the commands behind a check say, in `config.log` and its kin.
const IN_A_SIDE_LOG: [Pattern<'_>; 4] = [
    (
        r"fatal error: '?([\w./+-]+?)'?:? (?:No such file|file not found)",
        SystemFile::Header,
    ),
    (r"cannot find -l([\w.+-]*\w)", SystemFile::Library),
    (
        r"^Package (\S+) was not found in the pkg-config",
        SystemFile::PkgConfig,
    ),
    (
        r": ([\w.+-]+): (?:command )?not found$",
        SystemFile::Program,
    ),
];
/// How many lines the last check takes in a side log, at most.
const LINES_OF_A_CHECK: usize = 25;

type Kind = fn(String) -> SystemFile;

pub struct Patterns(Vec<(Regex, Kind)>);

impl Patterns {
    pub fn of(patterns: &[Pattern<'_>]) -> Self {
        let compiled =
            |(pattern, kind): &Pattern<'_>| (Regex::new(pattern).expect("a valid pattern"), *kind);
        Self(patterns.iter().map(compiled).collect())
    }

    pub fn read(&self, line: &str) -> Option<SystemFile> {
        self.0.iter().find_map(|(pattern, kind)| {
            let found = pattern.captures(line.trim_end())?;
            let name = found.iter().skip(1).flatten().next()?;
            Some(kind(name.as_str().into()))
        })
    }
}

/// What the check on this line lacked.
pub fn failed(line: &str) -> Option<SystemFile> {
    static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns::of(&FAILED));
    if line.trim_end().ends_with("no") || line.contains("NO") || line.contains("found") {
        return PATTERNS.read(line);
    }
    None
}

pub fn has_passed(line: &str) -> bool {
    line.trim_end().ends_with("... yes")
        || line.contains("found: YES")
        || line.starts_with("-- Found ")
}

/// What the checks in `log` lacked, the last first.
pub fn all_failed(log: &str) -> Vec<SystemFile> {
    distinct(log.lines().rev().filter_map(failed))
}

/// What the checks lacked that failed just before the line `number`, the last first. What failed before the last
/// success was done without.
pub fn failed_before(log: &str, number: u64) -> Vec<SystemFile> {
    const REACH: usize = 16;
    let number = usize::try_from(number).unwrap_or(usize::MAX);
    let lines: Vec<&str> = log.split('\n').take(number).collect();
    let latest = lines.into_iter().rev().take(REACH);
    distinct(
        latest
            .take_while(|line| !has_passed(line))
            .filter_map(failed),
    )
}

/// What the last check in a side log lacked.
pub fn last_failed_in_a_side_log(side_log: &str) -> Vec<SystemFile> {
    static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns::of(&IN_A_SIDE_LOG));
    // Autoconf lists the check's source, with `|` before each line, and ends its log with all its variables.
    let (checks, _) = side_log
        .split_once("\n## Cache variables")
        .unwrap_or((side_log, ""));
    let lines = checks.lines().rev().filter(|line| !line.starts_with('|'));
    distinct(
        lines
            .take(LINES_OF_A_CHECK)
            .filter_map(|line| PATTERNS.read(line)),
    )
}

fn distinct(files: impl Iterator<Item = SystemFile>) -> Vec<SystemFile> {
    let mut seen = HashSet::new();
    files.filter(|file| seen.insert(file.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(files: &[SystemFile]) -> Vec<&str> {
        files.iter().map(SystemFile::name).collect()
    }

    #[test]
    fn each_tools_failed_checks_are_read() {
        let log = "checking for zlib.h... no\nchecking for png.h... yes\nchecking for pcap_open in -lpcap... no\n\
            -- Could NOT find OpenSSL\nRun-time dependency basu found: NO (tried pkgconfig)\nNo backend.\n\
            checking for bison... no";
        assert_eq!(
            names(&all_failed(log)),
            ["bison", "basu", "OpenSSL", "pcap", "zlib.h"]
        );
        assert_eq!(names(&failed_before(log, 6)), ["basu", "OpenSSL", "pcap"]);
    }

    #[test]
    fn a_side_log_tells_what_the_last_check_lacked() {
        let side_log = format!(
            "conftest.c:1:10: fatal error: early.h: No such file\n{}/usr/bin/ld: cannot find -lfrob: No such file\n{}\n## Cache variables\n{}",
            "configure:1: fine\n".repeat(30),
            "| int main;\n".repeat(40),
            "a=b\n".repeat(40)
        );
        assert_eq!(names(&last_failed_in_a_side_log(&side_log)), ["frob"]);
    }
}

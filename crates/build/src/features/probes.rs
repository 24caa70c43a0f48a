//! The probes that failed, as Autoconf, CMake, Meson and the scripts that imitate them print those.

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

type Kind = fn(String) -> SystemFile;

pub struct Patterns(Vec<(Regex, Kind)>);

impl Patterns {
    pub fn of(patterns: &[Pattern<'_>]) -> Self {
        Self(
            patterns
                .iter()
                .filter_map(|(pattern, kind)| Some((Regex::new(pattern).ok()?, *kind)))
                .collect(),
        )
    }

    pub fn read(&self, line: &str) -> Option<SystemFile> {
        self.0.iter().find_map(|(pattern, kind)| {
            Some(kind(
                pattern
                    .captures(line.trim_end())?
                    .iter()
                    .skip(1)
                    .flatten()
                    .next()?
                    .as_str()
                    .into(),
            ))
        })
    }
}

/// What the probe on this line lacked.
pub fn failed(line: &str) -> Option<SystemFile> {
    static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns::of(&FAILED));
    let may_be_one =
        line.trim_end().ends_with("no") || ["NO", "found"].iter().any(|sign| line.contains(sign));
    may_be_one.then(|| PATTERNS.read(line))?
}

//! The probes of a configure step that failed, from its output and from the log that it keeps beside that.

use buildmend_build::features::probes::{self, Pattern, Patterns};
use buildmend_explain::PackageManager;
use buildmend_model::{Category, Cause, Stage};
use buildmend_provision::{SystemFile, in_the_table};

use crate::need::{Evidence, Need, Thing, well_known};
use crate::observation::Observation;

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
const REACH: usize = 16;
const MOST_OF_A_SIDE_LOG: usize = 2;
/// A build goes on without these, and only leaves its documents or its checks out.
const OPTIONAL: [&str; 9] = [
    "doxygen", "git", "gawk", "clang", "ccache", "dot", "latex", "file", "gfortran",
];

fn matches(lines: &[&str], read: impl Fn(&str) -> Option<SystemFile>) -> Vec<SystemFile> {
    let mut all = Vec::new();
    for file in lines.iter().rev().filter_map(|line| read(line)) {
        all.extend((!all.contains(&file)).then_some(file));
    }
    all
}

/// The last first.
pub(crate) fn failed_in(log: &str) -> Vec<SystemFile> {
    matches(&log.lines().collect::<Vec<_>>(), probes::failed)
}

/// What the last probe lacked, where a script says only that it failed.
pub(super) fn of_the_side_log(cause: &Cause, observation: &Observation) -> Vec<Need> {
    if !matches!(cause.category, Category::Other | Category::MissingPackage)
        || observation.causes.first() != Some(cause)
    {
        return Vec::new();
    }
    // Autoconf lists the probe's source, with `|` before each line, and ends its log with all its variables.
    let before_the_end = observation
        .side_log
        .split("\n## Cache variables")
        .next()
        .unwrap_or_default();
    let last: Vec<&str> = before_the_end
        .lines()
        .rev()
        .filter(|line| !line.starts_with('|'))
        .take(25)
        .collect();
    let patterns = Patterns::of(&IN_A_SIDE_LOG);
    let files = matches(&last.into_iter().rev().collect::<Vec<_>>(), |line| {
        patterns.read(line)
    });
    files
        .into_iter()
        .take(MOST_OF_A_SIDE_LOG)
        .map(|file| Need::for_file(file, Evidence::Guessed, cause))
        .collect()
}

/// A script tries several things in turn, and its message names at most the last, which may be for another platform.
pub(super) fn just_before(cause: &Cause, observation: &Observation) -> Vec<Need> {
    if !observation.failed_in(Stage::Configure)
        || !observation.may_lack_what_it_does_not_name(cause)
    {
        return Vec::new();
    }
    let line = usize::try_from(cause.line).unwrap_or_default();
    let lines: Vec<&str> = observation
        .log
        .split('\n')
        .take(line)
        .skip(line.saturating_sub(REACH))
        .collect();
    // What failed before the last success was done without.
    let start = lines.iter().rposition(|line| {
        line.ends_with("... yes") || line.contains("found: YES") || line.starts_with("-- Found ")
    });
    let files = matches(&lines[start.unwrap_or_default()..], probes::failed)
        .into_iter()
        .filter(|file| !matches!(file, SystemFile::Package(_)));
    files
        .map(|file| Need::for_file(file, Evidence::Traced, cause))
        .collect()
}

/// A script may go on without something, and the build fail for it much later. All the well-known ones are then tried.
pub(super) fn all_that_failed(cause: &Cause, observation: &Observation) -> Vec<Need> {
    if !observation.may_lack_what_it_does_not_name(cause) {
        return Vec::new();
    }
    let known = |file: SystemFile| match file {
        // Autoconf looks for X by the header of its toolkit.
        SystemFile::Package(name) if name == "X" => {
            Some(SystemFile::Header("X11/Intrinsic.h".into()))
        }
        SystemFile::Package(name) => well_known(&name.to_lowercase()),
        SystemFile::PkgConfig(_) | SystemFile::Cmake(_) => Some(file),
        _ => in_the_table(&file, PackageManager::Apt).map(|_| file),
    };
    let files = failed_in(&observation.log).into_iter().filter(|file| {
        !OPTIONAL
            .iter()
            .any(|start| file.name().to_lowercase().starts_with(start))
    });
    let files: Vec<SystemFile> = files.filter_map(known).collect();
    Vec::from_iter(
        (!files.is_empty()).then(|| Need::new(Thing::SomeOf(files), Evidence::Declared, cause)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failing() -> Observation {
        Observation::failing_with(Cause::new(
            Category::Other,
            None,
            1,
            "configure: error: no way",
        ))
    }

    #[test]
    fn the_side_log_tells_what_the_last_probe_lacked() {
        let side_log = format!(
            "conftest.c:1:10: fatal error: early.h: No such file\n{}/usr/bin/ld: cannot find -lfrob: No such file\n{}\n## Cache variables\n{}",
            "configure:1: fine\n".repeat(30),
            "| int main;\n".repeat(40),
            "a=b\n".repeat(40)
        );
        let observation = Observation {
            side_log,
            ..failing()
        };
        let needs = of_the_side_log(&observation.causes[0], &observation);
        assert_eq!(
            Vec::from_iter(needs.iter().map(ToString::to_string)),
            ["the library frob"]
        );
    }

    #[test]
    fn the_probes_of_each_tool_count_if_they_are_for_something_well_known() {
        let log = "checking for zlib.h... no\nchecking for windows.h... no\nchecking for gawk... no\nchecking for bison... no\n\
            checking for pcap_open in -lpcap... no\n-- Could NOT find Doxygen\n-- Could NOT find OpenSSL\n\
            Run-time dependency basu found: NO (tried pkgconfig)\nchecking for png.h... yes";
        let observation = Observation {
            log: log.into(),
            ..failing()
        };
        let needs = all_that_failed(&observation.causes[0], &observation);
        assert_eq!(
            needs[0].to_string(),
            "some of basu, OpenSSL, pcap, bison, zlib.h"
        );
    }
}

//! When each tool that refuses old code came out.

use std::sync::LazyLock;

use buildmend_model::names::version_numbers;
use jiff::civil::{Date, date};
use regex::Regex;

/// A version, with its year and month.
type Release = (&'static str, i16, i8);

/// The month of each release that can change what is accepted, the oldest first. A later version than any here counts as
/// the last one here, which only makes more files count as new.
const RELEASES: [(&str, &[Release]); 7] = [
    (
        "gcc",
        &[
            ("4.8", 2013, 3),
            ("5", 2015, 4),
            ("6", 2016, 4),
            ("7", 2017, 5),
            ("8", 2018, 5),
            ("9", 2019, 5),
            ("10", 2020, 5),
            ("11", 2021, 4),
            ("12", 2022, 5),
            ("13", 2023, 4),
            ("14", 2024, 5),
            ("15", 2025, 4),
            ("16", 2026, 4),
        ],
    ),
    (
        "clang",
        &[
            ("6", 2018, 3),
            ("8", 2019, 3),
            ("10", 2020, 3),
            ("11", 2020, 10),
            ("12", 2021, 4),
            ("13", 2021, 10),
            ("14", 2022, 3),
            ("15", 2022, 9),
            ("16", 2023, 3),
            ("17", 2023, 9),
            ("18", 2024, 3),
            ("19", 2024, 9),
            ("20", 2025, 3),
            ("21", 2025, 8),
            ("22", 2026, 2),
        ],
    ),
    (
        "automake",
        &[
            ("1.15", 2015, 1),
            ("1.16", 2018, 2),
            ("1.17", 2024, 7),
            ("1.18", 2025, 5),
        ],
    ),
    (
        "cmake",
        &[
            ("3.21", 2021, 7),
            ("3.25", 2022, 11),
            ("3.28", 2023, 12),
            ("3.31", 2024, 11),
            ("4.0", 2025, 3),
        ],
    ),
    (
        "meson",
        &[
            ("0.56", 2020, 10),
            ("0.60", 2021, 10),
            ("1.0", 2022, 12),
            ("1.4", 2024, 3),
            ("1.7", 2025, 1),
        ],
    ),
    (
        "perl",
        &[
            ("5.26", 2017, 5),
            ("5.32", 2020, 6),
            ("5.36", 2022, 5),
            ("5.38", 2023, 7),
            ("5.40", 2024, 6),
        ],
    ),
    (
        "python",
        &[
            ("3.8", 2019, 10),
            ("3.9", 2020, 10),
            ("3.11", 2022, 10),
            ("3.12", 2023, 10),
            ("3.13", 2024, 10),
        ],
    ),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ToolRelease {
    pub(crate) name: String,
    /// The first day of its month.
    pub(crate) date: Date,
}

impl ToolRelease {
    /// From what the tool prints for `--version`. `program` is the name that it was run by.
    pub(crate) fn read(program: &str, output: &str) -> Option<Self> {
        static VERSION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\d+\.\d+").expect("a valid pattern"));
        let first_line = output.lines().find(|line| !line.trim().is_empty())?;
        // Any other is a compiler, under one of its many names.
        let compiler = if first_line.contains("clang") {
            "clang"
        } else {
            "gcc"
        };
        let is_listed = |name: &str| RELEASES.iter().any(|(tool, _)| *tool == name);
        let name = program.trim_end_matches('3');
        let tool = if is_listed(name) && name != "gcc" {
            name
        } else {
            compiler
        };

        let version = VERSION.find(first_line)?.as_str();
        let (_, releases) = RELEASES.iter().find(|(name, _)| *name == tool)?;
        let (release, year, month) = releases
            .iter()
            .rfind(|(release, ..)| version_numbers(release) <= version_numbers(version))?;
        Some(Self {
            name: format!("{tool} {release}"),
            date: date(*year, *month, 1),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn each_tool_is_dated_by_what_it_prints() {
        for (program, output, name, year) in [
            (
                "cc",
                "cc (Debian 12.2.0-14+deb12u1) 12.2.0\nCopyright",
                "gcc 12",
                2022,
            ),
            ("gcc-13", "gcc-13 (GCC) 13.2.1 20230801", "gcc 13", 2023),
            (
                "c++",
                "Ubuntu clang version 14.0.0-1ubuntu1.1",
                "clang 14",
                2022,
            ),
            (
                "gfortran",
                "GNU Fortran (conda-forge gcc 99.1.0-1) 99.1.0",
                "gcc 16",
                2026,
            ),
            ("cmake", "cmake version 4.1.2", "cmake 4.0", 2025),
            (
                "perl",
                "\nThis is perl 5, version 36, subversion 0 (v5.36.0)",
                "perl 5.36",
                2022,
            ),
            ("python3", "Python 3.10.4", "python 3.9", 2020),
        ] {
            let release = ToolRelease::read(program, output).unwrap();
            assert_eq!((release.name.as_str(), release.date.year()), (name, year));
        }
        assert_eq!(ToolRelease::read("cc", "tcc version 0.9.27"), None);
    }

    #[test]
    fn the_releases_are_in_order() {
        for (tool, releases) in RELEASES {
            assert!(
                releases.is_sorted_by_key(|(release, ..)| version_numbers(release)),
                "{tool}"
            );
            assert!(
                releases.is_sorted_by_key(|(_, year, month)| date(*year, *month, 1)),
                "{tool}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_later_version_never_has_an_earlier_date(major in 5..40_u32, more in 0..20_u32, rest in "[ .é)0-9-]{0,30}") {
            let date = |major: u32| ToolRelease::read("cc", &format!("cc {major}.1{rest}")).unwrap().date;
            prop_assert!(date(major) <= date(major + more));
        }
    }
}

//! What limits the choice of a release.

use std::fmt;

use buildmend_model::names;

use super::Release;

const ANY_MINOR: u64 = 99;
const EARLIEST: Release = Release(0, 0);
const LATEST: Release = Release(99, ANY_MINOR);

/// The driver that came with each release, from NVIDIA's release notes.
const DRIVERS: [(u64, Release); 18] = [
    (450, Release(11, 0)),
    (460, Release(11, 2)),
    (470, Release(11, 4)),
    (510, Release(11, 6)),
    (515, Release(11, 7)),
    (520, Release(11, 8)),
    (525, Release(12, 0)),
    (530, Release(12, 1)),
    (535, Release(12, 2)),
    (545, Release(12, 3)),
    (550, Release(12, 4)),
    (555, Release(12, 5)),
    (560, Release(12, 6)),
    (570, Release(12, 8)),
    (575, Release(12, 9)),
    (580, Release(13, 0)),
    (590, Release(13, 1)),
    (595, Release(13, 2)),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Bound {
    oldest: Release,
    newest: Release,
    /// What sets it, such as "compute capability 7.0".
    pub(crate) source: String,
    /// Whether a release outside it is of no use. Otherwise it is only a second choice.
    pub(crate) is_firm: bool,
}

impl Bound {
    fn firm(oldest: Release, newest: Release, source: String) -> Self {
        Self {
            oldest,
            newest,
            source,
            is_firm: true,
        }
    }

    pub(crate) fn soft(self) -> Self {
        Self {
            is_firm: false,
            ..self
        }
    }

    pub(crate) fn of_a_pin(version: &str) -> Option<Self> {
        let oldest = Release::parse(version)?;
        let newest = if version.contains('.') {
            oldest
        } else {
            Release(oldest.0, ANY_MINOR)
        };
        Some(Self::firm(
            oldest,
            newest,
            format!("the pin cuda={version}"),
        ))
    }

    /// What was built with `release` works with any of its major version, and best with the very same.
    pub(crate) fn like(release: Release, source: &str) -> [Self; 2] {
        let major = Self::firm(
            Release(release.0, 0),
            Release(release.0, ANY_MINOR),
            source.into(),
        );
        [major, Self::firm(release, release, source.into()).soft()]
    }

    /// A driver runs the machine code of later releases in its major version, but cannot compile their PTX.
    /// `stated` is its library's own word, which goes before the table.
    pub(crate) fn of_a_driver(version: &str, stated: Option<Release>) -> Option<[Self; 2]> {
        let number = *names::version_numbers(version).first()?;
        let listed = DRIVERS
            .iter()
            .rfind(|(first, _)| *first <= number)
            .map(|(_, release)| *release);
        let own = stated.or(listed).unwrap_or(Release(10, 2));
        let source = format!("this machine's driver {version}");
        Some([
            Self::firm(EARLIEST, Release(own.0, ANY_MINOR), source.clone()),
            Self::firm(EARLIEST, own, source).soft(),
        ])
    }

    /// `arch` is such as `70` or `90a`.
    pub(crate) fn of_an_arch(arch: &str) -> Option<Self> {
        let number: u64 = arch.trim_end_matches(['a', 'f']).parse().ok()?;
        let oldest = match number {
            88 | 110 => Release(13, 0),
            _ if arch.ends_with('f') => Release(12, 9),
            103 | 121 => Release(12, 9),
            100.. => Release(12, 8),
            90 if arch.ends_with('a') => Release(12, 0),
            89.. => Release(11, 8),
            87 => Release(11, 4),
            86 => Release(11, 1),
            80.. => Release(11, 0),
            _ => EARLIEST,
        };
        let newest = match number {
            ..35 => Release(10, ANY_MINOR),
            35..50 => Release(11, ANY_MINOR),
            50..75 | 101 => Release(12, ANY_MINOR),
            _ => LATEST,
        };
        Some(Self::firm(
            oldest,
            newest,
            format!("compute capability {}.{}", number / 10, number % 10),
        ))
    }

    pub(crate) fn of_gcc(version: &str) -> Option<Self> {
        let first = Release::first_for_gcc(*names::version_numbers(version).first()?)?;
        Some(Self::firm(first, LATEST, format!("gcc {version}")).soft())
    }

    pub(crate) fn allows(&self, release: Release) -> bool {
        (self.oldest..=self.newest).contains(&release)
    }

    pub(crate) fn excludes(&self, other: &Self) -> bool {
        self.newest < other.oldest || other.newest < self.oldest
    }

    /// As conda writes them.
    pub(crate) fn versions(&self) -> String {
        let Release(major, minor) = self.newest;
        let end = if minor == ANY_MINOR {
            Release(major.saturating_add(1), 0)
        } else {
            Release(major, minor.saturating_add(1))
        };
        let limits = [
            (self.oldest != EARLIEST, format!(">={}", self.oldest)),
            (self.newest != LATEST, format!("<{end}")),
        ];
        Vec::from_iter(
            limits
                .into_iter()
                .filter(|(is_set, _)| *is_set)
                .map(|(_, text)| text),
        )
        .join(",")
    }
}

/// The oldest GPU that `release` compiles for.
pub fn oldest_arch(release: Release) -> u32 {
    let is_known = |arch: &u32| {
        Bound::of_an_arch(&arch.to_string()).is_some_and(|bound| bound.allows(release))
    };
    [30, 35, 50].into_iter().find(is_known).unwrap_or(75)
}

/// The releases that compile for `arch`, as conda writes them.
pub fn versions_for_arch(arch: &str) -> Option<String> {
    Bound::of_an_arch(arch)
        .map(|bound| bound.versions())
        .filter(|versions| !versions.is_empty())
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Release(major, minor) = self.newest;
        let newest = if minor == ANY_MINOR {
            format!("{major}.x")
        } else {
            self.newest.to_string()
        };
        match self.oldest {
            oldest if oldest == self.newest => write!(f, "{}", self.source),
            oldest if self.newest == LATEST => write!(f, "{} (from {oldest} on)", self.source),
            EARLIEST => write!(f, "{} (up to {newest})", self.source),
            oldest => write!(f, "{} ({oldest} to {newest})", self.source),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_architecture_has_its_first_and_its_last_release() {
        for (arch, versions) in [
            ("35", "<12.0"),
            ("70", "<13.0"),
            ("90a", ">=12.0"),
            ("101", ">=12.8,<13.0"),
        ] {
            assert_eq!(versions_for_arch(arch).unwrap(), versions);
        }
        assert_eq!(versions_for_arch("75"), None);
    }

    #[test]
    fn a_driver_needs_its_major_release_and_prefers_its_own() {
        let [major, own] = Bound::of_a_driver("550.54.15", None).unwrap();
        assert_eq!((major.versions(), major.is_firm), ("<13.0".into(), true));
        assert_eq!((own.versions(), own.is_firm), ("<12.5".into(), false));
        assert!(
            major.excludes(&Bound::of_a_pin("13").unwrap())
                && !major.excludes(&Bound::of_a_pin("12.9").unwrap())
        );
        assert_eq!(Bound::of_a_driver("[N/A]", None), None);
    }
}

//! What a log says of each feature, in its probes and in its summary.

use std::sync::LazyLock;

use buildmend_facts::Feature;
use buildmend_facts::checks::{self, Pattern, Patterns};
use buildmend_model::names;
use buildmend_provision::SystemFile;

const LONGEST_LINE: usize = 240;
const MOST_FEATURES: usize = 500;

/// In these, NAME is the group, and SETTING a summary's row up to its value.
const NAME: &str = r"([[:alpha:]][[:word:]+.-]*[[:alnum:]+])";
const SETTING: &str = r"^[^[:alnum:]]*(?:(?:build |built |compile )?with |use |using |enable |support for )?NAME(?: \([^)]*\))?(?: support| backend| enabled| library)? *(?:[:=?]|\.\.)[ .:]*";
/// It is off because something is missing.
const LACKING: [&str; 3] = [
    r"^[^[:alnum:]]*NAME(?: \([^)]*\))? support (?:is )?not (?:available|found)",
    r"NAME(?: library| headers?| development [a-z]+| toolkit| compiler)? (?:was |is )?not (?:found|available|detected)[.,;:! -].*(?:disabl|skip|without|will not|won't)",
    r"(?:could not|couldn't|cannot|can't|unable to|did not) find (?:the )?NAME.*(?:disabl|skip|(?:[,;:!-]|\. |\bso |ing ).*without|will not|won't)",
];
/// It is off, perhaps by choice.
const OFF: [&str; 3] = [
    r"SETTING(?:no|off|disabled|false|not found)(?:$|[ ,.])",
    r"(?:(?:building|compiling|continuing|configuring) without|disabling) NAME",
    r"NAME support (?:is |will be |has been )?disabled",
];
const ON: [&str; 4] = [
    r"^checking (?:for )?(?:[[:word:]]+ in -l)?NAME(?:/\S+)?(?: [<>=]+ \S+)? ?\.+ *yes",
    r"^-- +Found NAME[:, ]|^(?:Run-time dependency|Dependency|Library) NAME found: YES",
    r"^[^[:alnum:]]*NAME(?: \([^)]*\))? support (?:is )?(?:available|enabled)",
    r"SETTING(?:yes|on|enabled|true)(?:$|[ ,.])",
];

fn compiled(patterns: &[&str]) -> Patterns {
    let whole = |pattern: &&str| {
        format!(
            "(?i){}",
            pattern.replace("SETTING", SETTING).replace("NAME", NAME)
        )
    };
    let texts: Vec<String> = patterns.iter().map(whole).collect();
    Patterns::of(&Vec::from_iter(texts.iter().map(|text| {
        (text.as_str(), SystemFile::Package as fn(_) -> _) as Pattern<'_>
    })))
}

#[derive(Debug)]
pub(super) struct Said {
    pub(super) line: u64,
    pub(super) text: String,
    /// Whether it says that something is missing, and not only that the feature is off.
    pub(super) is_a_lack: bool,
    is_a_probe: bool,
}

/// Each feature with what was last said against it, or None where it is on.
#[derive(Debug, Default)]
pub(super) struct Statements(Vec<(Feature, Option<Said>)>);

impl Statements {
    pub(super) fn read<'l>(lines: impl Iterator<Item = (u64, &'l str)>) -> Self {
        static OF_LACKS: LazyLock<Patterns> = LazyLock::new(|| compiled(&LACKING));
        static OF_OFF: LazyLock<Patterns> = LazyLock::new(|| compiled(&OFF));
        static OF_ON: LazyLock<Patterns> = LazyLock::new(|| compiled(&ON));
        let mut all = Self::default();
        for (line, text) in lines.filter(|(_, text)| text.len() <= LONGEST_LINE) {
            let (text, lower) = (text.trim(), text.to_lowercase());
            let has_any = |signs: &[&str]| {
                lower
                    .split(|c: char| !c.is_ascii_alphabetic())
                    .any(|word| signs.contains(&word))
            };
            let said = |is_a_lack, is_a_probe| {
                Some(Said {
                    line,
                    text: text.into(),
                    is_a_lack,
                    is_a_probe,
                })
            };
            let read = |signs: &[&str], patterns: &LazyLock<Patterns>| {
                has_any(signs).then(|| patterns.read(text))?
            };
            if let Some(file) = checks::failed(text) {
                // Autoconf's `checking for NAME` is mostly of a function or a program.
                let is_plain = matches!(file, SystemFile::Cmake(_) | SystemFile::PkgConfig(_));
                all.note(&file, said(is_plain, true));
            } else if let Some(file) = read(&["not", "cannot", "t", "unable"], &OF_LACKS) {
                all.note(&file, said(true, false));
            } else if let Some(file) = read(
                &[
                    "no",
                    "not",
                    "off",
                    "disabled",
                    "disabling",
                    "false",
                    "without",
                ],
                &OF_OFF,
            ) {
                all.note(&file, said(false, false));
            } else if let Some(file) = read(
                &["yes", "found", "available", "enabled", "on", "true"],
                &OF_ON,
            ) {
                let header = file
                    .name()
                    .strip_suffix(".h")
                    .map(|_| SystemFile::Header(file.name().into()));
                all.note(&header.unwrap_or(file), None);
            }
        }
        all
    }

    /// A summary overrules what came before. A failed probe does not: it may be for a part, or for another way.
    fn note(&mut self, file: &SystemFile, said: Option<Said>) {
        let feature = Feature::of(file);
        match self.0.iter().position(|(known, _)| *known == feature) {
            Some(_) if said.as_ref().is_some_and(|said| said.is_a_probe) => {}
            Some(place) => {
                let was_a_lack = self.0[place]
                    .1
                    .as_ref()
                    .is_some_and(|earlier| earlier.is_a_lack);
                self.0[place].1 = said.map(|said| Said {
                    is_a_lack: said.is_a_lack || was_a_lack,
                    ..said
                });
            }
            None if self.0.len() < MOST_FEATURES && names::is_package(&feature.name) => {
                self.0.push((feature, said))
            }
            None => {}
        }
    }

    fn about(&self, feature: &Feature) -> Option<&Option<Said>> {
        self.0
            .iter()
            .find(|(known, _)| known == feature)
            .map(|(_, said)| said)
    }

    pub(super) fn mentions(&self, feature: &Feature) -> bool {
        self.about(feature).is_some()
    }

    pub(super) fn against(&self, feature: &Feature) -> Option<&Said> {
        self.about(feature)?.as_ref()
    }

    pub(super) fn summary_against(&self, feature: &Feature) -> Option<&Said> {
        self.against(feature).filter(|said| !said.is_a_probe)
    }

    /// Those that are off, and that a package could supply on this platform.
    pub(super) fn lacks(&self) -> impl Iterator<Item = (&Feature, &Said)> {
        let off = self
            .0
            .iter()
            .filter_map(|(feature, said)| Some((feature, said.as_ref()?)));
        off.filter(|(feature, said)| {
            (said.is_a_lack || feature.is_well_known())
                && !feature.is_of_another_platform()
                && !feature.is_of_no_account()
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn off(log: &str) -> Vec<String> {
        Statements::read((1..).zip(log.lines()))
            .lacks()
            .map(|(feature, said)| format!("{}@{}", feature.name, said.line))
            .collect()
    }

    #[test]
    fn probes_and_summaries_say_what_is_off() {
        let log = "*** WEBP support not available\n--- JPEG support available\n-- Could NOT find Frob (missing: A)\n\
            checking for pcap_open in -lpcap... no\nnvcc not found, skipping GPU builds\n  PNG support ....... no\n\
            Run-time dependency gtk+-3.0 found: NO (tried pkgconfig)\nCannot find libtiff, going on without it";
        assert_eq!(
            off(log),
            [
                "webp@1", "frob@3", "pcap@4", "cuda@5", "png@6", "gtk@7", "tiff@8"
            ]
        );
    }

    #[test]
    fn other_platforms_functions_choices_and_what_was_found_after_all_are_not_listed() {
        let log = "checking for windows.h... no\nchecking for socket in -lsocket... no\nchecking for strlcpy... no\n\
            -- Could NOT find Doxygen\nRun-time dependency appleframeworks found: NO\n  Debug: no\nchecking for gawk... no\n\
            checking for ncurses/ncurses.h... no\nchecking for ncurses.h... yes\nchecking for zlib.h... yes\n\
            checking for gzopen64 in -lz... no\n-- Could NOT find PNG\n-- Found PNG: /usr/lib/libpng.so\n\
            Can't find dist packages without a MANIFEST file";
        assert_eq!(off(log), [""; 0]);
    }

    #[test]
    fn a_summary_overrules_a_probe_that_passed() {
        assert_eq!(
            off("checking for png.h... yes\nPNG: no (too old)"),
            ["png@2"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_is_listed_can_be_given_to_with(name in "(lib|é|-|\\$|\\.|a|2|/){1,5}", form in 0..3_usize) {
            let forms = [format!("Run-time dependency {name} found: NO"), format!("{name} support not available"), format!("No package '{name}' found")];
            for listed in off(&forms[form]) {
                prop_assert!(names::is_package(listed.split('@').next().unwrap()), "{}", listed);
            }
        }
    }
}

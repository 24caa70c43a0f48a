//! What a build may be missing when it fails in words of its own.

use std::collections::HashSet;

use buildmend_model::{Category, Cause, names};
use buildmend_provision::SystemFile;
use regex::Regex;

use crate::need::{Evidence, Need, well_known};
use crate::observation::Observation;
use crate::variables;

const MOST_GUESSES: usize = 3;

/// Ways to say that something was looked for in vain. The group is its name.
const NOT_FOUND: [&str; 3] = [
    r#"(?i)(?:not|n't|unable to|failed to|cannot) (?:find|locate|detect|invoke|run|execute) (?:(?:the|an?|any|usable|suitable|supported|working|system|local|installed|required|development|(?:files|headers|librar(?:y|ies)|version) (?:for|of)) )*[`'"]?([\w+.-]*[\w+])"#,
    r#"(?i)([\w+.-]*[\w+])[`'"]? (?:development |dev |C )?(?:librar(?:y|ies) |headers? |package |files |binary |executable |program |command |tool )*(?:is |are |was |were |could )?(?:not (?:be )?(?:found|installed|available)|required|needed|missing|must be installed)"#,
    r#"(?i)\b(?:install(?:ed)?|requires?|needs?|missing) (?:the |an? )?[`'"]?([\w+.-]*[\w+])"#,
];

/// In a message with one of these, any word that is quoted, or that the table of packages knows, may be what it wants.
const SPEAKS_OF_A_NEED: &str =
    r"(?i)requir|\bneed|install|missing|\bfound\b|\bfind\b|locate|\bmust\b|available";

const FAILED_PROBE: &str = r"^(?:-- Could NOT find ([\w+-]+)|checking for \w+ in -l([\w+-]+)\.\.\. no|(?:Run-time dependency|Program|Library) (\S+) found: NO)";
const PROBES_REACH: usize = 12;

/// Words that stand where a name might, and that Debian happens to have a file or a package for.
const NO_NAMES: &str = "file files library libraries header headers package module path directory command it is was \
    include lib config version python root tool program executable binary pip make go as node dot patch \
    some at in on to by for from with using via and or this that them which";

pub(super) fn needs(cause: &Cause, observation: &Observation) -> Vec<Need> {
    guesses(cause, &observation.log)
        .into_iter()
        .map(|file| Need::for_file(file, Evidence::Guessed, cause))
        .collect()
}

/// `log` is its round's.
fn guesses(cause: &Cause, log: &str) -> Vec<SystemFile> {
    if cause.category != Category::Other {
        return Vec::new();
    }
    let asked_of_pkg_config = cause
        .variables
        .iter()
        .filter_map(|name| Some(name.strip_suffix("_NO_PKG_CONFIG")?.replace('_', "-")));
    let of_crate = cause
        .owner
        .as_deref()
        .filter(|_| cause.in_build_script)
        .and_then(|owner| owner.split(' ').next()?.strip_suffix("-sys"));
    let signs = variables::library_named_by(cause)
        .into_iter()
        .chain(asked_of_pkg_config)
        .chain(not_found(&cause.text))
        .chain(of_crate.map(String::from))
        .chain(telling_words(cause))
        .chain(probed_in_vain(cause, log))
        // A message may take several lines.
        .chain(cause.context.iter().flat_map(|near| not_found(&near.text)));

    let mut seen = HashSet::new();
    let is_a_name = |name: &String| {
        names::is_package(name) && !NO_NAMES.split_whitespace().any(|word| word == name)
    };
    let likeliest = signs
        .map(|name| name.to_lowercase())
        .filter(|name| is_a_name(name) && seen.insert(name.clone()));
    let readings = |name: String| {
        let of_another_kind =
            well_known(&name).filter(|known| !matches!(known, SystemFile::Package(_)));
        std::iter::once(SystemFile::Package(name)).chain(of_another_kind)
    };
    likeliest.take(MOST_GUESSES).flat_map(readings).collect()
}

fn not_found(text: &str) -> Vec<String> {
    let names_by = |pattern: Regex| {
        pattern
            .captures_iter(text)
            .map(|found| found[1].to_owned())
            .collect::<Vec<_>>()
    };
    NOT_FOUND
        .iter()
        .filter_map(|pattern| Regex::new(pattern).ok())
        .flat_map(names_by)
        .collect()
}

fn telling_words(cause: &Cause) -> Vec<String> {
    let has_a_need = Regex::new(SPEAKS_OF_A_NEED).is_ok_and(|need| need.is_match(&cause.text));
    let telling = |written: &str| {
        let word = written.trim_matches(|c: char| !c.is_alphanumeric() && c != '+');
        (written.starts_with(['\'', '"', '`']) || well_known(word).is_some())
            .then(|| word.to_owned())
    };
    cause
        .text
        .split_whitespace()
        .filter(|_| has_a_need)
        .filter_map(telling)
        .collect()
}

/// What CMake, Meson or `configure` looked for just before it gave up in words of the project's own.
fn probed_in_vain(cause: &Cause, log: &str) -> Vec<String> {
    let (Category::Other, Ok(probe)) = (cause.category, Regex::new(FAILED_PROBE)) else {
        return Vec::new();
    };
    let line = usize::try_from(cause.line).unwrap_or_default();
    let just_before = log
        .split('\n')
        .take(line)
        .skip(line.saturating_sub(PROBES_REACH));
    just_before
        .filter_map(|text| {
            Some(
                probe
                    .captures(text)?
                    .iter()
                    .skip(1)
                    .flatten()
                    .next()?
                    .as_str()
                    .into(),
            )
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guessed(text: &str, variables: &[&str], owner: &str) -> Vec<String> {
        let mut cause = Cause::new(Category::Other, None, 1, text);
        (cause.owner, cause.in_build_script) = (Some(owner.into()), true);
        cause.variables = variables.iter().map(ToString::to_string).collect();
        let mut names: Vec<String> = guesses(&cause, "")
            .iter()
            .map(|guess| guess.name().into())
            .collect();
        names.dedup();
        names
    }

    #[test]
    fn a_message_that_names_nothing_is_read_by_the_probes_before_it() {
        let log = format!(
            "-- Could NOT find Doxygen\n{}-- Could NOT find OpenSSL, try again\nchecking for gcry_check in -lgcrypt... no\n\
             Run-time dependency frob-2 found: NO  (tried pkgconfig)\nNo backend.\n-- Could NOT find Later",
            "-- fine\n".repeat(20)
        );
        let mut guesses = guesses(&Cause::new(Category::Other, None, 25, "No backend."), &log);
        guesses.retain(|guess| matches!(guess, SystemFile::Package(_)));
        assert_eq!(
            guesses.iter().map(SystemFile::name).collect::<Vec<_>>(),
            ["openssl", "gcrypt", "frob-2"]
        );
    }

    #[test]
    fn a_script_gives_its_library_away() {
        assert_eq!(
            guessed(
                "Unable to locate HDF5 root directory",
                &["HDF5_NO_PKG_CONFIG"],
                "hdf5-fork-sys 1.0"
            ),
            ["hdf5", "hdf5-fork"]
        );
        assert_eq!(
            guessed("Please set GEOS_DIR", &["GEOS_DIR"], "maps 1.0"),
            ["geos"]
        );
        assert_eq!(
            guessed("The ODBC development headers are required", &[], "db 1.0"),
            ["odbc"]
        );
        assert_eq!(
            guessed("explicit panic", &["GTK_DOC_NO_PKG_CONFIG"], "x 1.0"),
            ["gtk-doc"]
        );
        assert_eq!(
            guessed(
                "Cannot find development files for any supported version of libnl.",
                &[],
                "a"
            ),
            ["libnl"]
        );
        assert_eq!(
            guessed("You need to install libfrob development headers", &[], "a"),
            ["libfrob"]
        );
        assert_eq!(
            guessed("error: Unable to invoke frob-config.", &[], "a"),
            ["frob-config"]
        );
        assert_eq!(
            guessed("No working setup. Have you installed Frob?", &[], "a"),
            ["frob"]
        );
        assert_eq!(
            guessed("The 'frobx' command appears not to be installed", &[], "a"),
            ["frobx"]
        );
        assert_eq!(
            guessed("The frobc binary is required to compile this", &[], "a"),
            ["frobc"]
        );
        assert_eq!(
            guessed(
                "Sorry, there must be a recent SWIG, and OpenSSL too.",
                &[],
                "a"
            ),
            ["swig", "openssl"]
        );
        for idle in [
            "could not find the file",
            "openssl has refused the key",
            "pip install --upgrade",
            "it needs at least 4",
        ] {
            assert_eq!(guessed(idle, &[], "app 1.0"), [""; 0], "{idle}");
        }
    }

    #[test]
    fn a_guess_is_also_the_kind_of_thing_that_the_table_knows_it_for() {
        let kinds = |text| {
            Vec::from_iter(
                guesses(&Cause::new(Category::Other, None, 1, text), "")
                    .iter()
                    .map(ToString::to_string),
            )
        };
        assert_eq!(
            kinds("pkg-config binary is required"),
            ["the package pkg-config", "the program pkg-config"]
        );
        assert_eq!(kinds("frob is required"), ["the package frob"]);
    }
}

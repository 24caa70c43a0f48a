//! What a build may be missing when it fails in words of its own.

use buildmend_model::{Category, Cause, Confidence, names};
use regex::Regex;

use super::variables;

const MOST_GUESSES: usize = 3;

/// Ways to say that something was looked for in vain. The group is its name.
const NOT_FOUND: [&str; 2] = [
    r#"(?i)(?:not|n't|unable to|failed to|cannot) (?:find|locate|detect) (?:(?:the|an?|any|usable|suitable|supported|working|system|installed|required|development|(?:files|headers|librar(?:y|ies)|version) (?:for|of)) )*[`'"]?([\w+.-]*[\w+])"#,
    r#"(?i)([\w+.-]*[\w+])[`'"]? (?:development |dev |C )?(?:librar(?:y|ies) |headers? |package |files )*(?:is |are |was |were |could )?(?:not (?:be )?(?:found|installed)|required)"#,
];

const FAILED_PROBE: &str = r"^(?:-- Could NOT find ([\w+-]+)|checking for \w+ in -l([\w+-]+)\.\.\. no)";
const PROBES_REACH: usize = 12;

/// Words that stand where a name might, and that Debian happens to have a file or a package for.
const NO_NAMES: &str = "file files library libraries header headers package module path directory command it is was \
    include lib config version python root tool program executable";

/// The cause itself where it says what is missing, and otherwise the likeliest things, each as a cause of its own.
/// `log` is its round's.
pub(super) fn readings_of(cause: &Cause, log: &str) -> Vec<Cause> {
    if cause.category != Category::Other {
        return vec![cause.clone()];
    }
    let asked_of_pkg_config =
        cause.variables.iter().filter_map(|name| Some(name.strip_suffix("_NO_PKG_CONFIG")?.replace('_', "-")));
    let not_found =
        NOT_FOUND.iter().filter_map(|pattern| Some(Regex::new(pattern).ok()?.captures(&cause.text)?[1].to_owned()));
    let of_crate = cause
        .owner
        .as_deref()
        .filter(|_| cause.in_build_script)
        .and_then(|owner| owner.split(' ').next()?.strip_suffix("-sys"));
    let signs = variables::library_named_by(cause)
        .into_iter()
        .chain(asked_of_pkg_config)
        .chain(not_found)
        .chain(of_crate.map(String::from))
        .chain(probed_in_vain(log, cause.line));

    let mut guesses: Vec<Cause> = Vec::new();
    for name in signs.map(|name| name.to_lowercase()) {
        let is_a_name = names::is_package(&name) && !NO_NAMES.split_whitespace().any(|word| word == name);
        if is_a_name
            && guesses.len() < MOST_GUESSES
            && guesses.iter().all(|known| known.subject.as_ref() != Some(&name))
        {
            let mut guess = cause.clone();
            (guess.category, guess.subject) = (Category::MissingPackage, Some(name));
            (guess.confidence, guess.rule) = (Confidence::Low, None);
            guesses.push(guess);
        }
    }
    guesses
}

/// What CMake or `configure` looked for just before it gave up at `line`. Alternatives are tried best first.
fn probed_in_vain(log: &str, line: u64) -> Vec<String> {
    let Ok(probe) = Regex::new(FAILED_PROBE) else { return Vec::new() };
    let line = usize::try_from(line).unwrap_or_default();
    let just_before = log.split('\n').take(line).skip(line.saturating_sub(PROBES_REACH));
    just_before
        .filter_map(|text| Some(probe.captures(text)?.iter().skip(1).flatten().next()?.as_str().into()))
        .collect()
}

pub(super) fn is_guess(cause: &Cause) -> bool {
    cause.confidence == Confidence::Low && cause.rule.is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guessed(text: &str, variables: &[&str], owner: &str) -> Vec<String> {
        let mut cause = Cause::new(Category::Other, None, 1, text);
        (cause.owner, cause.in_build_script) = (Some(owner.into()), true);
        cause.variables = variables.iter().map(ToString::to_string).collect();
        readings_of(&cause, "").into_iter().filter_map(|guess| guess.subject).collect()
    }

    #[test]
    fn a_message_that_names_nothing_is_read_by_the_probes_before_it() {
        let log = format!(
            "-- Could NOT find Doxygen\n{}-- Could NOT find OpenSSL, try again\nchecking for gcry_check in -lgcrypt... no\n\
             No backend.\n-- Could NOT find Later",
            "-- fine\n".repeat(20)
        );
        let guesses = readings_of(&Cause::new(Category::Other, None, 24, "No backend."), &log);
        assert_eq!(guesses.into_iter().filter_map(|guess| guess.subject).collect::<Vec<_>>(), ["openssl", "gcrypt"]);
    }

    #[test]
    fn a_script_gives_its_library_away() {
        assert_eq!(
            guessed("Unable to locate HDF5 root directory", &["HDF5_NO_PKG_CONFIG"], "hdf5-fork-sys 1.0"),
            ["hdf5", "hdf5-fork"]
        );
        assert_eq!(guessed("Please set GEOS_DIR", &["GEOS_DIR"], "maps 1.0"), ["geos"]);
        assert_eq!(guessed("The ODBC development headers are required", &[], "db 1.0"), ["odbc"]);
        assert_eq!(guessed("explicit panic", &["GTK_DOC_NO_PKG_CONFIG"], "x 1.0"), ["gtk-doc"]);
        assert_eq!(guessed("Cannot find development files for any supported version of libnl.", &[], "a"), ["libnl"]);
        assert!(guessed("could not find the file", &[], "app 1.0").is_empty());
    }
}

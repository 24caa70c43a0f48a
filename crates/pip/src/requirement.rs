//! One requirement, as pip's command line or a requirements file has it.

use buildmend_model::names::normalised_name;
use buildmend_model::{Source, is_archive_name};
use buildmend_source::absolute;
use camino::{Utf8Path, Utf8PathBuf};
use pep508_rs::VersionOrUrl;
use regex::Regex;
use url::Url;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Requirement {
    /// As uv is to read it, without the hashes.
    pub(crate) text: String,
    pub(crate) name: Option<String>,
    /// Each as `sha256:HEX`.
    pub(crate) hashes: Vec<String>,
    pub(crate) direct: Option<DirectSource>,
}

/// A source that is named by its place, and has to be built before anything is known of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct DirectSource {
    /// As `buildmend build` takes it.
    pub(crate) source: String,
    pub(crate) subdirectory: Option<Utf8PathBuf>,
    /// With its brackets.
    pub(crate) extras: String,
    pub(crate) marker: Option<String>,
    pub(crate) is_editable: bool,
}

const FORM: &str = r"^(?:([A-Za-z0-9][\w.-]*)\s*(\[[^\]]*\])?\s*@\s*)?(.*?)(\[[^\]/]*\])?(?:(?:\s+;|;\s+)\s*(.+))?$";

impl Requirement {
    /// None if it sets no lower bound.
    pub(crate) fn lowest_version(&self) -> Option<String> {
        let parsed: pep508_rs::Requirement = self.text.parse().ok()?;
        let Some(VersionOrUrl::VersionSpecifier(specifiers)) = parsed.version_or_url else {
            return None;
        };
        let is_from_below = |operator: String| operator.starts_with(['=', '>', '~']);
        let bounds = specifiers
            .iter()
            .filter(|each| is_from_below(each.operator().to_string()));
        Some(bounds.map(|each| each.version()).max()?.to_string())
    }

    pub(crate) fn parse(line: &str) -> Result<Self, String> {
        let (text, options) = line.split_at(
            line.find(" --")
                .or_else(|| line.find("\t--"))
                .unwrap_or(line.len()),
        );
        let (text, hashes) = (text.trim(), hashes_in(options)?);
        let parts = Regex::new(FORM)
            .ok()
            .and_then(|form| form.captures(text))
            .ok_or("it is not one line")?;
        let part = |number| parts.get(number).map(|part| part.as_str());
        let (name, place) = (part(1).map(normalised_name), part(3).unwrap_or_default());
        let before_any_marker = place.split(';').next().unwrap_or(place);
        let is_a_place = name.is_some()
            || place.starts_with(['.', '~'])
            || before_any_marker.contains('/')
            || place.ends_with(".whl")
            || is_archive_name(place);
        if !is_a_place {
            let parsed = text
                .parse::<pep508_rs::Requirement>()
                .map_err(|error| error.message.to_string())?;
            return Ok(Self {
                text: text.into(),
                name: Some(parsed.name.to_string()),
                hashes,
                direct: None,
            });
        }

        let (place, fragment) = place
            .split_once('#')
            .filter(|_| place.contains("://"))
            .unwrap_or((place, ""));
        let named = |key: &str| {
            fragment
                .split('&')
                .find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
        };
        let mut hashes = hashes;
        hashes.extend(named("sha256").map(|hash| format!("sha256:{hash}")));
        let (source, marker) = (source_at(place)?, part(5).map(String::from));
        let extras = part(2).or(part(4)).unwrap_or_default();
        let file = source
            .split('?')
            .next()
            .unwrap_or_default()
            .rsplit('/')
            .next()
            .unwrap_or_default();
        if let Some(stem) = file.strip_suffix(".whl") {
            let name = normalised_name(stem.split('-').next().unwrap_or(stem));
            let address = Url::from_file_path(&source).map_or(source.clone(), String::from);
            let marker = marker
                .map(|marker| format!(" ; {marker}"))
                .unwrap_or_default();
            return Ok(Self {
                text: format!("{name}{extras} @ {address}{marker}"),
                name: Some(name),
                hashes,
                direct: None,
            });
        }
        let direct = DirectSource {
            source,
            subdirectory: named("subdirectory").map(Into::into),
            extras: extras.into(),
            marker,
            is_editable: false,
        };
        Ok(Self {
            text: text.into(),
            name,
            hashes,
            direct: Some(direct),
        })
    }

    /// What follows `-e`, where a bare name is a folder too.
    pub(crate) fn editable(text: &str) -> Result<Self, String> {
        let is_bare = !text.contains(['/', '@']) && !text.starts_with('.');
        let start = if is_bare { "./" } else { "" };
        let mut requirement = Self::parse(&format!("{start}{text}"))?;
        match &mut requirement.direct {
            Some(direct) if Utf8Path::new(&direct.source).is_dir() => direct.is_editable = true,
            _ => return Err("only a folder can be editable, so clone or unpack it first".into()),
        }
        Ok(requirement)
    }

    /// Its line in a file for uv.
    pub(crate) fn line(&self) -> String {
        self.hashes.iter().fold(self.text.clone(), |line, hash| {
            format!("{line} --hash={hash}")
        }) + "\n"
    }

    pub(crate) fn allows(&self, sha256: &str) -> bool {
        self.hashes.is_empty()
            || self
                .hashes
                .iter()
                .any(|hash| hash.strip_prefix("sha256:") == Some(sha256))
    }
}

fn hashes_in(options: &str) -> Result<Vec<String>, String> {
    let (mut words, mut hashes) = (
        options.split(|c: char| c.is_whitespace() || c == '='),
        Vec::new(),
    );
    while let Some(option) = words.find(|word| !word.is_empty()) {
        match (option, words.find(|word| !word.is_empty())) {
            ("--hash", Some(hash)) => hashes.push(hash.into()),
            _ => {
                return Err(format!(
                    "the option {option} is not supported after a requirement"
                ));
            }
        }
    }
    Ok(hashes)
}

fn source_at(place: &str) -> Result<String, String> {
    if let Some(address) = place.strip_prefix("git+") {
        let path_starts = address
            .match_indices('/')
            .nth(2)
            .map_or(address.len(), |(at, _)| at);
        let (server, path) = address.split_at(path_starts);
        return Ok(format!("git+{server}{}", path.replacen('@', "#", 1)));
    }
    let path = match Url::parse(place)
        .ok()
        .filter(|_| place.contains("://") || place.starts_with("file:"))
    {
        Some(url) if url.scheme() == "file" => url
            .to_file_path()
            .ok()
            .and_then(|path| path.try_into().ok())
            .ok_or("it names no path of this machine")?,
        Some(url) if matches!(url.scheme(), "http" | "https") => {
            let is_a_file =
                url.path().ends_with(".whl") || matches!(place.parse(), Ok(Source::Url(_)));
            return is_a_file
                .then(|| place.into())
                .ok_or_else(|| "it is no archive or wheel; a repository is git+URL".into());
        }
        Some(url) => return Err(format!("{}: addresses are not supported", url.scheme())),
        None => Utf8Path::new(place).to_owned(),
    };
    if !path.exists() {
        return Err(format!("{path} does not exist"));
    }
    absolute(&path)
        .map(Into::into)
        .map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn each_of_pips_forms_is_told_apart() {
        let plain = Requirement::parse(
            "Py_Audio[x] >=1 ; os_name != 'a/b' --hash=sha256:ab  --hash sha256:cd",
        )
        .unwrap();
        assert_eq!(
            (plain.name.as_deref(), plain.hashes.len(), &plain.direct),
            (Some("py-audio"), 2, &None)
        );
        assert!(plain.allows("cd") && !plain.allows("ef"));

        let git =
            "A[b] @ git+ssh://git@example.com/a.git@v1#subdirectory=py&egg=a ; os_name == 'posix'";
        assert_eq!(
            Requirement::parse(git).unwrap().direct.unwrap(),
            DirectSource {
                source: "git+ssh://git@example.com/a.git#v1".into(),
                subdirectory: Some("py".into()),
                extras: "[b]".into(),
                marker: Some("os_name == 'posix'".into()),
                is_editable: false,
            }
        );
        let folder = Requirement::parse(".[dev,test]").unwrap().direct.unwrap();
        assert_eq!(
            (folder.source.as_str(), folder.extras.as_str()),
            (env!("CARGO_MANIFEST_DIR"), "[dev,test]")
        );
        let wheel =
            Requirement::parse("https://example.com/A_b-1-py3-none-any.whl#sha256=ab").unwrap();
        assert_eq!(
            wheel.line(),
            "a-b @ https://example.com/A_b-1-py3-none-any.whl --hash=sha256:ab\n"
        );
    }

    #[test]
    fn what_is_not_supported_is_named() {
        for (line, words) in [
            ("a --global-option=x", "--global-option"),
            ("hg+https://example.com/a", "hg+https"),
            ("./absent", "does not exist"),
            ("a=1", "operator"),
        ] {
            assert!(
                Requirement::parse(line).unwrap_err().contains(words),
                "{line}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_requirement_reaches_uv_as_an_option(line in r"(a|-e| |--hash|=|@|git\+|https://b/|\.whl|\[|\]|;|é|#){0,7}") {
            if let Ok(requirement @ Requirement { direct: None, .. }) = Requirement::parse(&line) {
                prop_assert!(!requirement.line().starts_with('-') && requirement.line().lines().count() == 1);
            }
        }
    }
}

//! The forms that requirements and lockfiles must have before a fetch may read them.

use buildmend_model::{PackageSpec, names};
use pep508_rs::{Requirement, VersionOrUrl};

/// The distribution that a requirement names. None for an option, a path or a URL, which could lead a fetch anywhere.
pub(super) fn name_of(requirement: &str) -> Option<String> {
    // uv reads these from a file, in which it would take `$` for a variable and `--` for an option.
    let is_plain = !requirement.contains(['\\', '\n', '\r', '$']) && !requirement.contains("--");
    let parsed: Requirement = Some(requirement).filter(|_| is_plain)?.parse().ok()?;
    (!matches!(parsed.version_or_url, Some(VersionOrUrl::Url(_)))).then(|| parsed.name.to_string())
}

/// Whether a lockfile holds nothing but exact versions and their hashes.
pub(super) fn is_plain_lock(text: &str) -> bool {
    text.split_whitespace()
        .filter(|word| *word != "\\")
        .all(|word| match word.split_once("==") {
            Some((name, version)) => names::is_package(name) && names::is_version(version),
            None => word
                .strip_prefix("--hash=sha256:")
                .is_some_and(names::is_sha256),
        })
}

pub(super) fn requirement_of(spec: &PackageSpec) -> String {
    spec.written_with("==")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_with_versions_is_a_requirement() {
        assert_eq!(
            name_of("Scikit_Build.core[pyproject] >=0.9; python_version < '3.14'").as_deref(),
            Some("scikit-build-core")
        );
        for odd in [
            "-e .",
            "--index-url=x",
            "a @ https://example.com/a.whl",
            "./a",
            "a\n-r b",
            "a --hash=x",
            "${HOME}",
            "",
        ] {
            assert_eq!(name_of(odd), None, "{odd}");
        }
    }

    #[test]
    fn a_lockfile_may_hold_no_option_or_address() {
        let plain = format!("swig==4.3.0 \\\n    --hash=sha256:{}\n", "0".repeat(64));
        assert!(is_plain_lock(&plain));
        assert!(!is_plain_lock(&format!(
            "--index-url http://example.com\n{plain}"
        )));
        assert!(!is_plain_lock("a @ https://example.com/a.whl"));
    }
}

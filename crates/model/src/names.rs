//! The shapes that a name must have before it may reach a path or a command.

fn made_of(text: &str, punctuation: &str) -> bool {
    text.len() <= 200
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// A package's name, in any of the registries.
pub fn is_package(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_') && made_of(text, "._+-")
}

/// The same, or one of Debian's for another machine, as `zlib1g-dev:arm64`.
pub fn is_debian_package(text: &str) -> bool {
    match text.split_once(':') {
        Some((name, _)) => is_package(name) && crate::Target::of_a_package(text).is_some(),
        None => is_package(text),
    }
}

/// One version, such as `12.4`, `1:2.38-4~deb12u1` or `0.3.0-alpha.1`.
pub fn is_version(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && made_of(text, "._+-:~!")
}

/// A version or a range of them, such as `12.*` or `>=3.28,<4`. Empty means any.
pub fn is_constraint(text: &str) -> bool {
    !text.starts_with('-') && made_of(text, "._+-:~!<>=,*")
}

/// Without spaces, and with `=1.2` as the bare `1.2` that every registry's fix takes.
pub fn plain_constraint(versions: &str) -> String {
    let versions = versions.replace(' ', "");
    versions
        .strip_prefix('=')
        .filter(|rest| !rest.starts_with('='))
        .map_or(versions.clone(), Into::into)
}

/// Options of a compiler that a shell splits at their spaces, and does nothing else with.
pub fn are_flags(text: &str) -> bool {
    text.starts_with('-') && made_of(text, "._+-=,/ ")
}

/// One word for a build tool, which sets an option of the project.
pub fn is_an_argument(text: &str) -> bool {
    (text.starts_with('-') || text.contains('=')) && made_of(text, "._+-=/")
}

pub fn is_variable(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && made_of(text, "_")
}

/// A GPU's compute capability without its dot: `90`, `120`, `90a`.
pub fn is_cuda_arch(text: &str) -> bool {
    let digits = text.strip_suffix(['a', 'f']).unwrap_or(text);
    (2..=3).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// A build's or an experiment's whole id.
pub fn is_id(text: &str) -> bool {
    text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'))
}

pub fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'))
}

/// A branch or a tag of git's, by its whole name.
pub fn is_a_ref(text: &str) -> bool {
    ["refs/heads/", "refs/tags/"]
        .iter()
        .any(|start| text.starts_with(start))
        && made_of(text, "._+-/@=,#")
        && !text.contains("..")
}

/// The leading numbers of a version, which compare in the right order: `12.10.1rc` gives 12, 10, 1.
pub fn version_numbers(text: &str) -> Vec<u64> {
    let numeric = text
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .next()
        .unwrap_or_default();
    numeric
        .split('.')
        .map_while(|part| part.parse().ok())
        .collect()
}

pub fn is_before(version: &str, other: &str) -> bool {
    version_numbers(version) < version_numbers(other)
}

/// A Python distribution's name as indexes compare it.
pub fn normalised_name(name: &str) -> String {
    name.to_lowercase()
        .split(['-', '_', '.'])
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_be_a_flag_a_path_or_a_channel() {
        for name in ["-oDebug", "../x", "a/b", "evil::zlib", "a b", "", "$(id)"] {
            assert!(!is_package(name), "{name}");
        }
        assert!(is_package("libstdc++-12-dev"));
        assert!(!is_constraint("1[url=x]") && is_constraint(">=3.28,<4"));
    }

    #[test]
    fn versions_compare_by_number() {
        assert!(version_numbers("12.10") > version_numbers("12.9.86"));
        assert_eq!(version_numbers("1.97.0-nightly"), [1, 97, 0]);
    }
}

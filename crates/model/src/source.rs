//! Where a project comes from.

use std::fmt;
use std::str::FromStr;

use camino::Utf8PathBuf;
use url::Url;

use crate::secrets::url_without_secrets;
use crate::{names, stored_as_text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// A folder, an archive or a recipe on this machine.
    Path(Utf8PathBuf),
    Crate {
        name: String,
        version: Option<String>,
    },
    Pypi {
        name: String,
        version: Option<String>,
    },
    /// A source package.
    Debian {
        name: String,
        version: Option<String>,
    },
    Git {
        url: String,
        revision: Option<String>,
    },
    /// An archive to download.
    Url(String),
}

pub fn is_archive_name(name: &str) -> bool {
    [
        ".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2", ".tbz2", ".tar.zst", ".zip",
        ".crate",
    ]
    .iter()
    .any(|ending| name.to_lowercase().ends_with(ending))
}

fn name_and_version(
    text: &str,
    separator: &str,
    example: &str,
) -> Result<(String, Option<String>), String> {
    let (name, version) = text
        .split_once(separator)
        .map_or((text, None), |(name, version)| (name, Some(version)));
    if names::is_package(name) && version.is_none_or(names::is_version) {
        Ok((name.into(), version.map(Into::into)))
    } else {
        Err(format!(
            "`{text}` is not a name with an optional version, as in {example}"
        ))
    }
}

fn git(text: &str) -> Result<Source, String> {
    let (url, revision) = text
        .split_once('#')
        .map_or((text, None), |(url, revision)| (url, Some(revision)));
    let is_plain = |part: &str| !part.is_empty() && !part.starts_with('-');
    if is_plain(url) && !url.starts_with("git+") && revision.is_none_or(is_plain) {
        Ok(Source::Git {
            url: url.into(),
            revision: revision.map(Into::into),
        })
    } else {
        Err("a git source is URL or URL#REVISION".into())
    }
}

impl Source {
    /// What all releases of one project have in common. A git revision stays, since it may be a stranger's pull request.
    pub fn without_version(&self) -> Self {
        match self.clone() {
            Self::Crate { name, .. } => Self::Crate {
                name,
                version: None,
            },
            Self::Pypi { name, .. } => Self::Pypi {
                name,
                version: None,
            },
            Self::Debian { name, .. } => Self::Debian {
                name,
                version: None,
            },
            other => other,
        }
    }

    /// A source as the user wrote it, but for the login or the token that an address may carry.
    pub fn without_login(text: &str) -> String {
        match text.parse() {
            Ok(address @ (Self::Git { .. } | Self::Url(_)))
                if url_without_secrets(text.trim_start_matches("git+"))
                    != text.trim_start_matches("git+") =>
            {
                address.to_string()
            }
            _ => text.into(),
        }
    }
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(rest) = text.strip_prefix("crate:") {
            let (name, version) = name_and_version(rest, "@", "crate:itoa@1.0.15")?;
            return Ok(Self::Crate { name, version });
        }
        if let Some(rest) = text.strip_prefix("pypi:") {
            let (name, version) = name_and_version(rest, "==", "pypi:pycairo==1.27.0")?;
            return Ok(Self::Pypi { name, version });
        }
        if let Some(rest) = text.strip_prefix("debian:") {
            let (name, version) = name_and_version(rest, "=", "debian:hello=2.10-3")?;
            return Ok(Self::Debian { name, version });
        }
        if let Some(rest) = text
            .strip_prefix("git+")
            .filter(|rest| rest.contains("://"))
        {
            return git(rest);
        }
        let is_scp_like = text
            .split_once(':')
            .is_some_and(|(host, _)| host.contains('@') && !host.contains('/'));
        match Url::parse(text).ok().filter(|_| text.contains("://")) {
            Some(url)
                if matches!(url.scheme(), "http" | "https") && is_archive_name(url.path()) =>
            {
                Ok(Self::Url(text.into()))
            }
            Some(url) if matches!(url.scheme(), "http" | "https" | "ssh" | "git" | "file") => {
                git(text)
            }
            Some(url) => Err(format!(
                "`{}:` is not a scheme that buildmend can fetch",
                url.scheme()
            )),
            None if is_scp_like => git(text),
            None if text.is_empty() => Err("the source is empty".into()),
            None => Ok(Self::Path(text.into())),
        }
    }
}

/// The form that records keep: it parses back, and holds no password.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (head, separator, tail) = match self {
            Self::Path(path) => (path.to_string(), "", &None),
            Self::Crate { name, version } => (format!("crate:{name}"), "@", version),
            Self::Pypi { name, version } => (format!("pypi:{name}"), "==", version),
            Self::Debian { name, version } => (format!("debian:{name}"), "=", version),
            Self::Git { url, revision } => (url_without_secrets(url), "#", revision),
            Self::Url(url) => (url_without_secrets(url), "", &None),
        };
        f.write_str(&head)?;
        tail.iter()
            .try_for_each(|tail| write!(f, "{separator}{tail}"))
    }
}

stored_as_text!(Source);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(text: &str) -> Source {
        text.parse().unwrap()
    }

    #[test]
    fn each_form_is_told_apart() {
        assert_eq!(
            parse("crate:a-b@0.3.0-alpha.1"),
            Source::Crate {
                name: "a-b".into(),
                version: Some("0.3.0-alpha.1".into())
            }
        );
        assert_eq!(
            parse("pypi:PyAudio"),
            Source::Pypi {
                name: "PyAudio".into(),
                version: None
            }
        );
        assert_eq!(
            parse("git@example.com:a/b.git#v1"),
            Source::Git {
                url: "git@example.com:a/b.git".into(),
                revision: Some("v1".into())
            }
        );
        assert!(matches!(
            parse("https://example.com/a/b"),
            Source::Git { revision: None, .. }
        ));
        assert!(matches!(
            parse("https://example.com/b.tar.gz?raw=1"),
            Source::Url(_)
        ));
        assert!(matches!(parse("my project/c#"), Source::Path(_)));
    }

    #[test]
    fn what_could_become_a_flag_or_a_path_is_refused() {
        for text in [
            "crate:../x",
            "crate:a@",
            "pypi:a>=1",
            "https://example.com/a#--upload-pack=x",
            "ext://sh",
            "",
        ] {
            assert!(text.parse::<Source>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_login_is_never_written_out() {
        assert_eq!(
            parse("https://me:secret@example.com/a.git#main").to_string(),
            "https://example.com/a.git#main"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_parses_reads_back(text in "(crate:|pypi:|ssh://|git@|file:///|)[a-c0-9@=#:/. é-]{0,12}") {
            if let Ok(source) = text.parse::<Source>() {
                let again = source.to_string().parse::<Source>().unwrap();
                // Only a password is lost.
                prop_assert!(again == source || (text.starts_with("ssh://") && again.to_string() == source.to_string()));
            }
        }
    }
}

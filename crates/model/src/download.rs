//! What a build downloads, and the user's consent to that.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{names, stored_as_text};

/// A file by its hash, or a git repository by its commit.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Download {
    pub url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The refs that the build was served, with their commits. Without `head`, only those that name `commit`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub refs: BTreeMap<String, String>,
    /// The default branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
    /// The ids of the annotated tags among `refs`, which `git describe` reads.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tag_objects: BTreeMap<String, String>,
    /// A file's `Content-Encoding`. Its hash is of the encoded bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
}

impl Download {
    /// Whether all of it is safe to put in a path, a command, a header or a list of refs.
    pub fn is_well_formed(&self) -> bool {
        let is_pinned = match (&self.sha256, &self.commit) {
            (Some(hash), None) => names::is_sha256(hash) && self.refs.is_empty(),
            (None, Some(commit)) => names::is_commit(commit),
            _ => false,
        };
        let is_a_pair = |(name, id): (&String, &String)| {
            (names::is_a_ref(name) || Self::is_a_special_ref(name)) && names::is_commit(id)
        };
        is_pinned
            && Url::parse(&self.url).is_ok_and(|url| {
                ["http", "https"].contains(&url.scheme()) && url.as_str() == self.url
            })
            && self.refs.iter().chain(&self.tag_objects).all(is_a_pair)
            && self.head.as_deref().is_none_or(names::is_a_ref)
            && self.encoding.as_deref().is_none_or(Self::is_an_encoding)
    }

    /// Whether it is a ref that a clone leaves out and a fetch can name, such as `refs/pull/1/head`.
    pub fn is_a_special_ref(name: &str) -> bool {
        let Some(short) = name.strip_prefix("refs/") else {
            return false;
        };
        let Some((namespace, _)) = short.split_once('/') else {
            return false;
        };
        !["", "heads", "tags", "remotes", "refs", "replace"].contains(&namespace)
            && names::is_a_ref(&format!("refs/heads/{short}"))
    }

    pub fn is_an_encoding(text: &str) -> bool {
        (1..=50).contains(&text.len())
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-, ".contains(c))
    }
}

/// A value of `--allow-host`. With no port, it stands for every port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AllowedHost {
    /// As an address writes it, so an IPv6 one is in brackets.
    pub host: String,
    pub port: Option<u16>,
}

impl AllowedHost {
    /// The narrowest consent that a person would type for `url`.
    pub fn of(url: &Url) -> Self {
        Self {
            host: url.host_str().unwrap_or_default().into(),
            port: url.port(),
        }
    }

    pub fn covers(&self, url: &Url) -> bool {
        url.host_str() == Some(&self.host)
            && self
                .port
                .is_none_or(|port| url.port_or_known_default() == Some(port))
    }
}

impl FromStr for AllowedHost {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (host, port) = match text
            .rsplit_once(':')
            .filter(|(_, port)| !port.ends_with(']'))
        {
            Some((host, port)) => (host, Some(port.parse::<u16>().ok())),
            None => (text, None),
        };
        let host = url::Host::parse(host).ok().map(|host| host.to_string());
        match (host.filter(|host| host.starts_with('[') || names::is_package(host)), port) {
            (Some(host), None | Some(Some(1..))) => Ok(Self { host, port: port.flatten() }),
            _ => {
                Err("write a host alone, such as files.example.org or 127.0.0.1:8000, with no scheme, path or *".into())
            }
        }
    }
}

impl fmt::Display for AllowedHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.host)?;
        self.port.iter().try_for_each(|port| write!(f, ":{port}"))
    }
}

stored_as_text!(AllowedHost);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn consent_is_to_one_host_and_to_one_port_if_it_names_that() {
        let covers = |host: &str, url: &str| {
            host.parse::<AllowedHost>()
                .unwrap()
                .covers(&url.parse().unwrap())
        };
        assert!(
            covers("A.example", "http://a.example:81/x")
                && covers("a.example:443", "https://a.example/")
        );
        assert!(covers("[::1]:80", "http://[::1]/") && covers("[::1]", "http://[::1]:8/"));
        assert!(
            !covers("a.example", "https://b.a.example/")
                && !covers("127.0.0.1:80", "http://127.0.0.1:81/")
        );
        for odd in [
            "",
            "*",
            "*.example",
            "https://a.example",
            "a.example/x",
            "a.example:0",
            "a:b@c",
        ] {
            assert!(odd.parse::<AllowedHost>().is_err(), "{odd}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_is_accepted_reads_back(text in r"(a|B|é|\.|:|1|80|\[|\]|/|::| ){0,7}") {
            if let Ok(host) = text.parse::<AllowedHost>() {
                prop_assert_eq!(host.to_string().parse(), Ok(host));
            }
        }
    }
}

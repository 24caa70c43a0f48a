//! Which addresses may be asked for.
//!
//! A request can tell whoever gets it something of this machine. So one is made unasked only where the project's author
//! learns nothing from it: they wrote the whole address themselves, or the host is not theirs.

use std::io::Read;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use buildmend_model::AllowedHost;
use camino::Utf8PathBuf;
use url::{Host, Url};
use walkdir::WalkDir;

use crate::Reason;

/// With those that they send their downloads on to.
const CODE_HOSTS: [&str; 10] = [
    "bitbucket.org",
    "codeberg.org",
    "codeload.github.com",
    "git.sr.ht",
    "github.com",
    "gitlab.com",
    "objects.githubusercontent.com",
    "raw.githubusercontent.com",
    "release-assets.githubusercontent.com",
    "wrapdb.mesonbuild.com",
];
const LARGEST_FILE_SEARCHED: u64 = 4 << 20;

pub(crate) struct Consent {
    pub(crate) allowed: Vec<AllowedHost>,
    pub(crate) source: Utf8PathBuf,
    /// None where no job can write in the source.
    pub(crate) untouched_until: Option<SystemTime>,
}

impl Consent {
    pub(crate) fn is_given_for(&self, url: &Url) -> bool {
        self.allowed.iter().any(|host| host.covers(url))
    }

    /// It looks no name up, since that too is a request.
    pub(crate) fn check(&self, url: &Url) -> Result<(), Reason> {
        let is_private = match url.host() {
            Some(Host::Ipv4(address)) => !is_public(address.into()),
            Some(Host::Ipv6(address)) => !is_public(address.into()),
            Some(Host::Domain(name)) => {
                name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
            }
            None => true,
        };
        let why = match url.scheme() {
            "http" | "https" if self.is_given_for(url) => return Ok(()),
            _ if is_private => "that is a private address",
            "https"
                if is_a_code_host(url)
                    || self.source_has(|text| stands_whole(url.as_str(), text)) =>
            {
                return Ok(());
            }
            "https" => "the full URL does not appear in the project's files",
            _ => "it is not over HTTPS",
        };
        Err(Reason::needs_consent(url, why))
    }

    /// For a commit or a ref that a build asks of the repository at `url`, which has passed [`Self::check`].
    pub(crate) fn check_name(&self, url: &Url, name: &str) -> Result<(), Reason> {
        let short = name.strip_prefix("refs/").unwrap_or(name);
        if self.is_given_for(url)
            || is_a_code_host(url)
            || self.source_has(|text| has_word(short, text))
        {
            return Ok(());
        }
        Err(Reason::needs_consent(
            url,
            format!("{name} is on none of its branches, and is not named in the source"),
        ))
    }

    fn source_has(&self, is_in: impl Fn(&[u8]) -> bool) -> bool {
        let entries = WalkDir::new(&self.source)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".git");
        let mut files = entries.flatten().filter(|entry| {
            entry
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE_SEARCHED)
        });
        files.any(|file| {
            self.untouched_text(file.path())
                .is_some_and(|text| is_in(&text))
        })
    }

    /// A job could write an address that holds a secret, and then ask for it. It cannot set a file's time of change back.
    fn untouched_text(&self, path: &Path) -> Option<Vec<u8>> {
        let (mut file, mut text) = (std::fs::File::open(path).ok()?, Vec::new());
        file.read_to_end(&mut text).ok()?;
        let status = file.metadata().ok()?;
        let changed = UNIX_EPOCH
            + Duration::new(
                status.ctime().try_into().ok()?,
                status.ctime_nsec().try_into().ok()?,
            );
        self.untouched_until
            .is_none_or(|time| changed < time)
            .then_some(text)
    }

    /// A server learns nothing from a request that it has itself asked for.
    pub(crate) fn check_redirect(&self, from: &Url, to: &Url) -> Result<(), Reason> {
        match self.check(to) {
            Err(Reason::NeedsConsent(host, _)) if from.origin() != to.origin() => {
                let why = format!("it leads on to {}://{host}", to.scheme());
                Err(Reason::NeedsConsent(host, why))
            }
            _ => Ok(()),
        }
    }
}

fn is_a_code_host(url: &Url) -> bool {
    url.port().is_none()
        && url
            .host_str()
            .is_some_and(|host| CODE_HOSTS.contains(&host))
}

fn has_word(word: &str, text: &[u8]) -> bool {
    let is_a_boundary = |byte: Option<&u8>| byte.is_none_or(|byte| !byte.is_ascii_alphanumeric());
    memchr::memmem::find_iter(text, word).any(|start| {
        is_a_boundary(text[..start].last()) && is_a_boundary(text.get(start + word.len()))
    })
}

fn stands_whole(url: &str, text: &[u8]) -> bool {
    memchr::memmem::find_iter(text, url).any(|start| {
        let rest = &text[start + url.len()..];
        rest.strip_prefix(b"/")
            .unwrap_or(rest)
            .first()
            .is_none_or(|next| next.is_ascii_whitespace() || b"\"'`);,#<>]\\".contains(next))
    })
}

/// By IANA's registries of special-purpose addresses.
pub(crate) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
    );
    !(is_special
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] => {
            is_public_v4(((u32::from(high) << 16) | u32::from(low)).into())
        }
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x2002, ..] => false,
        [first, ..] => (0x2000..0x3fff).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn consent_for(source: &str) -> (tempfile::TempDir, Consent) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("CMakeLists.txt"), source).unwrap();
        let source = Utf8PathBuf::try_from(folder.path().to_owned()).unwrap();
        (
            folder,
            Consent {
                allowed: vec!["10.0.0.1:81".parse().unwrap()],
                source,
                untouched_until: None,
            },
        )
    }

    #[test]
    fn unasked_an_address_is_public_https_and_either_whole_in_the_source_or_of_a_code_host() {
        let (_folder, consent) = consent_for(
            "URL \"https://a.example/a.tar\"\r\nURL https://a.example/b-${V}.tar\nURL http://a.example/c.tar\n\
            GIT https://a.example/d/)\nURL https://10.0.0.1/e https://localhost/f https://[::ffff:127.0.0.1]/g",
        );
        let is_allowed = |url: &str| consent.check(&url.parse().unwrap()).is_ok();
        for url in [
            "https://a.example/a.tar",
            "https://a.example/d",
            "https://github.com/a/b?c",
            "http://10.0.0.1:81/x",
        ] {
            assert!(is_allowed(url), "{url}");
        }
        let refused = "https://a.example/a.tar?host=mine https://a.example/a.ta https://a.example/b-1.tar https://a.example/b- \
            http://a.example/c.tar https://10.0.0.1/e https://localhost/f https://[::ffff:127.0.0.1]/g http://github.com/a \
            https://github.com:444/a https://a.github.com/a https://github.com.example/a ftp://10.0.0.1:81/x";
        for url in refused.split_whitespace() {
            assert!(!is_allowed(url), "{url}");
        }
    }

    #[test]
    fn an_address_that_a_job_may_have_written_is_not_the_authors() {
        let (_folder, mut consent) = consent_for("https://a.example/a");
        let (url, minute) = (
            "https://a.example/a".parse().unwrap(),
            Duration::from_secs(60),
        );
        consent.untouched_until = Some(SystemTime::now() + minute);
        assert!(consent.check(&url).is_ok());
        consent.untouched_until = Some(SystemTime::now() - minute);
        assert!(consent.check(&url).is_err());
    }

    #[test]
    fn unasked_a_commit_or_a_ref_is_named_in_the_source_or_of_a_code_host() {
        let (named, other) = ("ab".repeat(20), "ba".repeat(20));
        let (_folder, consent) = consent_for(&format!(
            "GIT_TAG {named}{named} {named})\ngit fetch origin pull/12/head:pr"
        ));
        let is_allowed =
            |url: &str, name: &str| consent.check_name(&url.parse().unwrap(), name).is_ok();
        assert!(
            is_allowed("https://a.example/a", &named)
                && is_allowed("https://a.example/a", "refs/pull/12/head")
        );
        for name in [other.as_str(), "refs/pull/1", "refs/pull/13/head"] {
            assert!(!is_allowed("https://a.example/a", name), "{name}");
            assert!(
                is_allowed("https://github.com/a/b", name)
                    && is_allowed("http://10.0.0.1:81/a", name)
            );
        }
    }

    #[test]
    fn a_redirect_to_another_server_needs_what_a_request_would() {
        let (_folder, consent) = consent_for("");
        let leads = |to: &str| {
            consent
                .check_redirect(
                    &"https://a.example/a".parse().unwrap(),
                    &to.parse().unwrap(),
                )
                .is_ok()
        };
        assert!(leads("https://a.example/b") && leads("https://codeload.github.com/b"));
        assert!(
            !leads("https://b.example/a")
                && !leads("http://a.example/a")
                && !leads("https://a.example:1/a")
                && !leads("file:///a")
        );
    }

    #[test]
    fn only_addresses_of_the_internet_are_public() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.31.0.1 192.168.0.1 198.18.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:7f00:1:: 2001:db8::1";
        for address in private.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["100.128.0.1", "172.32.0.1", "2a00::1", "64:ff9b::6480:1"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}

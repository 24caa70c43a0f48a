//! Debian's archive as this machine's apt reaches it, for the bases that buildmend makes.

use std::collections::BTreeMap;
use std::io::Write;

use buildmend_host::{files, programs};
use buildmend_model::Result;
use camino::{Utf8Path, Utf8PathBuf};
use tempfile::NamedTempFile;

use super::login::Credentials;
use super::{DEBIAN, Registry, Setting};

const NAME: &str = "Debian's archive";

pub struct DebianMirror {
    pub main: Registry,
    security: Registry,
}

impl DebianMirror {
    pub fn read() -> Result<Self> {
        let (main, security) = match Setting::of_variable("BUILDMEND_DEBIAN_MIRROR") {
            Some(named) => (named, None),
            None => {
                let sources = hosts_sources().unwrap_or_default();
                let of_host = |ending| {
                    mirror_in(&sources, ending)
                        .map(|address| Setting::new(address, "apt's sources"))
                };
                (
                    of_host("-updates").unwrap_or_else(|| Setting::by_default(DEBIAN)),
                    of_host("-security"),
                )
            }
        };
        let beside = || Setting::new(security_beside(&main.text), &main.origin);
        Ok(Self {
            security: archive(security.unwrap_or_else(beside))?,
            main: archive(main)?,
        })
    }

    /// The text of `sources.list`, fit to be kept.
    pub fn sources(&self, suite: &str) -> String {
        self.lines(suite, |archive| archive.address.to_string())
    }

    /// The same with the logins, in a file that its owner alone can read and that lasts for one command.
    pub fn private_sources(&self, suite: &str, folder: &Utf8Path) -> Result<NamedTempFile> {
        let mut file = tempfile::Builder::new()
            .suffix(".list")
            .tempfile_in(folder)?;
        file.write_all(
            self.lines(suite, |archive| archive.address_with_login().into())
                .as_bytes(),
        )?;
        Ok(file)
    }

    /// The same for the suite's source packages alone.
    pub fn private_sources_of_sources(
        &self,
        suite: &str,
        folder: &Utf8Path,
    ) -> Result<NamedTempFile> {
        let mut file = tempfile::Builder::new()
            .suffix(".list")
            .tempfile_in(folder)?;
        writeln!(
            file,
            "deb-src {} {suite} main",
            self.main
                .address_with_login()
                .as_str()
                .trim_end_matches('/')
        )?;
        Ok(file)
    }

    fn lines(&self, suite: &str, address: impl Fn(&Registry) -> String) -> String {
        let parts = [
            (&self.main, ""),
            (&self.main, "-updates"),
            (&self.security, "-security"),
        ];
        parts
            .map(|(archive, part)| {
                format!(
                    "deb {} {suite}{part} main\n",
                    address(archive).trim_end_matches('/')
                )
            })
            .concat()
    }
}

/// The proxies in this machine's apt settings, as the variables that any other apt reads.
pub fn apt_proxies() -> BTreeMap<String, String> {
    let variable = |scheme: &str| {
        let key = format!("Acquire::{scheme}::Proxy");
        let settings = programs::ask(
            programs::find("apt-config")?,
            &["dump", "--format", "%f %v%n", &key],
        )?;
        let (_, proxy) = settings
            .lines()
            .filter_map(|line| line.split_once(' '))
            .find(|(k, _)| k.eq_ignore_ascii_case(&key))?;
        proxy
            .contains("://")
            .then(|| (format!("{scheme}_proxy"), proxy.into()))
    };
    ["http", "https"].into_iter().filter_map(variable).collect()
}

/// The suffix must go on a path: on a bare host it would name another host, which would then get the login.
fn security_beside(main: &str) -> String {
    let main = main.trim_end_matches('/');
    let has_a_path = main
        .split_once("://")
        .is_none_or(|(_, rest)| rest.contains('/'));
    if has_a_path {
        format!("{main}-security")
    } else {
        format!("{main}/debian-security")
    }
}

fn archive(address: Setting) -> Result<Registry> {
    let mut archive = Registry::new(NAME, address)?;
    let folder = Utf8Path::new("/etc/apt/auth.conf.d");
    let parts = files::names_in(folder)
        .into_iter()
        .map(|name| folder.join(name));
    let mut logins = std::iter::once(Utf8PathBuf::from("/etc/apt/auth.conf")).chain(parts);
    archive.login = archive
        .login
        .or_else(|| logins.find_map(|file| Credentials::from_file(&file, &archive.address)));
    let mut proxies = apt_proxies();
    archive.proxy = proxies
        .remove(&format!("{}_proxy", archive.address.scheme()))
        .or_else(|| proxies.remove("http_proxy"));
    Ok(archive)
}

/// A line of `SUITE ADDRESS` for each of this machine's sources.
fn hosts_sources() -> Option<String> {
    // apt would spend half a second on reading its lists of packages, which the answer does not need.
    let without_lists = [
        "Dir::State::status=/dev/null",
        "Dir::State::lists=/nonexistent",
        "Dir::Cache::pkgcache=",
        "Dir::Cache::srcpkgcache=",
    ];
    let mut arguments = vec![
        "indextargets",
        "--no-release-info",
        "--format",
        "$(RELEASE) $(REPO_URI)",
    ];
    for setting in without_lists {
        arguments.extend(["-o", setting]);
    }
    programs::ask(programs::find("apt-get")?, &arguments)
}

/// Other vendors name their suites after Debian's, but none has its `-updates` and `-security`.
fn mirror_in<'s>(sources: &'s str, ending: &str) -> Option<&'s str> {
    const SUITES: [&str; 7] = [
        "bullseye",
        "bookworm",
        "trixie",
        "forky",
        "oldstable",
        "stable",
        "testing",
    ];
    sources
        .lines()
        .filter_map(|line| line.split_once(' '))
        .find_map(|(suite, address)| {
            (SUITES.contains(&suite.strip_suffix(ending)?) && address.starts_with("http"))
                .then_some(address)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_security_archive_is_on_the_mirrors_own_host() {
        assert_eq!(
            security_beside("http://m.example/debian/"),
            "http://m.example/debian-security"
        );
        assert_eq!(
            security_beside("http://m.example/"),
            "http://m.example/debian-security"
        );
    }

    #[test]
    fn only_debians_own_suites_name_its_mirror() {
        let sources = "bookworm https://vendor.example/apt/\nnoble-updates http://m.example/ubuntu/\n\
            trixie-security mirror+file:/etc/apt/mirrors/\nbookworm-updates http://m.example/debian/";
        assert_eq!(
            mirror_in(sources, "-updates"),
            Some("http://m.example/debian/")
        );
        assert_eq!(mirror_in(sources, "-security"), None);
    }
}

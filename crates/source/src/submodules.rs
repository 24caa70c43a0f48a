//! Checks out a clone's submodules. A stranger chose their addresses, so the user's credentials go only to the host and
//! the owner of the source itself.

use buildmend_downloads::{Reason, Refusal};
use buildmend_host::files;
use buildmend_model::secrets::url_without_secrets;
use buildmend_model::{Error, Result};
use camino::Utf8Path;
use url::Url;

use crate::git::{Git, complaint, failure, is_of_the_network};
use crate::obtained::EmptySubmodule;

const MOST_LEVELS: usize = 16;
/// The user's settings that say how to reach a server, and not who is asking.
const OF_THE_NETWORK: &str =
    r"^(http\.(proxy|sslcainfo|sslcapath|sslverify|sslbackend)|url\.(http|file:|/).*\.insteadof)$";
const ANONYMOUS: &str = "a submodule of another host or owner is cloned without your credentials; if you trust the \
    project, clone it yourself and build its folder";

/// Gives those that cannot be had. Many hold data, or code for other platforms, so the build goes on without them.
pub(crate) fn check_out(
    users: &Git<'_>,
    source: &str,
    clone: &Utf8Path,
) -> Result<Vec<EmptySubmodule>> {
    if !clone.join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    // A repository on this machine belongs with the one that it was cloned from.
    let origin = match source.strip_prefix("file://") {
        Some(path) => users
            .run(clone, &["-C", path, "config", "remote.origin.url"])?
            .unwrap_or_default(),
        None => source.into(),
    };
    let home = clone.with_extension("home");
    fs_err::create_dir_all(&home)?;
    let mut mirrored = Vec::new();
    for (key, value) in users.settings(clone, &["--get-regexp", OF_THE_NETWORK])? {
        if key.contains('@') {
            continue;
        }
        let _ = users.run(
            &home,
            &["config", "--file", ".gitconfig", "--add", &key, &value],
        )?;
        if key.ends_with(".insteadof") {
            mirrored.push(value);
        }
    }
    let mut anonymous = users.clone();
    anonymous.protocols = users.protocols.trim_end_matches(":ssh");
    anonymous.anonymous_home = Some(&home);
    let submodules = Submodules {
        users,
        anonymous,
        owner: owner_of(&origin),
        mirrored,
        clone,
    };
    let empty = submodules.check_out(clone, MOST_LEVELS);
    files::remove_tree(&home)?;
    empty
}

struct Submodules<'a> {
    users: &'a Git<'a>,
    anonymous: Git<'a>,
    owner: Option<String>,
    /// The starts of the addresses that the user's `insteadOf` leads elsewhere.
    mirrored: Vec<String>,
    clone: &'a Utf8Path,
}

struct Submodule {
    /// Of its settings, such as `submodule.zlib`.
    section: String,
    path: String,
    url: String,
}

impl Submodules<'_> {
    fn check_out(&self, repository: &Utf8Path, levels: usize) -> Result<Vec<EmptySubmodule>> {
        let submodules = self.list(repository)?;
        if levels == 0 && !submodules.is_empty() {
            return Err(Error::input(
                format!("submodules are nested more than {MOST_LEVELS} deep"),
                "check them for a cycle",
            ));
        }
        // Each is made inactive until its turn, since one path can match those of others.
        for submodule in &submodules {
            self.set(repository, submodule, "active", "false")?;
        }
        let mut empty = Vec::new();
        for submodule in &submodules {
            self.set(repository, submodule, "active", "true")?;
            let refusal = self.update(repository, submodule)?;
            let Some(folder) = files::contained(repository, &submodule.path) else {
                continue;
            };
            if refusal.is_some() {
                self.set(repository, submodule, "active", "false")?;
                // git may have cloned it, and then not found the commit.
                files::remove_file(&folder.join(".git"))?;
                let within = repository.strip_prefix(self.clone).unwrap_or("".into());
                empty.push(EmptySubmodule {
                    path: within.join(&submodule.path),
                    refusal,
                });
            } else if folder.join(".git").exists() {
                empty.extend(self.check_out(&repository.join(&submodule.path), levels - 1)?);
            }
        }
        Ok(empty)
    }

    fn list(&self, repository: &Utf8Path) -> Result<Vec<Submodule>> {
        let of_paths = r"^submodule\..*\.path$";
        let paths = self.users.settings(
            repository,
            &["--file", ".gitmodules", "--get-regexp", of_paths],
        )?;
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // This makes relative addresses whole, and passes over entries that the commit has no submodule for.
        self.users
            .run(repository, &["submodule", "--quiet", "init"])?
            .map_err(|log| failure("a submodule", &log))?;
        let urls = self.users.settings(
            repository,
            &["--local", "--get-regexp", r"^submodule\..*\.url$"],
        )?;
        let mut submodules = Vec::new();
        for (key, url) in urls {
            let section = key.strip_suffix(".url").unwrap_or(&key);
            let of_its_path = format!("{section}.path");
            if let Some((_, path)) = paths.iter().find(|(key, _)| *key == of_its_path) {
                submodules.push(Submodule {
                    section: section.into(),
                    path: path.clone(),
                    url,
                });
            }
        }
        Ok(submodules)
    }

    fn set(&self, repository: &Utf8Path, of: &Submodule, key: &str, value: &str) -> Result<()> {
        let key = format!("{}.{key}", of.section);
        self.users
            .run(repository, &["config", "--", &key, value])
            .map(drop)
    }

    /// Gives the reason if it cannot be had.
    fn update(&self, repository: &Utf8Path, submodule: &Submodule) -> Result<Option<Refusal>> {
        let is_own = self.owner.is_some() && owner_of(&submodule.url) == self.owner;
        let shown = url_without_secrets(&submodule.url);
        let (git, addresses) = if is_own {
            (self.users, own_addresses(&submodule.url, &self.mirrored))
        } else {
            (&self.anonymous, public_addresses(&shown, &self.mirrored))
        };
        let update = [
            "--literal-pathspecs",
            "submodule",
            "--quiet",
            "update",
            "--checkout",
            "--",
            &submodule.path,
        ];
        let mut log = "its URL points outside your mirror".to_owned();
        for address in addresses {
            self.set(repository, submodule, "url", &address)?;
            match git.run(repository, &update)? {
                Ok(_) => return Ok(None),
                Err(said) => log = said,
            }
        }
        let why = complaint(&log);
        let reason = if is_of_the_network(&log) {
            Reason::Failed(why)
        } else if is_own {
            Reason::NotCloned(why)
        } else {
            Reason::NotCloned(format!("{why} ({ANONYMOUS})"))
        };
        Ok(Some(Refusal { url: shown, reason }))
    }
}

fn is_mirrored(address: &str, mirrored: &[String]) -> bool {
    mirrored.iter().any(|start| address.starts_with(start))
}

/// Those to try, in order. Large hosts have turned git's own protocol off, and let it time out.
fn own_addresses(address: &str, mirrored: &[String]) -> Vec<String> {
    match address.strip_prefix("git://") {
        Some(rest) if !is_mirrored(address, mirrored) => {
            vec![format!("https://{rest}"), address.into()]
        }
        _ => vec![address.into()],
    }
}

/// The same, for a submodule that gets no credentials.
fn public_addresses(address: &str, mirrored: &[String]) -> Vec<String> {
    let mut addresses = if is_mirrored(address, mirrored) {
        vec![address.into()]
    } else {
        own_addresses(&over_https(address), mirrored)
    };
    // It could climb out of a mirror's folder, to the user's other repositories.
    let may_climb = |address: &str| address.contains("..") || address.contains('%');
    addresses.retain(|address| !(is_mirrored(address, mirrored) && may_climb(address)));
    addresses
}

/// Also `user@host:path`.
fn parse(address: &str) -> Option<Url> {
    match address.split_once(':') {
        Some((host, path)) if !path.starts_with("//") && !host.contains('/') => {
            Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))).ok()
        }
        _ => Url::parse(address).ok(),
    }
}

/// The host, and the first folder of the path. None where a server might read the path otherwise.
fn owner_of(address: &str) -> Option<String> {
    let url = parse(address)
        .filter(|url| !address.contains("..") && !url.path().contains(['%', '\\']))?;
    let (first, _) = url
        .path()
        .trim_matches('/')
        .split_once('/')
        .unwrap_or_default();
    let port = url.port().filter(|_| url.scheme() != "ssh");
    Some(format!("{} {port:?} {first}", url.host_str()?).to_lowercase())
}

/// SSH always says who is asking, and a public repository can be had without it.
pub(crate) fn over_https(address: &str) -> String {
    let url = parse(address).filter(|url| url.scheme().contains("ssh"));
    url.and_then(|url| Some(format!("https://{}{}", url.host_str()?, url.path())))
        .unwrap_or_else(|| address.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_is_the_same_by_any_protocol_and_cannot_be_climbed_out_of() {
        let ann = owner_of("https://token@code.example/ann/a.git");
        assert!(ann.is_some());
        for same in [
            "git@code.example:ann/b.git",
            "ssh://git@code.example:2222/Ann/c",
        ] {
            assert_eq!(owner_of(same), ann, "{same}");
        }
        for other in [
            "https://code.example/bo/a.git",
            "https://code.example.org/ann/a.git",
            "https://code.example:8443/ann/a.git",
            "git@code.example:ann/../bo/a.git",
            "https://code.example/ann/%2e%2e%2fbo/a.git",
        ] {
            assert_ne!(owner_of(other), ann, "{other}");
        }
        assert_eq!(
            over_https("git@code.example:bo/a.git"),
            "https://code.example/bo/a.git"
        );
    }

    #[test]
    fn a_public_address_is_tried_over_https_unless_the_user_has_a_mirror_for_it() {
        let mirrored = ["git@near.example:".into(), "https://near.example/".into()];
        for (written, tried) in [
            ("git@far.example:a/b", &["https://far.example/a/b"][..]),
            (
                "git://far.example/a/b",
                &["https://far.example/a/b", "git://far.example/a/b"],
            ),
            ("git@near.example:a/b", &["git@near.example:a/b"]),
            ("https://near.example/../private", &[]),
            ("https://near.example/%2e%2e/private", &[]),
        ] {
            assert_eq!(public_addresses(written, &mirrored), tried, "{written}");
        }
    }
}

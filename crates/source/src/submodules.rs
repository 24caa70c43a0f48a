//! Checks out a clone's submodules. A stranger chose their addresses, so the user's credentials go only to the host and
//! the owner of the source itself.

use buildmend_host::files;
use buildmend_model::secrets::url_without_secrets;
use buildmend_model::{Error, Problem, Result};
use camino::Utf8Path;
use url::Url;

use crate::git::{Git, failure};

const MOST_LEVELS: usize = 16;
/// The user's settings that say how to reach a server, and not who is asking.
const OF_THE_NETWORK: &str =
    r"^(http\.(proxy|sslcainfo|sslcapath|sslverify|sslbackend)|url\.(http|file).*\.insteadof)$";

pub(crate) fn check_out(users: &Git<'_>, source: &str, clone: &Utf8Path) -> Result<()> {
    if !clone.join(".gitmodules").is_file() {
        return Ok(());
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
    for (key, value) in users.settings(clone, &["--get-regexp", OF_THE_NETWORK])? {
        if !key.contains('@') {
            let _ = users.run(
                &home,
                &["config", "--file", ".gitconfig", "--add", &key, &value],
            )?;
        }
    }
    let mut anonymous = users.clone();
    (anonymous.protocols, anonymous.anonymous_home) = (
        users.protocols.trim_end_matches(":ssh"),
        Some(home.as_path()),
    );
    let checked_out = Submodules {
        users,
        anonymous,
        owner: owner_of(&origin),
    }
    .check_out(clone, MOST_LEVELS);
    files::remove_tree(&home)?;
    checked_out
}

struct Submodules<'a> {
    users: &'a Git<'a>,
    anonymous: Git<'a>,
    owner: Option<String>,
}

impl Submodules<'_> {
    fn check_out(&self, repository: &Utf8Path, levels: usize) -> Result<()> {
        let paths = self.users.settings(
            repository,
            &[
                "--file",
                ".gitmodules",
                "--get-regexp",
                r"^submodule\..*\.path$",
            ],
        )?;
        if paths.is_empty() {
            return Ok(());
        }
        let levels = levels.checked_sub(1).ok_or_else(|| {
            Error::input(
                format!("submodules are nested more than {MOST_LEVELS} deep"),
                "check them for a cycle",
            )
        })?;
        // This makes relative addresses whole, and passes over entries that the commit has no submodule for.
        self.users
            .run(repository, &["submodule", "--quiet", "init"])?
            .map_err(|log| failure("a submodule", &log))?;
        let urls = self.users.settings(
            repository,
            &["--local", "--get-regexp", r"^submodule\..*\.url$"],
        )?;
        // Each is made inactive until its turn, since one path can match those of others.
        let set = |key: &str, value: &str| {
            self.users
                .run(repository, &["config", "--", key, value])
                .map(drop)
        };
        let name = |key: &str| {
            key.rsplit_once('.')
                .map(|(name, _)| name.to_owned())
                .unwrap_or_default()
        };
        urls.iter()
            .try_for_each(|(key, _)| set(&format!("{}.active", name(key)), "false"))?;
        for (key, url) in &urls {
            let Some((_, path)) = paths.iter().find(|(other, _)| name(other) == name(key)) else {
                continue;
            };
            let is_own = self.owner.is_some() && owner_of(url) == self.owner;
            let shown = url_without_secrets(url);
            if !is_own {
                set(key, &over_https(&shown))?;
            }
            set(&format!("{}.active", name(key)), "true")?;
            let git = if is_own { self.users } else { &self.anonymous };
            let update = [
                "--literal-pathspecs",
                "submodule",
                "--quiet",
                "update",
                "--checkout",
                "--",
                path,
            ];
            git.run(repository, &update)?.map_err(|log| match failure(&format!("the submodule {shown}"), &log) {
                Error::Input(Problem { message, .. }) if !is_own => Error::input(
                    message,
                    "a submodule of another host or owner is cloned without your credentials; if you trust the \
                     project, clone it yourself and build its folder",
                ),
                other => other,
            })?;
            if let Some(folder) =
                files::contained(repository, path).filter(|folder| folder.join(".git").exists())
            {
                self.check_out(&folder, levels)?;
            }
        }
        Ok(())
    }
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
}

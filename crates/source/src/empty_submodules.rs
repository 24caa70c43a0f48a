//! Fills the submodules that a folder or an archive has left empty, where their commits are known.

use buildmend_downloads::{Downloads, gitlinks};
use buildmend_host::{files, programs};
use buildmend_model::secrets::url_without_secrets;
use buildmend_model::{Result, Source};
use buildmend_provision::Provisioner;
use camino::Utf8Path;
use url::Url;

use crate::obtained::{EmptySubmodule, Obtained};
use crate::submodules::over_https;

const MOST_LEVELS: usize = 16;

/// Gives those that stay empty.
pub fn fill(
    provisioner: &Provisioner,
    downloads: &Downloads,
    source: &Obtained,
    copy: &Utf8Path,
) -> Result<Vec<EmptySubmodule>> {
    // A clone has had its own checked out.
    if matches!(source.exact, Source::Git { .. }) {
        return Ok(source.uncloned.clone());
    }
    if !copy.join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let Ok(git) = provisioner.git() else {
        return Ok(Vec::new());
    };
    let directory = source
        .repository
        .as_ref()
        .map_or_else(|| copy.join(".git"), |repository| repository.copy.clone());
    // Its settings have been cut down to harmless ones.
    let is_a_repository = directory
        .symlink_metadata()
        .is_ok_and(|directory| directory.is_dir());
    let ask = |arguments: &[&str]| {
        let options = [
            format!("--git-dir={directory}"),
            format!("--work-tree={copy}"),
            "--no-optional-locks".into(),
        ];
        let arguments = Vec::from_iter(
            options
                .iter()
                .map(String::as_str)
                .chain(["-C", copy.as_str()])
                .chain(arguments.iter().copied()),
        );
        is_a_repository
            .then(|| programs::ask(&git, &arguments))
            .flatten()
            .unwrap_or_default()
    };
    let (commits, origin) = (
        gitlinks(&ask(&["ls-files", "-z", "--stage"])),
        ask(&["config", "remote.origin.url"]),
    );
    let mut filler = Filler {
        git: &git,
        downloads,
        copy,
        empty: Vec::new(),
    };
    filler.fill("".into(), &commits, &origin, MOST_LEVELS);
    provisioner.reporter.proceed().map(|()| filler.empty)
}

struct Filler<'a> {
    git: &'a Utf8Path,
    downloads: &'a Downloads,
    copy: &'a Utf8Path,
    empty: Vec<EmptySubmodule>,
}

impl Filler<'_> {
    fn fill(
        &mut self,
        within: &Utf8Path,
        commits: &[(String, String)],
        origin: &str,
        levels: usize,
    ) {
        let Some(file) =
            files::contained(self.copy, within.join(".gitmodules")).filter(|_| levels > 0)
        else {
            return;
        };
        let listing = programs::ask(
            self.git,
            &["config", "-z", "--list", "--file", file.as_str()],
        )
        .unwrap_or_default();
        let settings: Vec<(&str, &str)> = listing
            .split('\0')
            .filter_map(|setting| setting.split_once('\n'))
            .collect();
        for (name, path) in settings
            .iter()
            .filter_map(|(key, path)| Some((key.strip_suffix(".path")?, *path)))
        {
            let setting = |key: &str| {
                settings
                    .iter()
                    .find(|(own, _)| *own == format!("{name}.{key}"))
                    .map(|(_, value)| *value)
            };
            let (whole, commit) = (
                within.join(path),
                commits
                    .iter()
                    .find(|(own, _)| own == path)
                    .map(|(_, commit)| commit),
            );
            let folder = files::contained(self.copy, &whole);
            let is_empty = folder
                .as_ref()
                .map_or(!self.copy.join(&whole).exists(), |folder| {
                    folder.is_dir() && files::names_in(folder).is_empty()
                });
            if !is_empty || setting("update") == Some("none") {
                continue;
            }
            let url = setting("url").and_then(|url| address(url, origin));
            match folder.zip(commit).zip(url) {
                Some(((folder, commit), url)) => {
                    match self.downloads.check_out(&url, commit, &folder) {
                        Ok(nested) => self.fill(&whole, &nested, url.as_str(), levels - 1),
                        Err(refusal) => self.empty.push(EmptySubmodule {
                            path: whole,
                            refusal: Some(refusal),
                        }),
                    }
                }
                None => self.empty.push(EmptySubmodule {
                    path: whole,
                    refusal: None,
                }),
            }
        }
    }
}

/// A relative one is read from the address of the repository itself.
fn address(written: &str, origin: &str) -> Option<Url> {
    let of_the_web = |text: &str| {
        Url::parse(&over_https(&url_without_secrets(text)))
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
    };
    match written.starts_with("./") || written.starts_with("../") {
        true => of_the_web(&format!("{}/", origin.trim_end_matches('/')))?
            .join(written)
            .ok(),
        false => of_the_web(written),
    }
}

#[cfg(test)]
#[test]
fn an_address_is_made_whole_and_needs_no_key() {
    let address = |written| address(written, "git@code.example:ann/a.git").map(String::from);
    assert_eq!(
        address("../b.git").unwrap(),
        "https://code.example/ann/b.git"
    );
    assert_eq!(
        address("git@code.example:bo/c").unwrap(),
        "https://code.example/bo/c"
    );
    assert_eq!((address("/home/ann/d"), address("file:///d")), (None, None));
}

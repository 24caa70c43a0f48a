//! Gets an sdist from a Python index. pip would run its `setup.py` to do that.

use std::cmp::Reverse;

use buildmend_host::{files, programs};
use buildmend_model::{Error, Reporter, Request, Result, Tool, is_archive_name, names};
use buildmend_network::registries::{PipConfig, Registry};
use buildmend_network::{Http, Page};
use camino::Utf8PathBuf;
use html5gum::{Token, Tokenizer};
use jiff::Timestamp;
use pep440_rs::{Version, VersionSpecifiers};
use serde::Deserialize;
use url::Url;

use crate::archives::RemoteArchive;
use buildmend_model::names::normalised_name;

const ACCEPT: &str = "application/vnd.pypi.simple.v1+json, text/html;q=0.1";

#[derive(Deserialize)]
struct Listing {
    files: Vec<File>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    filename: String,
    url: String,
    hashes: Hashes,
    /// False, true, or the reason.
    yanked: serde_json::Value,
    upload_time: Option<Timestamp>,
    requires_python: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Hashes {
    sha256: String,
}

impl File {
    fn is_offered(&self) -> bool {
        matches!(
            self.yanked,
            serde_json::Value::Null | serde_json::Value::Bool(false)
        )
    }
}

/// The Python that the request names, which a release must suit. Without one, a Python is found that suits the release.
pub(crate) fn python_of(request: &Request) -> Option<Version> {
    let of_the_environment = || {
        let path = request.python.as_ref()?;
        let program = if path.is_dir() {
            path.join("bin/python")
        } else {
            path.clone()
        };
        programs::ask(
            program,
            &[
                "-I",
                "-S",
                "-c",
                "import platform; print(platform.python_version())",
            ],
        )
    };
    // A pin such as 3.9 stands for its last release.
    let whole = |pin: &str| {
        if pin.matches('.').count() == 1 {
            format!("{pin}.99")
        } else {
            pin.into()
        }
    };
    request
        .pinned(Tool::Python)
        .filter(|pin| pin.contains('.'))
        .map(whole)
        .or_else(of_the_environment)?
        .parse()
        .ok()
}

/// `version` is one version or, for a requirement, a range such as `>=1.16`.
pub(crate) fn look_up(
    name: &str,
    version: Option<&str>,
    python: Option<&Version>,
    reporter: &Reporter,
) -> Result<RemoteArchive> {
    let config = PipConfig::read()?;
    let (mut servers, mut sdists, mut refusal, mut is_known) =
        (Vec::new(), Vec::new(), None, false);
    let links = config
        .links()
        .into_iter()
        .map(|links| (links.address.clone(), links, false));
    let indexes = config.indexes()?.into_iter().map(|index| {
        (
            index.url(&format!("{}/", normalised_name(name))),
            index,
            true,
        )
    });
    for (page, server, is_an_index) in links.chain(indexes) {
        let files = match read_page(&server, &page, reporter)? {
            Page::Found(address, text) => files_in(&text, &address),
            Page::Absent => continue,
            // Some say so of every name that they lack.
            Page::Forbidden => {
                refusal = Some(format!(
                    "the Python index at {} answers 403 Forbidden",
                    server.host()
                ));
                continue;
            }
        };
        sdists.extend(
            files
                .into_iter()
                .filter_map(|file| Some((version_of(name, &file)?, file, servers.len()))),
        );
        servers.push(server);
        is_known |= is_an_index || !sdists.is_empty();
        if is_an_index && config.stops_at_the_first_index() {
            break;
        }
    }
    if !is_known {
        let absent = Error::input(
            format!("there is no Python package named {name}"),
            "check the spelling",
        );
        return Err(refusal.map_or(absent, |why| {
            Error::machine(why, "check the login for it, and the package's name")
        }));
    }
    let suits = |file: &File| {
        let required = file
            .requires_python
            .as_ref()
            .and_then(|text| text.parse::<VersionSpecifiers>().ok());
        required
            .zip(python)
            .is_none_or(|(required, python)| required.contains(python))
    };
    let newest_of = |allowed: &VersionSpecifiers| {
        let sdists = sdists
            .iter()
            .filter(|(version, ..)| allowed.contains(version));
        sdists.max_by_key(|(version, file, index)| {
            (
                suits(file),
                file.is_offered(),
                !version.any_prerelease(),
                version,
                Reverse(index),
            )
        })
    };
    let (newest, ..) = newest_of(&VersionSpecifiers::empty()).ok_or_else(|| {
        Error::input(
            format!("{name} is published only as wheels, with no source"),
            "build it from its git URL",
        )
    })?;
    let allowed = version.map(|text| {
        if names::is_version(text) {
            format!("=={text}")
        } else {
            text.into()
        }
    });
    let (version, file, index) = allowed
        .unwrap_or_default()
        .parse()
        .ok()
        .and_then(|allowed| newest_of(&allowed))
        .ok_or_else(|| {
            let message = format!(
                "{name} has no source for version {}",
                version.unwrap_or_default()
            );
            Error::input(message, format!("its newest is pypi:{name}=={newest}"))
        })?;
    let http = Http::new(servers.swap_remove(*index), reporter)?;
    let garbled = |_| {
        Error::unreachable(
            &http.registry.name,
            &format!("it gives no usable address for {name}"),
        )
    };
    let url = Url::parse(&file.url).map_err(garbled)?;
    // A plain web server lists no hashes. The record then holds the hash of what came.
    let sha256 = Some(file.hashes.sha256.clone()).filter(|hash| names::is_sha256(hash));
    Ok(RemoteArchive {
        http,
        url,
        version: Some(version.to_string()),
        sha256,
        released: file.upload_time,
    })
}

/// Those that are neither yanked nor pre-releases, in no order.
pub fn python_releases(name: &str, reporter: &Reporter) -> Result<Vec<String>> {
    let mut versions = Vec::new();
    for index in PipConfig::read()?.indexes()? {
        let Page::Found(address, text) = read_page(
            &index,
            &index.url(&format!("{}/", normalised_name(name))),
            reporter,
        )?
        else {
            continue;
        };
        let of_a_wheel = |file: &File| {
            file.filename
                .strip_suffix(".whl")?
                .split('-')
                .nth(1)?
                .parse()
                .ok()
        };
        let files = files_in(&text, &address)
            .into_iter()
            .filter(File::is_offered);
        let releases =
            files.filter_map(|file| version_of(name, &file).or_else(|| of_a_wheel(&file)));
        versions.extend(
            releases
                .filter(|version| !version.any_prerelease())
                .map(|version| version.to_string()),
        );
    }
    Ok(versions)
}

/// A folder of this machine is read as a page that lists its files.
fn read_page(server: &Registry, page: &Url, reporter: &Reporter) -> Result<Page> {
    let Some(path) = page.to_file_path().ok().filter(|_| page.scheme() == "file") else {
        return Http::new(server.clone(), reporter)?.get_page(page, ACCEPT);
    };
    let path = Utf8PathBuf::try_from(path).map_err(camino::FromPathBufError::into_io_error)?;
    let link = |name: String| {
        Some(format!(
            "<a href=\"{}\"></a>",
            Url::from_file_path(path.join(name)).ok()?
        ))
    };
    let listing = || {
        path.is_dir().then(|| {
            files::names_in(&path)
                .into_iter()
                .filter_map(link)
                .collect::<String>()
                .into_bytes()
        })
    };
    let text = fs_err::read(path.join("index.html"))
        .or_else(|_| fs_err::read(&path))
        .ok()
        .or_else(listing);
    Ok(text.map_or(Page::Absent, |text| Page::Found(page.clone(), text)))
}

/// The files on a project's page, in JSON or in HTML, each with its whole address.
fn files_in(page: &[u8], address: &Url) -> Vec<File> {
    let mut base = address.clone();
    let files = serde_json::from_slice::<Listing>(page)
        .map(|listing| listing.files)
        .unwrap_or_else(|_| {
            let tags = Tokenizer::new(page).flatten().filter_map(|token| {
                if let Token::StartTag(tag) = token {
                    Some(tag)
                } else {
                    None
                }
            });
            let mut files = Vec::new();
            for tag in tags {
                let attribute = |name: &str| {
                    tag.attributes
                        .get(name.as_bytes())
                        .map(|value| String::from_utf8_lossy(value).into_owned())
                };
                match (tag.name.as_slice(), attribute("href")) {
                    (b"base", Some(href)) => base = address.join(&href).unwrap_or(base.clone()),
                    (b"a", Some(href)) => {
                        let (url, fragment) = href.split_once('#').unwrap_or((&href, ""));
                        let name = url
                            .split('?')
                            .next()
                            .unwrap_or(url)
                            .rsplit('/')
                            .next()
                            .unwrap_or(url);
                        files.push(File {
                            filename: percent_encoding::percent_decode_str(name)
                                .decode_utf8_lossy()
                                .into(),
                            url: url.into(),
                            hashes: Hashes {
                                sha256: fragment.strip_prefix("sha256=").unwrap_or_default().into(),
                            },
                            yanked: attribute("data-yanked").is_some().into(),
                            upload_time: None,
                            requires_python: attribute("data-requires-python"),
                        });
                    }
                    _ => {}
                }
            }
            files
        });
    // A server must not name a file of this machine.
    let whole = |file: File| {
        let url = base
            .join(&file.url)
            .ok()
            .filter(|url| url.scheme() != "file" || address.scheme() == "file")?;
        Some(File {
            url: url.into(),
            ..file
        })
    };
    files.into_iter().filter_map(whole).collect()
}

/// The version in the name of one of the project's sdists. Names may differ in case and punctuation, but not in length.
fn version_of(name: &str, file: &File) -> Option<Version> {
    let (head, rest) = file.filename.split_at_checked(name.len())?;
    let is_own =
        |rest: &&str| normalised_name(head) == normalised_name(name) && is_archive_name(rest);
    let rest = rest.strip_prefix('-').filter(is_own)?;
    rest.split(".tar")
        .next()?
        .trim_end_matches(".zip")
        .trim_end_matches(".tgz")
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_mirrors_html_page_lists_its_sdists() {
        let page = br#"<A data-requires-python="&gt;=3.9" HREF='../../p/My_Lib-1.2.tar.gz#sha256=ab'>it</A>
            <a href="file:///my_lib-2.tar.gz">my_lib-2.tar.gz</a>
            <a href="/p/my_lib-1.2-py3-none-any.whl#sha256=cd">my_lib-1.2-py3-none-any.whl</a>"#;
        let files = files_in(
            page,
            &"https://example.com/a/simple/my-lib/".parse().unwrap(),
        );
        let versions: Vec<_> = files
            .iter()
            .map(|file| version_of("my-lib", file).map(|v| v.to_string()))
            .collect();
        assert_eq!(versions, [Some("1.2".into()), None]);
        assert_eq!(
            (files[0].url.as_str(), files[0].requires_python.as_deref()),
            ("https://example.com/a/p/My_Lib-1.2.tar.gz", Some(">=3.9"))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn only_the_projects_own_sdists_have_a_version(filename in r"(a-b|A_b|a-c|é)(-|_|é)(1|\.|rc|-|x){0,4}(\.tar\.gz|\.ZIP|\.tbz2|\.whl)") {
            if version_of("a-b", &File { filename: filename.clone(), ..File::default() }).is_some() {
                prop_assert!(normalised_name(&filename).starts_with("a-b-") && !filename.ends_with(".whl"), "{}", filename);
            }
        }
    }
}

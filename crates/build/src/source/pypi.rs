//! Gets an sdist from a Python index. pip would run its `setup.py` to do that.

use std::cmp::Reverse;

use buildmend_model::{Error, Reporter, Result, is_archive_name, names};
use buildmend_network::Http;
use buildmend_network::registries::PipConfig;
use jiff::Timestamp;
use pep440_rs::{Version, VersionSpecifiers};
use regex::Regex;
use serde::Deserialize;

use super::archives::RemoteArchive;
use crate::systems::normalised_name;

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
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Hashes {
    sha256: String,
}

/// `version` is one version or, for a requirement, a range such as `>=1.16`.
pub(super) fn look_up(name: &str, version: Option<&str>, reporter: &Reporter) -> Result<RemoteArchive> {
    let (mut indexes, mut sdists) = (Vec::new(), Vec::new());
    for index in PipConfig::read()?.indexes()? {
        let (page, http) = (index.url(&format!("{}/", normalised_name(name))), Http::new(index, reporter)?);
        let Some(listing) = http.get(&page, ACCEPT)? else { continue };
        let listed = files_in(&listing).into_iter();
        sdists.extend(listed.filter_map(|file| Some((version_of(name, &file)?, file, indexes.len()))));
        indexes.push((http, page));
    }
    if indexes.is_empty() {
        return Err(Error::input(format!("there is no Python package named {name}"), "check the spelling"));
    }
    let is_offered = |file: &File| matches!(file.yanked, serde_json::Value::Null | serde_json::Value::Bool(false));
    let newest_of = |allowed: &VersionSpecifiers| {
        let sdists = sdists.iter().filter(|(version, ..)| allowed.contains(version));
        sdists
            .max_by_key(|(version, file, index)| (is_offered(file), !version.any_prerelease(), version, Reverse(index)))
    };
    let (newest, ..) = newest_of(&VersionSpecifiers::empty()).ok_or_else(|| {
        Error::input(format!("{name} is published as wheels alone, with no source"), "build it from its git URL")
    })?;
    let allowed = version.map(|text| if names::is_version(text) { format!("=={text}") } else { text.into() });
    let (version, file, index) =
        allowed.unwrap_or_default().parse().ok().and_then(|allowed| newest_of(&allowed)).ok_or_else(|| {
            let message = format!("{name} has no source for version {}", version.unwrap_or_default());
            Error::input(message, format!("its newest is pypi:{name}=={newest}"))
        })?;
    let (http, page) = indexes.swap_remove(*index);
    let garbled = |_| Error::unreachable(&http.registry.name, &format!("it gives no usable address for {name}"));
    let url = page.join(&file.url).map_err(garbled)?;
    // A plain web server lists no hashes. The record then holds the hash of what came.
    let sha256 = Some(file.hashes.sha256.clone()).filter(|hash| names::is_sha256(hash));
    Ok(RemoteArchive { http, url, version: Some(version.to_string()), sha256, released: file.upload_time })
}

/// The files on a project's page, in JSON or, from a mirror that has no other form, in HTML.
fn files_in(page: &[u8]) -> Vec<File> {
    if let Ok(listing) = serde_json::from_slice::<Listing>(page) {
        return listing.files;
    }
    let Ok(link) = Regex::new(r#"<a [^>]*?href="([^"\#]+)(?:\#sha256=(\w+))?[^>]*>\s*([^<\s]+)"#) else {
        return Vec::new();
    };
    let file = |link: regex::Captures<'_>| File {
        filename: link[3].into(),
        url: link[1].replace("&amp;", "&"),
        hashes: Hashes { sha256: link.get(2).map_or("", |hash| hash.as_str()).into() },
        yanked: link[0].contains("data-yanked").into(),
        upload_time: None,
    };
    link.captures_iter(&String::from_utf8_lossy(page)).map(file).collect()
}

/// The version in the name of one of the project's sdists. Names may differ in case and punctuation, but not in length.
fn version_of(name: &str, file: &File) -> Option<Version> {
    let (head, rest) = file.filename.split_at_checked(name.len())?;
    let is_own = |rest: &&str| normalised_name(head) == normalised_name(name) && is_archive_name(rest);
    let rest = rest.strip_prefix('-').filter(is_own)?;
    rest.split(".tar").next()?.trim_end_matches(".zip").trim_end_matches(".tgz").parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_mirrors_html_page_lists_its_sdists() {
        let page =
            br#"<a href="../../p/My_Lib-1.2.tar.gz#sha256=ab" data-requires-python="&gt;=3.9">My_Lib-1.2.tar.gz</a>
            <a href="/p/my_lib-1.2-py3-none-any.whl#sha256=cd">my_lib-1.2-py3-none-any.whl</a>"#;
        let versions: Vec<_> =
            files_in(page).iter().map(|file| version_of("my-lib", file).map(|v| v.to_string())).collect();
        assert_eq!(versions, [Some("1.2".into()), None]);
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

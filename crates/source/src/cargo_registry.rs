//! Gets a published crate from the sparse index that the user's Cargo is set to use.

use buildmend_model::{Error, Reporter, Result, names};
use buildmend_network::Http;
use buildmend_network::registries::CargoConfig;
use jiff::Timestamp;
use serde::Deserialize;
use url::Url;

use crate::archives::RemoteArchive;

#[derive(Deserialize)]
struct Entry {
    name: String,
    vers: String,
    cksum: String,
    #[serde(default)]
    yanked: bool,
    pubtime: Option<Timestamp>,
}

pub(crate) fn look_up(
    name: &str,
    version: Option<&str>,
    reporter: &Reporter,
) -> Result<RemoteArchive> {
    let http = Http::new(CargoConfig::read()?.index()?, reporter)?;
    let get = |path: &str| http.get(&http.registry.url(path), "*/*");
    let garbled = || Error::unreachable(&http.registry.name, "its answer is not a Cargo index");
    let spellings = [
        name.to_owned(),
        name.replace('-', "_"),
        name.replace('_', "-"),
    ]
    .map(|name| name.to_lowercase());
    let mut listing = None;
    for (tried, spelling) in spellings.iter().enumerate() {
        if listing.is_none() && !spellings[..tried].contains(spelling) {
            listing = get(&index_path(spelling))?;
        }
    }
    let listing = listing.ok_or_else(|| {
        Error::input(
            format!("there is no crate named {name}"),
            "check the spelling",
        )
    })?;
    let entries: Vec<Entry> = listing
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect();
    let newest = choose(&entries, None)
        .or(entries.last())
        .ok_or_else(garbled)?;
    let entry = choose(&entries, version).ok_or_else(|| {
        let message = format!(
            "{name} has no version {}",
            version.unwrap_or("that is not yanked")
        );
        Error::input(
            message,
            format!("its newest is crate:{name}@{}", newest.vers),
        )
    })?;
    if !names::is_sha256(&entry.cksum) || !names::is_version(&entry.vers) {
        return Err(garbled());
    }
    let config: serde_json::Value = get("config.json")?
        .and_then(|json| serde_json::from_slice(&json).ok())
        .ok_or_else(garbled)?;
    let url = config["dl"]
        .as_str()
        .and_then(|template| download_url(template, entry))
        .ok_or_else(garbled)?;
    // Cargo then sends the token wherever the index has its files.
    let mut http = http;
    if config["auth-required"] == true {
        http.registry.address = url.clone();
    }
    let (version, sha256) = (Some(entry.vers.clone()), Some(entry.cksum.clone()));
    Ok(RemoteArchive {
        http,
        url,
        version,
        sha256,
        released: entry.pubtime,
    })
}

/// The file of an index that lists `name`, which is ASCII.
pub fn index_path(name: &str) -> String {
    format!("{}/{name}", index_folder(name)).to_lowercase()
}

fn index_folder(name: &str) -> String {
    match name.len() {
        0..=2 => name.len().to_string(),
        3 => format!("3/{}", &name[..1]),
        _ => format!("{}/{}", &name[..2], &name[2..4]),
    }
}

/// The very version asked for, even if yanked; else the newest that starts with it, a release before a pre-release.
fn choose<'e>(entries: &'e [Entry], wanted: Option<&str>) -> Option<&'e Entry> {
    let is_exact = |entry: &&Entry| {
        wanted.is_some_and(|wanted| {
            entry.vers == wanted || entry.vers.split('+').next() == Some(wanted)
        })
    };
    entries.iter().find(is_exact).or_else(|| {
        let fits = |entry: &&Entry| {
            !entry.yanked && wanted.is_none_or(|start| entry.vers.starts_with(&format!("{start}.")))
        };
        let order = |entry: &&Entry| {
            semver::Version::parse(&entry.vers)
                .ok()
                .map(|version| (version.pre.is_empty(), version))
        };
        entries.iter().filter(fits).max_by_key(order)
    })
}

fn download_url(template: &str, entry: &Entry) -> Option<Url> {
    let prefix = index_folder(Some(&entry.name).filter(|name| names::is_package(name))?);
    let template = if template.contains('{') {
        template.into()
    } else {
        format!("{template}/{{crate}}/{{version}}/download")
    };
    let markers = [
        ("{crate}", &entry.name),
        ("{version}", &entry.vers),
        ("{prefix}", &prefix),
        ("{lowerprefix}", &prefix.to_lowercase()),
        ("{sha256-checksum}", &entry.cksum),
    ];
    markers
        .iter()
        .fold(template, |url, (marker, value)| url.replace(marker, value))
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_chosen_as_a_user_would_expect() {
        let versions = [
            ("0.9.0", false),
            ("0.10.0+zstd.1", false),
            ("0.10.1", true),
            ("1.0.0-rc.1", false),
        ];
        let entries = versions.map(|(vers, yanked)| Entry {
            name: "a".into(),
            vers: vers.into(),
            cksum: String::new(),
            yanked,
            pubtime: None,
        });
        let chosen = |wanted| choose(&entries, wanted).map(|entry| entry.vers.as_str());
        assert_eq!(chosen(None), Some("0.10.0+zstd.1"));
        assert_eq!(chosen(Some("0.10.0")), Some("0.10.0+zstd.1"));
        assert_eq!(chosen(Some("0.10.1")), Some("0.10.1"));
        assert_eq!(chosen(Some("0.9")), Some("0.9.0"));
        assert_eq!(chosen(Some("0.1")), None);
    }
}

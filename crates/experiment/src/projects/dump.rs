//! The Rust registry's database dump: a tar of CSV tables, which is read as a stream.

use std::collections::HashMap;
use std::io::{self, Read};

use buildmend_host::files;
use buildmend_model::{Error, Result, names};
use camino::Utf8Path;
use semver::Version;
use serde::Deserialize;

#[derive(Debug, Clone, Copy)]
pub enum Pick {
    /// The most downloaded.
    Top(usize),
    Random {
        count: usize,
        seed: u64,
    },
}

#[derive(Debug, Default)]
struct Crate {
    name: String,
    downloads: u64,
    newest: Option<Version>,
}

#[derive(Deserialize)]
struct CrateRow {
    id: u64,
    name: String,
    /// Only in dumps from before it had a table of its own.
    downloads: Option<u64>,
}

#[derive(Deserialize)]
struct DownloadsRow {
    crate_id: u64,
    downloads: u64,
}

#[derive(Deserialize)]
struct VersionRow {
    crate_id: u64,
    num: String,
    yanked: String,
}

/// Sources for the crates picked, each at its newest version that is not yanked. `path` is the `.tar.gz`, or its folder.
pub(super) fn crates(path: &Utf8Path, pick: Pick) -> Result<Vec<String>> {
    let hint = "give the registry's db-dump.tar.gz, or the folder that it unpacks to";
    let all = read(path).map_err(|error| Error::input(format!("cannot read the dump {path}: {error}"), hint))?;
    let mut crates: Vec<(u64, String, Version)> = all
        .into_values()
        .filter(|each| names::is_package(&each.name))
        .filter_map(|each| Some((each.downloads, each.name, each.newest?)))
        .collect();
    let count = match pick {
        Pick::Top(count) => {
            crates.sort_by(|one, other| other.0.cmp(&one.0).then_with(|| one.1.cmp(&other.1)));
            count
        }
        Pick::Random { count, seed } => {
            // By hash, so that a seed picks much the same crates from a later dump, and in any release.
            crates.sort_by_cached_key(|(_, name, _)| files::short_hash(format!("{seed} {name}")));
            count
        }
    };
    if crates.is_empty() {
        return Err(Error::input(format!("{path} has no crates.csv and versions.csv that list a crate"), hint));
    }
    Ok(crates.iter().take(count).map(|(_, name, version)| format!("crate:{name}@{version}")).collect())
}

fn read(path: &Utf8Path) -> io::Result<HashMap<u64, Crate>> {
    let mut crates = HashMap::new();
    if path.is_dir() {
        let folder = if path.join("data").is_dir() { path.join("data") } else { path.into() };
        for name in files::names_in(&folder) {
            read_table(&name, fs_err::File::open(folder.join(&name))?, &mut crates)?;
        }
    } else {
        for entry in tar::Archive::new(flate2::read::MultiGzDecoder::new(std::fs::File::open(path)?)).entries()? {
            let entry = entry?;
            let name = entry.path()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
            read_table(&name, entry, &mut crates)?;
        }
    }
    Ok(crates)
}

fn read_table(name: &str, table: impl Read, crates: &mut HashMap<u64, Crate>) -> io::Result<()> {
    let mut rows = csv::Reader::from_reader(table);
    let read = match name {
        "crates.csv" => rows.deserialize().try_for_each(|row| {
            let CrateRow { id, name, downloads } = row?;
            let known = crates.entry(id).or_default();
            (known.name, known.downloads) = (name, downloads.unwrap_or(known.downloads));
            Ok(())
        }),
        "crate_downloads.csv" => rows.deserialize().try_for_each(|row| {
            row.map(|DownloadsRow { crate_id, downloads }| crates.entry(crate_id).or_default().downloads = downloads)
        }),
        "versions.csv" => rows.deserialize().try_for_each(|row| {
            let VersionRow { crate_id, num, yanked } = row?;
            let version = Version::parse(&num).ok().filter(|_| !yanked.starts_with('t'));
            let newest = &mut crates.entry(crate_id).or_default().newest;
            *newest = newest.take().into_iter().chain(version).max_by_key(|each| (each.pre.is_empty(), each.clone()));
            Ok(())
        }),
        _ => Ok(()),
    };
    read.map_err(|error: csv::Error| io::Error::other(format!("{name}: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_dump<T>(tables: &[(&str, &str)], use_it: impl Fn(&Utf8Path) -> T) -> T {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(file.as_file(), Default::default()));
        for (name, text) in tables {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            tar.append_data(&mut header, format!("2026-01-01-020000/data/{name}"), text.as_bytes()).unwrap();
        }
        tar.into_inner().unwrap().finish().unwrap();
        use_it(file.path().try_into().unwrap())
    }

    const TABLES: [(&str, &str); 3] = [
        (
            "versions.csv",
            "crate_id,num,yanked\n1,1.9.0,f\n1,1.10.0,f\n1,2.0.0-rc.1,f\n1,1.11.0,t\n2,0.1.0-a,f\n3,1.0.0,t\n4,0.0.1,f\n",
        ),
        ("crate_downloads.csv", "crate_id,downloads\n1,50\n2,900\n3,5000\n4,1\n"),
        ("crates.csv", "id,readme,name\n1,\"two\nlines, \"\"quoted\"\"\",one\n2,,two\n3,,gone\n4,,rare\n"),
    ];

    #[test]
    fn the_top_are_the_most_downloaded_at_their_newest_release() {
        let top = with_dump(&TABLES, |path| crates(path, Pick::Top(2)).unwrap());
        assert_eq!(top, ["crate:two@0.1.0-a", "crate:one@1.10.0"]);
    }

    #[test]
    fn a_seed_decides_the_random_ones() {
        let pick = |seed| with_dump(&TABLES, |path| crates(path, Pick::Random { count: 2, seed }).unwrap());
        assert_eq!((pick(1).len(), pick(1)), (2, pick(1)));
        assert!((2..10).any(|seed| pick(seed) != pick(1)));
    }

    #[test]
    fn a_table_without_its_columns_is_named() {
        let error = with_dump(&[("versions.csv", "a\n1\n")], |path| crates(path, Pick::Top(1)).unwrap_err());
        assert!(error.to_string().contains("versions.csv") && error.to_string().contains("crate_id"), "{error}");
    }
}

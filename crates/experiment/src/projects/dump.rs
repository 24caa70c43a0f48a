//! The Rust registry's database dump: a tar of CSV tables, which is read as a stream.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};

use buildmend_host::files;
use buildmend_model::{Error, Result, names};
use camino::Utf8Path;
use semver::Version;
use serde::Deserialize;

use super::Pick;

#[derive(Debug, Default)]
struct Crate {
    name: String,
    downloads: u64,
    /// With its id.
    newest: Option<(Version, u64)>,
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
    #[serde(default)]
    id: u64,
    crate_id: u64,
    num: String,
    yanked: String,
}

#[derive(Deserialize)]
struct DependencyRow {
    version_id: u64,
    crate_id: u64,
    /// 2 is for tests.
    kind: u8,
    optional: String,
}

/// Sources for the crates picked, each at its newest version that is not yanked. `path` is the `.tar.gz`, or its folder.
pub(super) fn crates(path: &Utf8Path, dependency: Option<&str>, pick: Pick) -> Result<Vec<String>> {
    let hint = "give the registry's db-dump.tar.gz, or the folder that it unpacks to";
    let unreadable = |error| {
        Error::input(format!("cannot read the dump {path}: {error}"), hint).with_source(error)
    };
    let mut all = HashMap::new();
    each_table(path, &mut |name, table| read_table(name, table, &mut all)).map_err(unreadable)?;
    all.retain(|_, each| names::is_package(&each.name) && each.newest.is_some());
    if all.is_empty() {
        return Err(Error::input(
            format!("{path} has no crates.csv and versions.csv that list a crate"),
            hint,
        ));
    }
    if let Some(name) = dependency.map(|name| name.trim_start_matches("crate:")) {
        let plain = |name: &str| name.to_lowercase().replace('_', "-");
        let id = all
            .iter()
            .find(|(_, each)| plain(&each.name) == plain(name))
            .map(|(id, _)| *id);
        let id = id.ok_or_else(|| {
            Error::input(
                format!("{path} has no crate named {name}"),
                "check the spelling",
            )
        })?;
        // The tables come in any order, and this one is too large to keep until the crate's id is known.
        let releases = releases_that_need(path, id).map_err(unreadable)?;
        all.retain(|_, each| {
            each.newest
                .as_ref()
                .is_some_and(|(_, release)| releases.contains(release))
        });
        if all.is_empty() {
            return Err(Error::input(
                format!("no crate's newest release needs {name}"),
                "list its dependents with --projects",
            ));
        }
    }
    let ranked = all.into_values().filter_map(
        |Crate {
             name,
             downloads,
             newest,
         }| {
            let source = format!("crate:{name}@{}", newest?.0);
            Some((downloads, name, source))
        },
    );
    Ok(pick.among(ranked.collect()))
}

/// Those that need it only for their tests or an optional feature would be built without it.
fn releases_that_need(path: &Utf8Path, id: u64) -> io::Result<HashSet<u64>> {
    let mut releases = HashSet::new();
    each_table(path, &mut |name, table| {
        if name == "dependencies.csv" {
            for row in csv::Reader::from_reader(table).deserialize() {
                let DependencyRow {
                    version_id,
                    crate_id,
                    kind,
                    optional,
                } = row.map_err(|error| io::Error::other(format!("{name}: {error}")))?;
                releases.extend(
                    (crate_id == id && kind != 2 && !optional.starts_with('t'))
                        .then_some(version_id),
                );
            }
        }
        Ok(())
    })?;
    Ok(releases)
}

fn each_table(
    path: &Utf8Path,
    read: &mut dyn FnMut(&str, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    if path.is_dir() {
        let folder = if path.join("data").is_dir() {
            path.join("data")
        } else {
            path.into()
        };
        return files::names_in(&folder)
            .iter()
            .try_for_each(|name| read(name, &mut fs_err::File::open(folder.join(name))?));
    }
    for entry in tar::Archive::new(flate2::read::MultiGzDecoder::new(std::fs::File::open(
        path,
    )?))
    .entries()?
    {
        let mut entry = entry?;
        let name = entry
            .path()?
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        read(&name, &mut entry)?;
    }
    Ok(())
}

fn read_table(name: &str, table: impl Read, crates: &mut HashMap<u64, Crate>) -> io::Result<()> {
    let mut rows = csv::Reader::from_reader(table);
    let read = match name {
        "crates.csv" => rows.deserialize().try_for_each(|row| {
            let CrateRow {
                id,
                name,
                downloads,
            } = row?;
            let known = crates.entry(id).or_default();
            (known.name, known.downloads) = (name, downloads.unwrap_or(known.downloads));
            Ok(())
        }),
        "crate_downloads.csv" => rows.deserialize().try_for_each(|row| {
            row.map(
                |DownloadsRow {
                     crate_id,
                     downloads,
                 }| crates.entry(crate_id).or_default().downloads = downloads,
            )
        }),
        "versions.csv" => rows.deserialize().try_for_each(|row| {
            let VersionRow {
                id,
                crate_id,
                num,
                yanked,
            } = row?;
            let version = Version::parse(&num)
                .ok()
                .filter(|_| !yanked.starts_with('t'))
                .map(|version| (version, id));
            let newest = &mut crates.entry(crate_id).or_default().newest;
            *newest = newest
                .take()
                .into_iter()
                .chain(version)
                .max_by_key(|each| (each.0.pre.is_empty(), each.clone()));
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
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(
            file.as_file(),
            Default::default(),
        ));
        for (name, text) in tables {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            tar.append_data(
                &mut header,
                format!("2026-01-01-020000/data/{name}"),
                text.as_bytes(),
            )
            .unwrap();
        }
        tar.into_inner().unwrap().finish().unwrap();
        use_it(file.path().try_into().unwrap())
    }

    const TABLES: [(&str, &str); 3] = [
        (
            "versions.csv",
            "crate_id,num,yanked\n1,1.9.0,f\n1,1.10.0,f\n1,2.0.0-rc.1,f\n1,1.11.0,t\n2,0.1.0-a,f\n3,1.0.0,t\n4,0.0.1,f\n",
        ),
        (
            "crate_downloads.csv",
            "crate_id,downloads\n1,50\n2,900\n3,5000\n4,1\n",
        ),
        (
            "crates.csv",
            "id,readme,name\n1,\"two\nlines, \"\"quoted\"\"\",one\n2,,two\n3,,gone\n4,,rare\n",
        ),
    ];

    #[test]
    fn the_top_are_the_most_downloaded_at_their_newest_release() {
        let top = with_dump(&TABLES, |path| crates(path, None, Pick::Top(2)).unwrap());
        assert_eq!(top, ["crate:two@0.1.0-a", "crate:one@1.10.0"]);
    }

    #[test]
    fn dependents_are_those_whose_newest_release_is_built_with_it() {
        let versions = (
            "versions.csv",
            "id,crate_id,num,yanked\n10,1,1.0.0,f\n11,1,2.0.0,f\n20,2,1.0.0,f\n30,3,1.0.0,f\n40,4,1.0.0,f\n",
        );
        let needs = (
            "dependencies.csv",
            "version_id,crate_id,kind,optional\n10,4,0,f\n11,4,2,f\n20,4,1,f\n30,4,0,t\n",
        );
        let tables = [needs, versions, TABLES[1], TABLES[2]];
        assert_eq!(
            with_dump(&tables, |path| crates(path, Some("rare"), Pick::Top(9))
                .unwrap()),
            ["crate:two@1.0.0"]
        );
    }

    #[test]
    fn a_seed_decides_the_random_ones() {
        let pick = |seed| {
            with_dump(&TABLES, |path| {
                crates(path, None, Pick::Random { count: 2, seed }).unwrap()
            })
        };
        assert_eq!((pick(1).len(), pick(1)), (2, pick(1)));
        assert!((2..10).any(|seed| pick(seed) != pick(1)));
    }

    #[test]
    fn a_table_without_its_columns_is_named() {
        let error = with_dump(&[("versions.csv", "a\n1\n")], |path| {
            crates(path, None, Pick::Top(1)).unwrap_err()
        });
        assert!(
            error.to_string().contains("versions.csv") && error.to_string().contains("crate_id"),
            "{error}"
        );
    }
}

//! Ready wheels in a folder `links`, and what an environment holds.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use zip::write::SimpleFileOptions;

use crate::support::Place;

/// `release` is `NAME-VERSION`. In a file's name, `@info` and `@data` stand for the wheel's two own folders.
pub(crate) fn wheel(
    place: &Place,
    release: &str,
    headers: &str,
    files: &[(impl AsRef<str>, &str)],
) {
    let (name, version) = release.split_once('-').unwrap();
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{headers}");
    let mut all: Vec<(&str, &str)> = files
        .iter()
        .map(|(file, text)| (file.as_ref(), *text))
        .collect();
    all.push(("@info/METADATA", &metadata));
    all.push((
        "@info/WHEEL",
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    ));
    let path = |file: &str| {
        file.replace("@info", &format!("{release}.dist-info"))
            .replace("@data", &format!("{release}.data"))
    };
    let record: String = all
        .iter()
        .map(|(file, _)| *file)
        .chain(["@info/RECORD"])
        .map(|file| path(file) + ",,\n")
        .collect();
    all.push(("@info/RECORD", &record));

    fs::create_dir_all(place.path("links")).unwrap();
    let mut zip = zip::ZipWriter::new(
        File::create(place.path(&format!("links/{release}-py3-none-any.whl"))).unwrap(),
    );
    for (file, text) in all {
        zip.start_file(path(file), SimpleFileOptions::default())
            .unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
}

/// One with a single module, whose `VERSION` is the wheel's.
pub(crate) fn small_wheel(place: &Place, release: &str, headers: &str) {
    let (name, version) = release.split_once('-').unwrap();
    wheel(
        place,
        release,
        headers,
        &[(format!("{name}.py"), &format!("VERSION = '{version}'"))],
    );
}

/// The mode and the contents of all that is under a folder, but for uv's lock.
pub(crate) type Snapshot = BTreeMap<PathBuf, (u32, Vec<u8>)>;

pub(crate) fn snapshot(folder: &Path) -> Snapshot {
    let (mut all, mut pending) = (Snapshot::new(), vec![folder.to_owned()]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_name() != ".lock")
        {
            let Ok(kind) = entry.metadata() else { continue };
            let contents = if kind.is_file() {
                fs::read(entry.path()).unwrap_or_default()
            } else {
                Vec::new()
            };
            all.insert(entry.path(), (kind.permissions().mode(), contents));
            if kind.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    all
}

/// The first few paths at which two snapshots differ.
pub(crate) fn differences<'s>(one: &'s Snapshot, other: &'s Snapshot) -> Vec<&'s PathBuf> {
    one.keys()
        .chain(other.keys())
        .filter(|path| one.get(*path) != other.get(*path))
        .take(5)
        .collect()
}

//! `RECORD`, the list of an installed package's files.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use sha2::{Digest, Sha256};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Row {
    /// From the folder that holds the `.dist-info`.
    pub(super) path: Utf8PathBuf,
    hash: String,
    size: String,
}

impl Row {
    pub(super) fn new(path: Utf8PathBuf, contents: &[u8]) -> Self {
        let mut row = Self {
            path,
            hash: String::new(),
            size: String::new(),
        };
        row.set_contents(contents);
        row
    }

    pub(super) fn set_contents(&mut self, bytes: &[u8]) {
        self.hash = format!("sha256={}", URL_SAFE_NO_PAD.encode(Sha256::digest(bytes)));
        self.size = bytes.len().to_string();
    }
}

pub(super) fn read(file: &Utf8Path) -> io::Result<Vec<Row>> {
    parse(&fs_err::read(file)?)
        .map_err(|error| io::Error::other(format!("cannot read {file}: {error}")))
}

fn parse(bytes: &[u8]) -> csv::Result<Vec<Row>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(bytes);
    let mut rows = Vec::new();
    for fields in reader.records() {
        let fields = fields?;
        let field = |number| fields.get(number).unwrap_or_default().to_owned();
        rows.push(Row {
            path: field(0).into(),
            hash: field(1),
            size: field(2),
        });
    }
    Ok(rows)
}

pub(super) fn to_bytes(rows: &[Row]) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record([row.path.as_str(), &row.hash, &row.size])?;
    }
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

/// `path` from `folder`, with no `..` left in it. As in pip, links are not followed.
pub(super) fn resolved(folder: &Utf8Path, path: &Utf8Path) -> Utf8PathBuf {
    let mut result = folder.to_owned();
    for part in path.components() {
        match part {
            Utf8Component::ParentDir => _ = result.pop(),
            Utf8Component::CurDir => {}
            _ => result.push(part),
        }
    }
    result
}

/// The way from `folder` to `file`.
pub(super) fn relative(folder: &Utf8Path, file: &Utf8Path) -> Utf8PathBuf {
    let shared = folder
        .iter()
        .zip(file)
        .take_while(|(one, other)| one == other)
        .count();
    let up = folder.iter().skip(shared).map(|_| "..");
    up.chain(file.iter().skip(shared)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_file_name_survives_a_record(folder in "(/[ab]){1,4}", file in "(/[ab,\" é\n]{1,3}){1,4}") {
            let (folder, file) = (Utf8Path::new(&folder), Utf8Path::new(&file));
            let rows = [Row { path: relative(folder, file), hash: String::new(), size: String::new() }];
            let read_back = parse(&to_bytes(&rows).unwrap()).unwrap();
            prop_assert_eq!(resolved(folder, &read_back[0].path), file);
        }
    }
}

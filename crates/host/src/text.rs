//! Reads the files that people write.

use std::io::Read;

use buildmend_model::{Error, Result};
use camino::Utf8Path;
use serde::de::DeserializeOwned;

const MAX_SIZE: u64 = 64 << 20;

/// The text of a file that the user named, in UTF-8 or, with a byte order mark, UTF-16.
pub fn read_users_file(path: &Utf8Path) -> Result<String> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| {
            let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new()
                .strip_bom(true)
                .build(file);
            decoder
                .by_ref()
                .take(MAX_SIZE + 1)
                .read_to_string(&mut text)
        })
        .map_err(|error| {
            Error::input(
                format!("cannot read {path}: {error}"),
                "check the path, and save the file as UTF-8",
            )
            .with_source(error)
        })?;
    if text.len() as u64 > MAX_SIZE {
        return Err(Error::input(
            format!("{path} is larger than {} MiB", MAX_SIZE >> 20),
            "check that it is the right file",
        ));
    }
    Ok(text)
}

/// Parses TOML, with an error that points at the fault. `name` is the file as the user knows it.
pub fn parse_toml<T: DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        Error::input(
            format!("{name} is not valid: {}", error.to_string().trim_end()),
            format!("correct {name}"),
        )
    })
}

/// The value at a dotted path of keys.
pub fn toml_at<'t>(table: &'t toml::Table, path: &str) -> Option<&'t toml::Value> {
    let (first, rest) = path
        .split_once('.')
        .map_or((path, None), |(first, rest)| (first, Some(rest)));
    rest.map_or(table.get(first), |rest| {
        toml_at(table.get(first)?.as_table()?, rest)
    })
}

pub fn toml_text(table: &toml::Table, path: &str) -> Option<String> {
    toml_at(table, path)?.as_str().map(Into::into)
}

pub fn toml_texts(table: &toml::Table, path: &str) -> Option<Vec<String>> {
    Some(
        toml_at(table, path)?
            .as_array()?
            .iter()
            .filter_map(|value| value.as_str().map(Into::into))
            .collect(),
    )
}

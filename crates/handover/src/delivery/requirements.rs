//! Writes into a wheel the releases that it needs to run, so that no installer puts it beside others.

use std::io::{self, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use camino::Utf8Path;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

const LONGEST_LIST: u64 = 64 << 20;

/// Writes `copy`, which differs from `wheel` only in its `METADATA` and in that file's line of `RECORD`.
pub(super) fn add(wheel: &Utf8Path, requirements: &[String], copy: &Utf8Path) -> io::Result<()> {
    let mut archive = ZipArchive::new(fs_err::File::open(wheel)?)?;
    let names: Vec<String> = archive
        .file_names()
        .map(|name| name.map(String::from))
        .collect::<Result<_, _>>()?;
    let mut folders = names
        .iter()
        .filter_map(|name| name.strip_suffix("/METADATA"));
    let folder = folders
        .find(|folder| folder.ends_with(".dist-info") && !folder.contains('/'))
        .ok_or_else(|| io::Error::other(format!("{wheel} has no METADATA")))?;
    let (metadata_name, record_name) = (format!("{folder}/METADATA"), format!("{folder}/RECORD"));
    let mut read = |name: &str| -> io::Result<String> {
        let mut text = String::new();
        archive
            .by_name(name)?
            .take(LONGEST_LIST)
            .read_to_string(&mut text)?;
        Ok(text)
    };

    let old_metadata = read(&metadata_name)?;
    let (first_header, rest) = old_metadata.split_once('\n').unwrap_or((&old_metadata, ""));
    let mut metadata = format!("{first_header}\n");
    for requirement in requirements {
        metadata += &format!("Requires-Dist: {requirement}\n");
    }
    metadata += rest;

    let hash = URL_SAFE_NO_PAD.encode(Sha256::digest(&metadata));
    let mut record = format!("{metadata_name},sha256={hash},{}\n", metadata.len());
    for line in read(&record_name)?.lines() {
        if line.split(',').next() != Some(&metadata_name) {
            record += &format!("{line}\n");
        }
    }

    let mut writer = ZipWriter::new(fs_err::File::create(copy)?);
    for (index, name) in names.iter().enumerate() {
        if *name != metadata_name && *name != record_name {
            writer.raw_copy_file(archive.by_index_raw(index)?)?;
        }
    }
    for (name, text) in [(metadata_name, metadata), (record_name, record)] {
        writer.start_file(name, SimpleFileOptions::DEFAULT)?;
        writer.write_all(text.as_bytes())?;
    }
    writer.finish()?;
    Ok(())
}

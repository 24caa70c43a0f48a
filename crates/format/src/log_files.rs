//! Opens logs as people have them: plain, compressed, or in a zip. Each goes to `read`, whose results come back by name.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek};

const SNIFFED_BYTES: u64 = 4096;
/// A zip is read from its end, so one that comes through a pipe is held in memory.
const LARGEST_PIPED_ARCHIVE: u64 = 32 << 20;
const LARGEST_JOINED: u64 = 1 << 30;
const ZIP: &[u8] = b"PK\x03\x04";

pub type Named<T> = Vec<(String, T)>;

pub fn from_file<T>(
    name: &str,
    mut file: File,
    read: &mut impl FnMut(&mut dyn Read) -> io::Result<T>,
) -> io::Result<Named<T>> {
    let head = head_of(&mut file)?;
    if head.starts_with(ZIP) && file.metadata()?.is_file() {
        return from_archive(name, file, read);
    }
    from_stream(name, &mut head.chain(file), read)
}

pub fn from_stream<T>(
    name: &str,
    stream: &mut dyn Read,
    read: &mut impl FnMut(&mut dyn Read) -> io::Result<T>,
) -> io::Result<Named<T>> {
    let mut head = head_of(stream)?;
    if head.starts_with(ZIP) {
        if stream.take(LARGEST_PIPED_ARCHIVE).read_to_end(&mut head)? as u64
            == LARGEST_PIPED_ARCHIVE
        {
            return Err(unsupported(
                "a zip of more than 32 MiB must be a file, not a pipe",
            ));
        }
        return from_archive(name, Cursor::new(head), read);
    }
    Ok(vec![(name.into(), as_text(&mut head.chain(stream), read)?)])
}

fn from_archive<T>(
    name: &str,
    file: impl Read + Seek,
    read: &mut impl FnMut(&mut dyn Read) -> io::Result<T>,
) -> io::Result<Named<T>> {
    let mut archive = zip::ZipArchive::new(file)?;
    let members: Vec<String> = archive
        .file_names()
        .flatten()
        .filter(|member| !member.ends_with('/'))
        .map(String::from)
        .collect();
    let mut results = Vec::new();
    for (log, parts) in logs_among(&members) {
        let result = if let [whole] = parts[..] {
            as_text(&mut archive.by_name(whole)?, read)
        } else {
            let mut joined = tempfile::tempfile()?;
            for part in parts {
                let room = LARGEST_JOINED.saturating_sub(joined.stream_position()?);
                if io::copy(&mut archive.by_name(part)?.take(room), &mut joined)? == room {
                    return Err(io::Error::other(format!(
                        "the steps of {log} hold more than 1 GiB"
                    )));
                }
            }
            joined.rewind()?;
            as_text(&mut joined, read)
        };
        match result {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {}
            result => results.push((format!("{name}/{log}"), result?)),
        }
    }
    if results.is_empty() {
        Err(unsupported("the archive holds no text log"))
    } else {
        Ok(results)
    }
}

/// Each log's name, with its members in order. GitHub's archive may hold a job as `0_JOB.txt`, again under a negative
/// number, and as a folder of steps; or as only some of these.
fn logs_among(members: &[String]) -> BTreeMap<&str, Vec<&str>> {
    fn numbered(file: &str) -> Option<(i64, &str)> {
        let (number, name) = file.strip_suffix(".txt")?.split_once('_')?;
        Some((number.parse().ok()?, name)).filter(|_| !name.contains('/'))
    }
    let jobs: Vec<(i64, &str)> = members
        .iter()
        .filter_map(|member| numbered(member))
        .collect();
    let step = |member: &'_ str| {
        member
            .split_once('/')
            .and_then(|(_, file)| numbered(file))
            .map(|(number, _)| number)
    };
    let is_githubs = !jobs.is_empty()
        || members
            .iter()
            .any(|member| member.ends_with("/1_Set up job.txt"));
    let mut logs: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for member in members {
        let log = match (
            member.split_once('/').filter(|_| is_githubs),
            numbered(member),
        ) {
            (Some((job, _)), _) => Some(job)
                .filter(|job| step(member).is_some() && jobs.iter().all(|(_, name)| name != job)),
            (_, Some((..0, job)))
                if jobs
                    .iter()
                    .any(|&(number, name)| number >= 0 && name == job) =>
            {
                None
            }
            _ => Some(member.as_str()),
        };
        log.into_iter()
            .for_each(|log| logs.entry(log).or_default().push(member));
    }
    logs.values_mut()
        .for_each(|parts| parts.sort_by_key(|part| step(part)));
    logs
}

fn as_text<T>(
    stream: &mut dyn Read,
    read: &mut impl FnMut(&mut dyn Read) -> io::Result<T>,
) -> io::Result<T> {
    let head = head_of(stream)?;
    let whole = head.chain(stream);
    let mut plain: Box<dyn Read> = match head[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(whole)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::new(whole)?),
        _ => Box::new(whole),
    };
    let head = head_of(&mut plain)?;
    if is_binary(&head) {
        return Err(unsupported("it is a binary file, not a log"));
    }
    read(&mut head.chain(plain))
}

/// A log may hold a few stray bytes; a program or a picture is full of them.
fn is_binary(head: &[u8]) -> bool {
    let is_utf16 = matches!(head, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    let stray = head
        .iter()
        .filter(|byte| matches!(byte, 0..=6 | 0x0e..=0x1a | 0x1c..=0x1f))
        .count();
    !is_utf16 && stray > 2 && stray * 16 > head.len()
}

fn head_of(stream: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    stream.take(SNIFFED_BYTES).read_to_end(&mut head)?;
    Ok(head)
}

fn unsupported(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, why)
}

#[cfg(test)]
#[test]
fn each_job_of_githubs_archive_is_one_log() {
    let members = [
        "-2147483648_a.txt",
        "0_a.txt",
        "a/1_x.txt",
        "b/10_y.txt",
        "b/2_x.txt",
        "b/system.txt",
        "-2147483648_c.txt",
    ];
    let members = members.map(String::from);
    let expected = [
        ("-2147483648_c.txt", vec!["-2147483648_c.txt"]),
        ("0_a.txt", vec!["0_a.txt"]),
        ("b", vec!["b/2_x.txt", "b/10_y.txt"]),
    ];
    assert_eq!(logs_among(&members), expected.into());
}

//! Opens what people have: files, standard input, compressed logs and archives of logs.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use buildmend_model::{Error, Result};

const SNIFFED_BYTES: u64 = 4096;
const LARGEST_RULES_FILE: u64 = 1 << 20;
/// A zip is read from its end, so one that comes through a pipe is held in memory.
const LARGEST_PIPED_ARCHIVE: u64 = 32 << 20;
const ZIP: &[u8] = b"PK\x03\x04";

type Named<T> = Vec<(String, T)>;

/// Passes each log at `path` to `read`, and gives the results under the logs' names.
pub(super) fn each_log<T>(path: &Path, mut read: impl FnMut(&mut dyn Read) -> io::Result<T>) -> Result<Named<T>> {
    let name = path.display().to_string();
    let results = if name == "-" {
        from_stream(&name, &mut io::stdin().lock(), &mut read)
    } else {
        File::open(path).and_then(|file| from_file(&name, file, &mut read))
    };
    results.map_err(|error| {
        let hint = match error.kind() {
            io::ErrorKind::NotFound => "check the path, or pass `-` to read standard input",
            io::ErrorKind::IsADirectory => "name the logs in it, as in `buildmend explain logs/*.log`",
            io::ErrorKind::PermissionDenied => "check the file's permissions",
            io::ErrorKind::Unsupported => "give a text log: plain, gzip, zstd, or a zip of logs",
            _ => "the file may be damaged or cut short; download it again",
        };
        Error::input(format!("cannot read {name}: {error}"), hint)
    })
}

fn from_file<T>(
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

fn from_stream<T>(
    name: &str,
    stream: &mut dyn Read,
    read: &mut impl FnMut(&mut dyn Read) -> io::Result<T>,
) -> io::Result<Named<T>> {
    let mut head = head_of(stream)?;
    if head.starts_with(ZIP) {
        if stream.take(LARGEST_PIPED_ARCHIVE).read_to_end(&mut head)? as u64 == LARGEST_PIPED_ARCHIVE {
            return Err(unsupported("a zip of more than 32 MiB must be a file, not a pipe"));
        }
        return from_archive(name, Cursor::new(head), read);
    }
    Ok(vec![(name.into(), as_text(&mut head.chain(stream), read)?)])
}

/// GitHub's archive holds each job's whole log at the top, and the same text again in a folder of steps.
fn from_archive<T>(
    name: &str,
    file: impl Read + Seek,
    read: &mut impl FnMut(&mut dyn Read) -> io::Result<T>,
) -> io::Result<Named<T>> {
    let mut archive = zip::ZipArchive::new(file)?;
    let mut members: Vec<String> =
        archive.file_names().flatten().filter(|member| !member.ends_with('/')).map(String::from).collect();
    let is_job = |member: &str| {
        !member.contains('/') && member.ends_with(".txt") && member.starts_with(|c: char| c.is_ascii_digit())
    };
    if members.iter().any(|member| is_job(member)) {
        members.retain(|member| !member.contains('/'));
    }
    members.sort();
    let mut results = Vec::new();
    for member in members {
        match as_text(&mut archive.by_name(&member)?, read) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {}
            result => results.push((format!("{name}/{member}"), result?)),
        }
    }
    if results.is_empty() { Err(unsupported("the archive holds no text log")) } else { Ok(results) }
}

fn as_text<T>(stream: &mut dyn Read, read: &mut impl FnMut(&mut dyn Read) -> io::Result<T>) -> io::Result<T> {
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
    let stray = head.iter().filter(|byte| matches!(byte, 0..=6 | 0x0e..=0x1a | 0x1c..=0x1f)).count();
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

pub(super) fn rules_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| {
        encoding_rs_io::DecodeReaderBytes::new(file).take(LARGEST_RULES_FILE).read_to_string(&mut text)
    });
    let why = match read {
        Ok(length) if (length as u64) < LARGEST_RULES_FILE => return Ok(text),
        Ok(_) => "it is larger than 1 MiB".into(),
        Err(error) => error.to_string(),
    };
    let hint = "`--rules` takes a TOML file in UTF-8; docs/reference/rules.md describes it";
    Err(Error::input(format!("cannot read the rules in {}: {why}", path.display()), hint))
}

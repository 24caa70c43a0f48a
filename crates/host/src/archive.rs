//! Unpacks archives, which may not write outside their folder or grow without end.

mod hard_links;

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::time::SystemTime;

use buildmend_model::{Error, Reporter, Result};
use camino::Utf8Path;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use tar::EntryType;

use crate::files;

/// The most that an archive may unpack to.
pub const MAX_UNPACKED: u64 = 32 << 30;

/// A large layer may unpack to this many times its own size.
const LAYER_GROWTH: u64 = 16;

struct Unpacking<'a> {
    folder: &'a Utf8Path,
    /// In bytes.
    limit: u64,
    /// For a layer of an image, the tree of the layers before it.
    below: Option<&'a Utf8Path>,
    reporter: &'a Reporter,
}

/// Unpacks a zip or a tar file (plain, gzip, xz, bzip2 or zstd) into `folder`. Devices and pipes are left out.
pub fn unpack(archive: &Utf8Path, folder: &Utf8Path, reporter: &Reporter) -> Result<()> {
    unpack_as(
        archive,
        &Unpacking {
            folder,
            limit: MAX_UNPACKED,
            below: None,
            reporter,
        },
    )
}

/// The same for a layer of an image. Its hard links start at the image's root, and may lead into the tree `below`.
pub fn unpack_layer(
    layer: &Utf8Path,
    folder: &Utf8Path,
    below: &Utf8Path,
    reporter: &Reporter,
) -> Result<()> {
    let limit = fs_err::metadata(layer)?
        .len()
        .saturating_mul(LAYER_GROWTH)
        .max(MAX_UNPACKED);
    unpack_as(
        layer,
        &Unpacking {
            folder,
            limit,
            below: Some(below),
            reporter,
        },
    )
}

fn unpack_as(archive: &Utf8Path, unpacking: &Unpacking<'_>) -> Result<()> {
    let Unpacking {
        folder,
        limit,
        reporter,
        ..
    } = *unpacking;
    fs_err::create_dir_all(folder)?;
    let mut file = BufReader::new(fs_err::File::open(archive)?);
    let unpacked = match file.fill_buf()? {
        [b'P', b'K', 3, 4, ..] => unzip(file, folder, limit),
        [0x1f, 0x8b, ..] => untar(flate2::bufread::MultiGzDecoder::new(file), unpacking),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            untar(lzma_rust2::XzReader::new(file, true), unpacking)
        }
        [b'B', b'Z', b'h', ..] => untar(bzip2::bufread::MultiBzDecoder::new(file), unpacking),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => untar(zstd::Decoder::with_buffer(file)?, unpacking),
        _ => untar(file, unpacking),
    };
    reporter.proceed()?;
    unpacked.map_err(|error| match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => error.into(),
        _ => Error::input(
            format!("cannot unpack {}: {}", archive.file_name().unwrap_or_default(), Error::chain(&error)),
            "buildmend reads zip and tar files (plain, gzip, xz, bzip2 or zstd); check that this one is whole",
        )
        .with_source(error),
    })
}

/// Adds an entry to the size so far. Even an empty one takes a block, so their number is bounded too.
fn add_up(total: u64, size: u64, limit: u64) -> io::Result<u64> {
    let too_large = || io::Error::other(format!("it unpacks to more than {} GiB", limit >> 30));
    total
        .checked_add(size.max(4096))
        .filter(|total| *total <= limit)
        .ok_or_else(too_large)
}

fn untar(stream: impl Read, unpacking: &Unpacking<'_>) -> io::Result<()> {
    let Unpacking {
        folder,
        limit,
        below,
        reporter,
    } = *unpacking;
    let mut archive = tar::Archive::new(stream);
    let mut total: u64 = 0;
    for entry in archive.entries()? {
        reporter.proceed().map_err(io::Error::other)?;
        let mut entry = entry?;
        total = add_up(total, entry.size(), limit)?;
        let kind = entry.header().entry_type();
        if matches!(kind, EntryType::Char | EntryType::Block | EntryType::Fifo) {
            continue;
        }
        if kind.is_hard_link()
            && let Some(below) = below
        {
            let target = entry.link_name()?.unwrap_or_default();
            hard_links::make(&entry.path()?, &target, folder.as_ref(), below.as_ref())?;
            continue;
        }
        if !entry.unpack_in(folder)? {
            return Err(io::Error::other(format!(
                "{} would land outside its folder",
                entry.path()?.display()
            )));
        }
        // A read-only folder would refuse the entries that follow it.
        if kind.is_dir()
            && let Some(made) = entry
                .path()?
                .to_str()
                .and_then(|path| files::contained(folder, path.trim_start_matches('/')))
        {
            fs_err::set_permissions(made, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        }
    }
    Ok(())
}

fn unzip(file: BufReader<fs_err::File>, folder: &Utf8Path, limit: u64) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(file)?;
    let (mut total, mut times) = (0, Vec::new());
    for index in 0..archive.len() {
        // The reader stops at the size that is declared here.
        let entry = archive.by_index_raw(index)?;
        total = add_up(total, entry.size(), limit)?;
        times.extend(
            entry
                .enclosed_name()
                .zip(entry.last_modified().and_then(moment))
                .filter(|_| entry.is_file()),
        );
    }
    archive.extract(folder)?;
    // make goes by these times, and would otherwise regenerate whatever happened to be unpacked first.
    for (name, time) in times {
        if let Some(file) = name
            .to_str()
            .and_then(|name| files::contained(folder, name))
        {
            std::fs::File::open(file)?.set_modified(time)?;
        }
    }
    Ok(())
}

/// A zip file names no time zone. Taking UTC gives the same times on every machine.
fn moment(time: zip::DateTime) -> Option<SystemTime> {
    let [month, day, hour, minute, second] = [
        time.month(),
        time.day(),
        time.hour(),
        time.minute(),
        time.second(),
    ]
    .map(u8::cast_signed);
    let time = DateTime::new(
        time.year().cast_signed(),
        month,
        day,
        hour,
        minute,
        second,
        0,
    )
    .ok()?;
    Some(time.to_zoned(TimeZone::UTC).ok()?.into())
}

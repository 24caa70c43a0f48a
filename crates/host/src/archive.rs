//! Unpacks archives, which may not write outside their folder or grow without end.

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

/// Unpacks a zip or a tar file (plain, gzip, xz, bzip2 or zstd) into `folder`. Devices and pipes are left out.
pub fn unpack(archive: &Utf8Path, folder: &Utf8Path, reporter: &Reporter) -> Result<()> {
    fs_err::create_dir_all(folder)?;
    let mut file = BufReader::new(fs_err::File::open(archive)?);
    let unpacked = match file.fill_buf()? {
        [b'P', b'K', 3, 4, ..] => unzip(file, folder),
        [0x1f, 0x8b, ..] => untar(flate2::bufread::MultiGzDecoder::new(file), folder, reporter),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => untar(lzma_rust2::XzReader::new(file, true), folder, reporter),
        [b'B', b'Z', b'h', ..] => untar(bzip2::bufread::MultiBzDecoder::new(file), folder, reporter),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => untar(zstd::Decoder::with_buffer(file)?, folder, reporter),
        _ => untar(file, folder, reporter),
    };
    reporter.proceed()?;
    unpacked.map_err(|error| match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => error.into(),
        _ => Error::input(
            format!("cannot unpack {}: {}", archive.file_name().unwrap_or_default(), Error::chain(&error)),
            "buildmend reads zip and tar files (plain, gzip, xz, bzip2 or zstd); check that this one is whole",
        ),
    })
}

/// Adds an entry to the size so far. Even an empty one takes a block, so their number is bounded too.
fn add_up(total: u64, size: u64) -> io::Result<u64> {
    let too_large = || io::Error::other(format!("it unpacks to more than {} GiB", MAX_UNPACKED >> 30));
    total.checked_add(size.max(4096)).filter(|total| *total <= MAX_UNPACKED).ok_or_else(too_large)
}

fn untar(stream: impl Read, folder: &Utf8Path, reporter: &Reporter) -> io::Result<()> {
    let mut archive = tar::Archive::new(stream);
    let mut total: u64 = 0;
    for entry in archive.entries()? {
        reporter.proceed().map_err(io::Error::other)?;
        let mut entry = entry?;
        total = add_up(total, entry.size())?;
        let kind = entry.header().entry_type();
        if matches!(kind, EntryType::Char | EntryType::Block | EntryType::Fifo) {
            continue;
        }
        if !entry.unpack_in(folder)? {
            return Err(io::Error::other(format!("{} would land outside its folder", entry.path()?.display())));
        }
        // A read-only folder would refuse the entries that follow it.
        if kind.is_dir()
            && let Some(made) = entry.path()?.to_str().and_then(|path| files::contained(folder, path))
        {
            fs_err::set_permissions(made, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        }
    }
    Ok(())
}

fn unzip(file: BufReader<fs_err::File>, folder: &Utf8Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(file)?;
    let (mut total, mut times) = (0, Vec::new());
    for index in 0..archive.len() {
        // The reader stops at the size that is declared here.
        let entry = archive.by_index_raw(index)?;
        total = add_up(total, entry.size())?;
        times.extend(entry.enclosed_name().zip(entry.last_modified().and_then(moment)).filter(|_| entry.is_file()));
    }
    archive.extract(folder)?;
    // make goes by these times, and would otherwise regenerate whatever happened to be unpacked first.
    for (name, time) in times {
        if let Some(file) = name.to_str().and_then(|name| files::contained(folder, name)) {
            std::fs::File::open(file)?.set_modified(time)?;
        }
    }
    Ok(())
}

/// A zip file names no time zone. Taking UTC gives the same times on every machine.
fn moment(time: zip::DateTime) -> Option<SystemTime> {
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(u8::cast_signed);
    let time = DateTime::new(time.year().cast_signed(), month, day, hour, minute, second, 0).ok()?;
    Some(time.to_zoned(TimeZone::UTC).ok()?.into())
}

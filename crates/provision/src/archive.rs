//! Unpacks archives, which may not write outside their folder or grow without end.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use buildmend_model::{Error, Result, Watch};
use camino::Utf8Path;
use tar::EntryType;

/// The most that an archive may unpack to.
pub const MAX_UNPACKED: u64 = 32 << 30;

/// Unpacks a zip or a tar file (plain, gzip, xz, bzip2 or zstd) into `folder`. Devices and pipes are left out.
pub fn unpack(archive: &Utf8Path, folder: &Utf8Path, watch: &Watch) -> Result<()> {
    fs_err::create_dir_all(folder)?;
    let mut file = BufReader::new(fs_err::File::open(archive)?);
    let unpacked = match file.fill_buf()? {
        [b'P', b'K', 3, 4, ..] => unzip(file, folder),
        [0x1f, 0x8b, ..] => untar(flate2::bufread::MultiGzDecoder::new(file), folder, watch),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => untar(lzma_rust2::XzReader::new(file, true), folder, watch),
        [b'B', b'Z', b'h', ..] => untar(bzip2::bufread::MultiBzDecoder::new(file), folder, watch),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => untar(zstd::Decoder::with_buffer(file)?, folder, watch),
        _ => untar(file, folder, watch),
    };
    watch.proceed()?;
    unpacked.map_err(|error| match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => error.into(),
        _ => Error::input(
            format!("cannot unpack {}: {}", archive.file_name().unwrap_or_default(), Error::chain(&error)),
            "buildmend reads zip and tar files (plain, gzip, xz, bzip2 or zstd); check that this one is whole",
        ),
    })
}

fn too_large() -> io::Error {
    io::Error::other(format!("it unpacks to more than {} GiB", MAX_UNPACKED >> 30))
}

fn untar(stream: impl Read, folder: &Utf8Path, watch: &Watch) -> io::Result<()> {
    let mut archive = tar::Archive::new(stream);
    let mut total: u64 = 0;
    for entry in archive.entries()? {
        watch.proceed().map_err(io::Error::other)?;
        let mut entry = entry?;
        total = total.saturating_add(entry.size());
        if total > MAX_UNPACKED {
            return Err(too_large());
        }
        let kind = entry.header().entry_type();
        if matches!(kind, EntryType::Char | EntryType::Block | EntryType::Fifo) {
            continue;
        }
        if !entry.unpack_in(folder)? {
            return Err(io::Error::other(format!("{} would land outside its folder", entry.path()?.display())));
        }
        // A read-only folder would refuse the entries that follow it.
        if kind.is_dir()
            && let Some(made) = entry.path()?.to_str().and_then(|path| crate::files::contained(folder, path))
        {
            fs_err::set_permissions(made, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        }
    }
    Ok(())
}

fn unzip(file: BufReader<fs_err::File>, folder: &Utf8Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(file)?;
    if archive.decompressed_size().is_some_and(|size| size > MAX_UNPACKED.into()) {
        return Err(too_large());
    }
    Ok(archive.extract(folder)?)
}

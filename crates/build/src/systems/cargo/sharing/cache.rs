//! Compiled units on disk, one file each: a random stamp, a checksum, and a tar of the unit's files.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::time::SystemTime;

use buildmend_host::files;
use camino::{Utf8Path, Utf8PathBuf};
use flate2::{CrcReader, CrcWriter};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};

use super::graph::Unit;
use crate::workspace::new_id;

const STAMP_SIZE: usize = 16;
const BUFFER_SIZE: usize = 1 << 18;

pub(super) struct UnitCache {
    pub(super) folder: Utf8PathBuf,
    /// Stands for the toolchain, the environment and the trusted crates.
    pub(super) world: String,
}

#[derive(Debug, Clone)]
pub(super) struct Cached {
    file: Utf8PathBuf,
    stamp: String,
}

impl UnitCache {
    /// Each unit's file, where it and all below it are there.
    pub(super) fn look_up(&self, units: &[Unit]) -> Vec<Option<Cached>> {
        let mut found = Vec::new();
        for unit in units {
            found.push(self.file_of(unit, &found).and_then(|file| {
                let mut stamp = String::new();
                File::open(&file)
                    .ok()?
                    .take(STAMP_SIZE as u64)
                    .read_to_string(&mut stamp)
                    .ok()?;
                Some(Cached { file, stamp })
            }));
        }
        found
    }

    /// A unit links only with the very copies that it was compiled against, so their stamps are part of its name.
    fn file_of(&self, unit: &Unit, found: &[Option<Cached>]) -> Option<Utf8PathBuf> {
        let below = unit
            .dependencies
            .iter()
            .map(|&place| Some(found[place].as_ref()?.stamp.as_str()));
        let stamps: String = below.collect::<Option<_>>()?;
        Some(self.folder.join(files::short_hash(format!(
            "{} {} {stamps}",
            self.world, unit.identity
        ))))
    }

    /// Keeps the files of `target` at `paths` as `unit`. None if a unit below it is not in the cache.
    pub(super) fn put(
        &self,
        unit: &Unit,
        found: &[Option<Cached>],
        target: &Utf8Path,
        paths: &[&Utf8Path],
    ) -> io::Result<Option<Cached>> {
        let Some(file) = self.file_of(unit, found) else {
            return Ok(None);
        };
        let (mut partial, stamp) = (tempfile::NamedTempFile::new_in(&self.folder)?, new_id());
        partial.write_all(&[stamp.as_bytes(), &[0; 4]].concat())?;
        let mut tar = tar::Builder::new(CrcWriter::new(BufWriter::with_capacity(
            BUFFER_SIZE,
            partial.as_file(),
        )));
        tar.follow_symlinks(false);
        paths
            .iter()
            .try_for_each(|path| tar.append_path_with_name(target.join(path), path))?;
        let mut written = tar.into_inner()?;
        written.flush()?;
        let checksum = written.crc().sum();
        drop(written);
        partial.seek(SeekFrom::Start(STAMP_SIZE as u64))?;
        partial.write_all(&checksum.to_le_bytes())?;
        partial.persist(&file)?;
        Ok(Some(Cached { file, stamp }))
    }
}

impl Cached {
    /// Copies its files into `target`, all dated `time`, so that Cargo finds none older than what it was made from.
    /// A damaged one is taken out of the cache, and leaves `target` unfit for use.
    pub(super) fn unpack(&self, target: &Utf8Path, time: Timespec) -> io::Result<()> {
        self.try_unpack(target, time)
            .inspect_err(|_| drop(std::fs::remove_file(&self.file)))
    }

    fn try_unpack(&self, target: &Utf8Path, time: Timespec) -> io::Result<()> {
        let (mut file, mut stamp, mut checksum) =
            (File::open(&self.file)?, [0; STAMP_SIZE], [0; 4]);
        // The disk cap lets go first of what has gone unused the longest.
        file.set_modified(SystemTime::now())?;
        file.read_exact(&mut stamp)
            .and_then(|()| file.read_exact(&mut checksum))?;
        let mut tar =
            tar::Archive::new(BufReader::with_capacity(BUFFER_SIZE, CrcReader::new(file)));
        let times = Timestamps {
            last_access: time,
            last_modification: time,
        };
        for entry in tar.entries()? {
            let mut entry = entry?;
            if entry.unpack_in(target)? {
                utimensat(
                    CWD,
                    target.as_std_path().join(entry.path()?),
                    &times,
                    AtFlags::SYMLINK_NOFOLLOW,
                )?;
            }
        }
        let mut rest = tar.into_inner();
        io::copy(&mut rest, &mut io::sink())?;
        let is_whole = rest.get_ref().crc().sum() == u32::from_le_bytes(checksum)
            && stamp == self.stamp.as_bytes();
        if is_whole {
            Ok(())
        } else {
            Err(io::Error::other(format!("{} is damaged", self.file)))
        }
    }
}

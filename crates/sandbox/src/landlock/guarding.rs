//! Changes a tree for the job, where a part of it must stay as it is, such as the `.git` in the user's own folder.
//!
//! A Landlock rule holds for a whole tree, so the kernel lets the job only read this one. Each change is made here, in a
//! folder that is held open while it is checked. The job cannot race that.

use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::calls::{Entry, Pair, PathArgument};
use super::procfs;
use super::tracer::{Answer, Tracer};
use super::view::Target;
use crate::ptrace::Tracee;

impl Tracer {
    pub(super) fn open_for_the_job(
        &self,
        tracee: &Tracee,
        target: &Target,
        flags: i32,
        mode: u64,
    ) -> Result<Answer, Errno> {
        let asked = OFlags::from_bits_retain(flags.cast_unsigned());
        // It must not follow a link that has just been put there, nor wait for the reader of a pipe.
        let careful =
            asked | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let opened = if asked.contains(OFlags::TMPFILE) {
            fs::openat(
                self.pin_folder(&target.real, "")?,
                ".",
                careful,
                masked(tracee, mode),
            )
        } else {
            let (folder, name) = self.pin_entry(&target.real)?;
            fs::openat(folder, name, careful, masked(tracee, mode))
        };
        let is_a_pipe = || {
            fs::stat(&target.real)
                .is_ok_and(|file| FileType::from_raw_mode(file.st_mode) == FileType::Fifo)
        };
        let file = match opened {
            Err(Errno::NXIO) if !asked.contains(OFlags::NONBLOCK) && is_a_pipe() => {
                return Ok(Answer::Again);
            }
            opened => opened?,
        };
        if !asked.contains(OFlags::NONBLOCK) {
            fs::fcntl_setfl(&file, fs::fcntl_getfl(&file)? - OFlags::NONBLOCK)?;
        }
        Ok(Answer::Descriptor(file, asked.contains(OFlags::CLOEXEC)))
    }

    pub(super) fn change_an_entry(
        &self,
        tracee: &mut Tracee,
        entry: Entry,
        argument: PathArgument,
    ) -> Result<Answer, Errno> {
        let target = self.translate(tracee, argument)?;
        let Some(target) = target.filter(|target| self.view.is_changed_by_the_tracer(&target.real))
        else {
            return Ok(Answer::Proceed);
        };
        // `mkdir -p` goes through the tree's own top, whose folder is not the job's.
        if matches!(entry, Entry::MakeFolder) && target.real.symlink_metadata().is_ok() {
            return Err(Errno::EXIST);
        }
        let (folder, name) = self.pin_entry(&target.real)?;
        let value = tracee.arguments[argument.path + 1];
        match entry {
            Entry::MakeFolder => fs::mkdirat(folder, name, masked(tracee, value)),
            Entry::MakeNode => match FileType::from_raw_mode(value as u32) {
                FileType::CharacterDevice | FileType::BlockDevice => Err(Errno::PERM),
                FileType::Unknown => fs::mknodat(
                    folder,
                    name,
                    FileType::RegularFile,
                    masked(tracee, value),
                    0,
                ),
                kind => fs::mknodat(folder, name, kind, masked(tracee, value), 0),
            },
            Entry::MakeLink => fs::symlinkat(tracee.path(tracee.arguments[0])?, folder, name),
            Entry::Remove(flags) => fs::unlinkat(
                folder,
                name,
                AtFlags::from_bits_retain(flags.cast_unsigned()),
            ),
            Entry::RemoveByFlags => {
                fs::unlinkat(folder, name, AtFlags::from_bits_retain(value as u32))
            }
        }
        .map(|()| Answer::Return(0))
    }

    pub(super) fn link_or_rename(
        &self,
        tracee: &mut Tracee,
        pair: Pair,
        [from, to]: [PathArgument; 2],
    ) -> Result<Answer, Errno> {
        let flags = RenameFlags::from_bits_retain(tracee.arguments[to.path + 1] as u32);
        let (Some(from), Some(to)) = (self.translate(tracee, from)?, self.translate(tracee, to)?)
        else {
            return Ok(Answer::Proceed);
        };
        match [&from, &to].map(|target| self.view.is_changed_by_the_tracer(&target.real)) {
            [false, false] => return Ok(Answer::Proceed),
            [true, true] => {}
            // As between two mounts.
            _ => return Err(Errno::XDEV),
        }
        let ((old, old_name), (new, new_name)) =
            (self.pin_entry(&from.real)?, self.pin_entry(&to.real)?);
        match pair {
            Pair::Link => fs::linkat(old, old_name, new, new_name, AtFlags::empty()),
            Pair::Rename => fs::renameat(old, old_name, new, new_name),
            Pair::RenameByFlags => {
                fs::renameat_with(old, old_name, new, new_name, flags - RenameFlags::WHITEOUT)
            }
        }
        .map(|()| Answer::Return(0))
    }

    /// The folder that holds `real`, and its name there, if the job may change that entry.
    fn pin_entry<'p>(&self, real: &'p Path) -> Result<(OwnedFd, &'p OsStr), Errno> {
        let (folder, name) = real.parent().zip(real.file_name()).ok_or(Errno::INVAL)?;
        Ok((self.pin_folder(folder, name)?, name))
    }

    fn pin_folder(&self, folder: &Path, entry: impl AsRef<Path>) -> Result<OwnedFd, Errno> {
        let pinned = fs::open(
            folder,
            OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let real = std::fs::read_link(format!("/proc/self/fd/{}", pinned.as_raw_fd()))
            .map_err(|_| Errno::NOENT)?;
        let entry = real.join(entry);
        if !self.view.is_writable(&real) || !self.view.is_writable(&entry) {
            return Err(Errno::ROFS);
        }
        // What is guarded would move with it.
        if entry != real && self.view.holds_a_guarded_part(&entry) {
            return Err(Errno::BUSY);
        }
        Ok(pinned)
    }
}

fn masked(tracee: &Tracee, mode: u64) -> Mode {
    Mode::from_bits_truncate(mode as u32 & !procfs::umask(tracee.id).unwrap_or(0))
}

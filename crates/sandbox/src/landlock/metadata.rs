//! Changes a file's mode, owner, size or times for the job, if the file is the job's own. Landlock would let it change any.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, UTIME_NOW};
use rustix::io::Errno;

use super::calls::{Change, PathArgument};
use super::tracer::{Answer, Tracer};
use super::{ids, procfs};
use crate::ptrace::Tracee;

/// A file that is held open, so that no link can be put in its place after it has been checked.
pub(super) struct Pinned(OwnedFd);

impl Pinned {
    pub(super) fn path(&self) -> String {
        format!("/proc/self/fd/{}", self.0.as_raw_fd())
    }
}

impl Tracer {
    pub(super) fn pin_own(&self, tracee: &Tracee, real: &Path) -> Result<Pinned, Errno> {
        // Any other link has been followed already, if it was to be.
        let follows = if real.starts_with("/proc") {
            OFlags::empty()
        } else {
            OFlags::NOFOLLOW
        };
        let flags = OFlags::PATH | OFlags::CLOEXEC | follows;
        let pinned = Pinned(rustix::fs::open(
            procfs::as_the_tracee(tracee.id, real),
            flags,
            Mode::empty(),
        )?);
        let is_own =
            std::fs::read_link(pinned.path()).is_ok_and(|real| self.view.is_writable(&real));
        if is_own { Ok(pinned) } else { Err(Errno::ROFS) }
    }

    pub(super) fn change(
        &self,
        tracee: &mut Tracee,
        change: Change,
        argument: Option<PathArgument>,
    ) -> Result<Answer, Errno> {
        let of_the_descriptor = tracee.descriptor(tracee.arguments[0]);
        let place = argument.map_or(1, |argument| argument.path + 1);
        let value = tracee.arguments[place];
        let real = match argument
            .map(|argument| self.translate(tracee, argument))
            .transpose()?
            .flatten()
        {
            Some(target) => target.real,
            None if argument.is_none_or(|argument| argument.folder.is_some()) => of_the_descriptor,
            None => return Err(Errno::NOENT),
        };
        let pinned = match self.pin_own(tracee, &real) {
            // `touch /dev/null` is common, and means nothing.
            Err(Errno::ROFS)
                if matches!(change, Change::Times(_))
                    && real
                        .canonicalize()
                        .is_ok_and(|real| real.starts_with("/dev")) =>
            {
                return Ok(Answer::Return(0));
            }
            // A program may claim the terminal that it has just made.
            Err(Errno::ROFS)
                if matches!(change, Change::Mode | Change::Owner) && self.terminals.has(&real) =>
            {
                return Ok(Answer::Return(0));
            }
            pinned => pinned?,
        };
        match change {
            Change::Mode => {
                rustix::fs::chmod(pinned.path(), Mode::from_bits_truncate(value as u32))
            }
            Change::Owner => ids::check_is_own(value as u32, tracee.arguments[place + 1] as u32),
            Change::Size => {
                let flags = OFlags::WRONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
                rustix::fs::ftruncate(
                    rustix::fs::open(pinned.path(), flags, Mode::empty())?,
                    value,
                )
            }
            Change::Times(unit) => rustix::fs::utimensat(
                CWD,
                pinned.path(),
                &times(tracee, value, unit)?,
                AtFlags::empty(),
            ),
        }
        .map(|()| Answer::Return(0))
    }

    /// Tools that copy a file try to set its access list, and then do without. A user's own attribute is another matter.
    pub(super) fn set_attribute(&mut self, tracee: &mut Tracee) -> Result<Answer, Errno> {
        if tracee
            .path(tracee.arguments[1])?
            .as_os_str()
            .as_encoded_bytes()
            .starts_with(b"user.")
        {
            return self.refuse("setxattr", Errno::OPNOTSUPP);
        }
        Err(Errno::OPNOTSUPP)
    }
}

fn times(tracee: &mut Tracee, address: u64, unit: Option<i64>) -> Result<Timestamps, Errno> {
    let count = if unit.is_some() { 4 } else { 2 };
    let bytes = if address == 0 {
        Vec::new()
    } else {
        tracee.read(address, count * size_of::<i64>())?
    };
    let numbers: Vec<i64> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|bytes| i64::from_ne_bytes(*bytes))
        .collect();
    let time = |tv_sec: i64, fraction: i64| Timespec {
        tv_sec,
        tv_nsec: fraction.saturating_mul(unit.unwrap_or(1)),
    };
    let (last_access, last_modification) = match numbers[..] {
        [access, modification] => (time(access, 0), time(modification, 0)),
        [access, fraction, modification, other] => {
            (time(access, fraction), time(modification, other))
        }
        _ => (
            Timespec {
                tv_sec: 0,
                tv_nsec: UTIME_NOW,
            },
            Timespec {
                tv_sec: 0,
                tv_nsec: UTIME_NOW,
            },
        ),
    };
    Ok(Timestamps {
        last_access,
        last_modification,
    })
}

//! The calls that name a file, turned towards the file of this machine that stands behind it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::calls::{LastLink, PathArgument};
use super::procfs;
use super::tracer::{Answer, Tracer};
use super::view::Target;
use crate::ptrace::Tracee;
use crate::{Depth, TraceEvent};

impl Tracer {
    /// Where the job sees the current folder, or the one that `descriptor` is open on.
    pub(super) fn folder_of(
        &self,
        tracee: &Tracee,
        descriptor: Option<i32>,
    ) -> Result<PathBuf, Errno> {
        let link = match descriptor.filter(|number| *number != libc::AT_FDCWD) {
            Some(number) => format!("/proc/{}/fd/{number}", tracee.id),
            None => format!("/proc/{}/cwd", tracee.id),
        };
        self.view
            .seen(&std::fs::read_link(link).map_err(|_| Errno::BADF)?)
            .ok_or(Errno::NOENT)
    }

    pub(super) fn find(
        &self,
        tracee: &Tracee,
        folder: Option<i32>,
        path: &Path,
        follows: bool,
    ) -> Result<Target, Errno> {
        let start = if path.is_absolute() {
            "/".into()
        } else {
            self.folder_of(tracee, folder)?
        };
        let mut target = self.view.resolve(&start, path, follows)?;
        if self.terminals.has(&target.path) {
            target.real = target.path.clone();
            target.is_writable = true;
        }
        if procfs::is_hidden(&target.real) {
            Err(Errno::NOENT)
        } else {
            Ok(target)
        }
    }

    /// None where the call has no path, and so is about its descriptor.
    pub(super) fn target_of(
        &self,
        tracee: &mut Tracee,
        argument: PathArgument,
        opens: Option<bool>,
    ) -> Result<Option<Target>, Errno> {
        let address = tracee.arguments[argument.path];
        let path = if address == 0 {
            PathBuf::new()
        } else {
            tracee.path(address)?
        };
        if path.as_os_str().is_empty() {
            return Ok(None);
        }
        if let (Some((Depth::Paths, events)), Some(opens), true) =
            (&self.trace, opens, path.is_absolute())
        {
            // Nobody may be listening any more.
            let _ = events.send(TraceEvent::AskedFor {
                path: path.to_string_lossy().into(),
                opens,
            });
        }
        let has = |flags: usize, flag: i32| tracee.arguments[flags] as i32 & flag != 0;
        let follows = match argument.last_link {
            LastLink::Followed => true,
            LastLink::Kept => false,
            LastLink::KeptByFlag(flags) => !has(flags, libc::AT_SYMLINK_NOFOLLOW),
            LastLink::FollowedByFlag(flags) => has(flags, libc::AT_SYMLINK_FOLLOW),
        };
        let target = self.find(
            tracee,
            argument.folder.map(|place| tracee.arguments[place] as i32),
            &path,
            follows,
        )?;
        if target.real.as_os_str() != path.as_os_str() {
            tracee.arguments[argument.path] = tracee.push(target.real.as_os_str().as_bytes())?;
        }
        Ok(Some(target))
    }

    pub(super) fn translate(
        &self,
        tracee: &mut Tracee,
        argument: PathArgument,
    ) -> Result<Option<Target>, Errno> {
        self.target_of(tracee, argument, None)
    }

    pub(super) fn open(
        &mut self,
        tracee: &mut Tracee,
        mut argument: PathArgument,
        flags: Option<usize>,
    ) -> Result<Answer, Errno> {
        let mode = tracee.arguments[flags.unwrap_or(argument.path) + 1];
        let flags = flags.map_or(libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC, |place| {
            tracee.arguments[place] as i32
        });
        let has = |bits: i32| flags & bits == bits;
        let writes = matches!(flags & libc::O_ACCMODE, libc::O_WRONLY | libc::O_RDWR);
        // Before Linux 6.2, Landlock would let this empty a file that may only be read.
        if has(libc::O_TRUNC) && !writes {
            return Err(Errno::ACCESS);
        }
        if has(libc::O_NOFOLLOW) || has(libc::O_CREAT | libc::O_EXCL) {
            argument.last_link = LastLink::Kept;
        }
        let Some(target) = self.target_of(tracee, argument, Some(true))? else {
            return Ok(Answer::Proceed);
        };
        self.view.list(&target);
        if let Some(answer) = self.open_terminal(tracee, &target, flags) {
            return answer;
        }
        if target.path.starts_with("/proc") {
            return self.open_in_proc(tracee, &target, flags);
        }
        if writes && !target.is_writable {
            return Err(Errno::ROFS);
        }
        if (writes || has(libc::O_CREAT)) && self.view.is_changed_by_the_tracer(&target.real) {
            return self.open_for_the_job(tracee, &target, flags, mode);
        }
        Ok(Answer::Proceed)
    }

    pub(super) fn examine(
        &self,
        tracee: &mut Tracee,
        argument: PathArgument,
        has_a_mode: bool,
    ) -> Result<Answer, Errno> {
        let asks_to_write =
            has_a_mode && tracee.arguments[argument.path + 1] as i32 & libc::W_OK != 0;
        match self.target_of(tracee, argument, Some(false))? {
            Some(target) if asks_to_write && !target.is_writable && target.real.exists() => {
                Err(Errno::ROFS)
            }
            _ => Ok(Answer::Proceed),
        }
    }

    /// The links in `/proc` hold real paths.
    pub(super) fn read_link(
        &self,
        tracee: &mut Tracee,
        argument: PathArgument,
    ) -> Result<Answer, Errno> {
        let link = self
            .translate(tracee, argument)?
            .filter(|target| target.real.starts_with("/proc"));
        let real = link
            .and_then(|link| std::fs::read_link(procfs::as_the_tracee(tracee.id, &link.real)).ok());
        let Some(seen) = real.and_then(|real| self.view.seen(&real)) else {
            return Ok(Answer::Proceed);
        };
        let (bytes, room) = (
            seen.as_os_str().as_bytes(),
            tracee.arguments[argument.path + 2] as u32 as usize,
        );
        let bytes = &bytes[..bytes.len().min(room)];
        tracee
            .write(tracee.arguments[argument.path + 1], bytes)
            .map(|()| Answer::Return(bytes.len() as i64))
    }

    pub(super) fn current_folder(&self, tracee: &mut Tracee) -> Result<Answer, Errno> {
        let bytes = [self.folder_of(tracee, None)?.as_os_str().as_bytes(), &[0]].concat();
        if bytes.ends_with(b" (deleted)\0") {
            return Err(Errno::NOENT);
        }
        if bytes.len() as u64 > tracee.arguments[1] {
            return Err(Errno::RANGE);
        }
        tracee
            .write(tracee.arguments[0], &bytes)
            .map(|()| Answer::Return(bytes.len() as i64))
    }
}

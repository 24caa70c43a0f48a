//! Passes the caller's input on to a job, and tells whether the job has read any.

use std::io::{self, IsTerminal, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::PollFlags;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::fs::{FileType, fstat};
use rustix::io::{Errno, ioctl_fionread, pread, read};
use rustix::net::{RecvFlags, recv};
use rustix::pipe::{SpliceFlags, fcntl_setpipe_size, tee};

use super::terminal::Terminal;
use super::{Attendance, is_ready};

/// A pipe of this size is ready for writing only once it is empty.
const PAGE: usize = 4096;

pub(super) enum Input<'t> {
    /// What is typed goes to the job's own terminal.
    Keyboard(&'t Terminal),
    /// The job shares the caller's terminal with others, as with `| less`. That is not its controlling terminal, so
    /// it cannot type into it. With a watch for reads, if one could be set.
    Shared(Option<OwnedFd>),
    /// The job is shown a copy, and only what it reads of that is taken from the caller.
    Copied(PipeWriter),
}

impl<'t> Input<'t> {
    /// Gives the job's standard input too.
    pub(super) fn open(terminal: Option<&'t Terminal>) -> io::Result<(Self, OwnedFd)> {
        if let Some(terminal) = terminal.filter(|terminal| terminal.has_the_keyboard) {
            return Ok((Self::Keyboard(terminal), terminal.slave.try_clone()?));
        }
        if io::stdin().is_terminal() {
            let shared = io::stdin().as_fd().try_clone_to_owned()?;
            return Ok((Self::Shared(watch_for_reads().ok()), shared));
        }
        let (theirs, ours) = io::pipe()?;
        fcntl_setpipe_size(&ours, PAGE)?;
        Ok((Self::Copied(ours), theirs.into()))
    }

    /// Where it cannot be told, the input counts as read.
    pub(super) fn relay(self, ended: BorrowedFd<'_>) -> Attendance {
        let mut attendance = Attendance::default();
        match self {
            Self::Keyboard(terminal) => return terminal.relay_keys(ended),
            Self::Shared(None) => attendance.has_read_input = true,
            Self::Shared(Some(watch)) => {
                attendance.has_read_input = is_ready(&watch, PollFlags::IN, ended).unwrap_or(true);
            }
            Self::Copied(pipe) => {
                // Input that cannot be read, such as a directory, simply ends.
                while let Ok((offered @ 1.., taken)) = offer(&pipe, ended) {
                    attendance.has_read_input |= taken > 0;
                    if taken < offered {
                        break;
                    }
                }
            }
        }
        attendance
    }
}

fn watch_for_reads() -> io::Result<OwnedFd> {
    let watch = inotify::init(CreateFlags::CLOEXEC)?;
    inotify::add_watch(&watch, "/proc/self/fd/0", WatchFlags::ACCESS)?;
    Ok(watch)
}

/// Shows the job the caller's next bytes, until it has read them or has ended. Gives how many, and how many it read.
fn offer(mut pipe: &PipeWriter, ended: BorrowedFd<'_>) -> io::Result<(usize, usize)> {
    let (stdin, mut buffer) = (io::stdin(), [0; PAGE]);
    let kind = FileType::from_raw_mode(fstat(&stdin)?.st_mode);
    let offered = loop {
        if !is_ready(&stdin, PollFlags::IN, ended)? {
            return Ok((0, 0));
        }
        let peeked = match kind {
            FileType::Fifo => tee(&stdin, pipe, PAGE, SpliceFlags::NONBLOCK),
            FileType::Socket => recv(&stdin, &mut buffer, RecvFlags::PEEK | RecvFlags::DONTWAIT)
                .map(|(count, _)| count),
            FileType::RegularFile => pread(&stdin, &mut buffer, rustix::fs::tell(&stdin)?),
            _ => read(&stdin, &mut buffer),
        };
        match peeked {
            Err(Errno::AGAIN | Errno::INTR) => {}
            count => break count?,
        }
    };
    if offered == 0 {
        return Ok((0, 0));
    }
    if kind != FileType::Fifo {
        pipe.write_all(&buffer[..offered])?;
    }
    is_ready(pipe, PollFlags::OUT, ended)?;
    let taken = offered.saturating_sub(ioctl_fionread(pipe)? as usize);
    if taken > 0
        && matches!(
            kind,
            FileType::Fifo | FileType::Socket | FileType::RegularFile
        )
    {
        read(&stdin, &mut buffer[..taken])?;
    }
    Ok((offered, taken))
}

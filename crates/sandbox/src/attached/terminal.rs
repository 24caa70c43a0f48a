//! A job's own terminal, which follows the caller's.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use camino::Utf8PathBuf;
use rustix::event::PollFlags;
use rustix::fs::{FileType, OFlags, fcntl_setfl, fstat};
use rustix::io::{Errno, ioctl_fionread};
use rustix::process::{Pid, Signal, getpgrp, getpid, kill_process};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios};

use super::{Attendance, has_ended, is_ready};

pub(super) struct Terminal {
    pub(super) master: OwnedFd,
    pub(super) slave: OwnedFd,
    path: Utf8PathBuf,
    callers: OwnedFd,
    /// Those that the caller's had, and gets back.
    settings: Termios,
    /// Whether what the caller types comes here.
    pub(super) has_the_keyboard: bool,
    is_raw: AtomicBool,
}

impl Terminal {
    /// None where neither output is a terminal.
    pub(super) fn like_the_callers() -> io::Result<Option<Self>> {
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let Some(callers) = [stdout.as_fd(), stderr.as_fd()]
            .into_iter()
            .find(IsTerminal::is_terminal)
        else {
            return Ok(None);
        };
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags)?;
        pty::unlockpt(&master)?;
        // A job that reads nothing must not hold up the end.
        fcntl_setfl(&master, OFlags::NONBLOCK)?;
        // The next command of a pipeline may be a pager, whose keys these are.
        let is_piped = matches!(
            FileType::from_raw_mode(fstat(&stdout)?.st_mode),
            FileType::Fifo | FileType::Socket
        );
        let terminal = Self {
            slave: pty::ioctl_tiocgptpeer(&master, flags)?,
            path: pty::ptsname(&master, Vec::new())?
                .to_string_lossy()
                .as_ref()
                .into(),
            master,
            callers: callers.try_clone_to_owned()?,
            settings: termios::tcgetattr(callers)?,
            has_the_keyboard: stdin.is_terminal() && !is_piped && is_in_the_foreground(),
            is_raw: AtomicBool::new(false),
        };
        let mut settings = terminal.settings.clone();
        if !terminal.has_the_keyboard {
            // The caller's terminal still does that.
            settings.output_modes.remove(OutputModes::OPOST);
        }
        termios::tcsetattr(&terminal.slave, OptionalActions::Now, &settings)?;
        terminal.take_over();
        Ok(Some(terminal))
    }

    /// Which of the job's streams it is, and its name.
    pub(super) fn as_the_job_has_it(&self) -> (usize, Utf8PathBuf) {
        let stream = if io::stdout().is_terminal() { 1 } else { 2 };
        (stream, self.path.clone())
    }

    /// From now on the job's terminal echoes, edits lines and sends signals, and the caller's only carries bytes.
    pub(super) fn take_over(&self) {
        self.follow_the_size();
        if self.has_the_keyboard && is_in_the_foreground() {
            let mut raw = self.settings.clone();
            raw.make_raw();
            let is_raw = termios::tcsetattr(&self.callers, OptionalActions::Drain, &raw).is_ok();
            self.is_raw.store(is_raw, Ordering::Relaxed);
        }
    }

    pub(super) fn give_back(&self) {
        if self.is_raw.swap(false, Ordering::Relaxed) {
            // It may have hung up.
            let _ = termios::tcsetattr(&self.callers, OptionalActions::Drain, &self.settings);
        }
    }

    pub(super) fn follow_the_size(&self) {
        let _ = termios::tcgetwinsize(&self.callers)
            .and_then(|size| termios::tcsetwinsize(&self.master, size));
    }

    /// The group that a shell in the job has put in the foreground, if there is one.
    pub(super) fn group_of_a_shell(&self) -> Option<Pid> {
        let group = termios::tcgetpgrp(&self.master).ok()?;
        (termios::tcgetsid(&self.master) != Ok(group)).then_some(group)
    }

    pub(super) fn relay_keys(&self, ended: BorrowedFd<'_>) -> Attendance {
        let (mut buffer, mut typed, mut was_interrupted) = ([0; 1024], 0, false);
        while is_ready(io::stdin(), PollFlags::IN, ended).unwrap_or(false) && !has_ended(ended) {
            // After `bg`, the keys are the shell's.
            if !is_in_the_foreground() {
                std::thread::sleep(Duration::from_millis(20));
                continue;
            }
            let keys = match rustix::io::read(io::stdin(), &mut buffer) {
                Err(Errno::INTR | Errno::AGAIN) => continue,
                Ok(count @ 1..) => &buffer[..count],
                _ => break,
            };
            was_interrupted |= self.signals(keys, SpecialCodeIndex::VINTR);
            // No shell in the job would take it out of the background again, so the kernel would not stop it.
            if self.signals(keys, SpecialCodeIndex::VSUSP) && self.group_of_a_shell().is_none() {
                let _ = kill_process(getpid(), Signal::TSTP);
                continue;
            }
            typed += keys.len() as u64;
            if self.type_in(keys, ended).is_err() {
                break;
            }
        }
        Attendance {
            has_read_input: typed > 0 && self.unread().unwrap_or(0) < typed,
            was_interrupted,
        }
    }

    fn signals(&self, keys: &[u8], key: SpecialCodeIndex) -> bool {
        termios::tcgetattr(&self.master).is_ok_and(|now| {
            now.local_modes.contains(LocalModes::ISIG) && keys.contains(&now.special_codes[key])
        })
    }

    fn type_in(&self, mut keys: &[u8], ended: BorrowedFd<'_>) -> io::Result<()> {
        while !keys.is_empty() && is_ready(&self.master, PollFlags::OUT, ended)? {
            match rustix::io::write(&self.master, keys) {
                Err(Errno::INTR | Errno::AGAIN) => {}
                count => keys = &keys[count?..],
            }
        }
        Ok(())
    }

    /// Bytes that were typed, and that nothing has read.
    fn unread(&self) -> io::Result<u64> {
        // An unfinished line counts only then.
        let mut settings = termios::tcgetattr(&self.slave)?;
        settings.local_modes.remove(LocalModes::ICANON);
        termios::tcsetattr(&self.slave, OptionalActions::Now, &settings)?;
        Ok(ioctl_fionread(&self.slave)?)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.give_back();
    }
}

/// A terminal that is not the controlling one has no background.
fn is_in_the_foreground() -> bool {
    !termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group != getpgrp())
}

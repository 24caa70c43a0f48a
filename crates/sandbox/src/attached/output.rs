//! Passes one stream of a job's output on to the caller.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Mutex, PoisonError};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};

use super::is_ready;
use crate::log::BoundedLog;

const CHUNK: usize = 1 << 16;

pub(super) struct Output {
    from: OwnedFd,
    to: OwnedFd,
}

impl Output {
    pub(super) fn new(from: OwnedFd, to: BorrowedFd<'_>) -> io::Result<Self> {
        let to = to.try_clone_to_owned()?;
        Ok(Self { from, to })
    }

    /// Once the caller takes no more, the job's pipe is closed too, as under `| head`.
    pub(super) fn relay(self, ended: BorrowedFd<'_>, log: &Mutex<BoundedLog>) {
        let keep = |bytes: &[u8]| {
            log.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(bytes)
        };
        let (mut buffer, mut unfinished) = (vec![0; CHUNK], Vec::new());
        while let Ok(count @ 1..) = self.read(&mut buffer, ended) {
            if self.write(&buffer[..count]).is_err() {
                break;
            }
            // The other stream must not land in the middle of a line.
            unfinished.extend_from_slice(&buffer[..count]);
            let whole = match memchr::memrchr(b'\n', &unfinished) {
                Some(last) => last + 1,
                None if unfinished.len() > CHUNK => unfinished.len(),
                None => continue,
            };
            keep(unfinished.drain(..whole).as_slice());
        }
        keep(&unfinished);
    }

    fn read(&self, buffer: &mut [u8], ended: BorrowedFd<'_>) -> io::Result<usize> {
        // The end may have been seen just after a look that found nothing, and the job's last words have come since.
        let has_more = || is_ready(&self.from, PollFlags::IN, ended);
        while has_more()? || has_more()? {
            match rustix::io::read(&self.from, &mut *buffer) {
                Err(Errno::INTR | Errno::AGAIN) => {}
                count => return Ok(count?),
            }
        }
        Ok(0)
    }

    fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match retry_on_intr(|| rustix::io::write(&self.to, bytes)) {
                // Node.js hands its children pipes that do not block.
                Err(Errno::AGAIN) => {
                    retry_on_intr(|| poll(&mut [PollFd::new(&self.to, PollFlags::OUT)], None))?;
                }
                count => bytes = &bytes[count?..],
            }
        }
        Ok(())
    }
}

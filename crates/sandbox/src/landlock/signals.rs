//! The calls that signal or steer a process. A job may aim them only at its own.

use rustix::io::Errno;

use super::procfs;
use super::tracer::{Answer, Tracer};

/// The numbers that these check are in registers, which the job cannot change while they are looked at.
impl Tracer {
    /// `target` is a thread, zero for the caller, or a negated process group.
    pub(super) fn signal(&mut self, target: i32) -> Result<Answer, Errno> {
        match target {
            -1 => self.refuse("kill(-1)", Errno::SRCH),
            ..0 if self.processes.has_the_group(target.saturating_neg()) => Ok(Answer::Proceed),
            _ => if_of_the_job(target),
        }
    }

    pub(super) fn set_priority(
        &mut self,
        is_of_a_process: bool,
        target: i32,
    ) -> Result<Answer, Errno> {
        if !is_of_a_process {
            return self.refuse("setpriority(a group or a user)", Errno::PERM);
        }
        if_of_the_job(target)
    }
}

pub(super) fn if_of_the_job(thread: i32) -> Result<Answer, Errno> {
    if thread == 0 || procfs::is_of_the_job(thread) {
        Ok(Answer::Proceed)
    } else {
        Err(Errno::SRCH)
    }
}

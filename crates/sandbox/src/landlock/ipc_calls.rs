//! The calls that use or control a job's System V objects.

use libc::{IPC_INFO, IPC_RMID, IPC_SET, IPC_STAT};
use rustix::io::Errno;

use super::ipc::IpcKind;
use super::tracer::{Answer, Tracer};
use crate::ptrace::Tracee;

impl Tracer {
    pub(super) fn use_ipc(&self, kind: IpcKind, id: i32) -> Result<Answer, Errno> {
        self.ipc.check_is_own(kind, id)?;
        Ok(Answer::Proceed)
    }

    pub(super) fn control_ipc(&mut self, kind: IpcKind, tracee: &Tracee) -> Result<Answer, Errno> {
        let [id, second, third, ..] = tracee.arguments.map(|argument| argument as i32);
        let command = if kind == IpcKind::Semaphores {
            third
        } else {
            second
        };
        match (kind, command) {
            // It gives only the kernel's limits.
            (_, IPC_INFO) => Ok(Answer::Proceed),
            (_, IPC_RMID) => match self.ipc.remove(kind, id)? {
                true => Ok(Answer::Return(0)),
                false => Ok(Answer::Proceed),
            },
            (_, IPC_SET | IPC_STAT)
            | (IpcKind::Memory, libc::SHM_LOCK | libc::SHM_UNLOCK)
            | (IpcKind::Semaphores, libc::GETPID..=libc::SETALL) => self.use_ipc(kind, id),
            // The rest list all of this machine's objects.
            (IpcKind::Memory, _) => self.refuse("shmctl(SHM_STAT)", Errno::PERM),
            (IpcKind::Semaphores, _) => self.refuse("semctl(SEM_STAT)", Errno::PERM),
            (IpcKind::Queue, _) => self.refuse("msgctl(MSG_STAT)", Errno::PERM),
        }
    }
}

//! A job's System V shared memory, semaphores and message queues.
//!
//! All of this machine's programs share their keys and ids. So the tracer makes each object with no key, keeps the job's
//! keys itself, and lets the job use only those ids. It removes what is left when the job ends.
#![expect(unsafe_code, reason = "rustix has no System V calls")]

use std::collections::HashMap;

use libc::{IPC_CREAT, IPC_EXCL, IPC_PRIVATE, IPC_RMID, IPC_STAT};
use rustix::io::Errno;

use super::last_errno;
use crate::ptrace::Tracee;

const PERMISSIONS: i32 = 0o777;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum IpcKind {
    Memory,
    Semaphores,
    Queue,
}

struct Object {
    key: i32,
    /// In bytes, or in semaphores.
    size: u64,
}

#[derive(Default)]
pub(super) struct IpcObjects {
    by_id: HashMap<(IpcKind, i32), Object>,
    /// A removed segment can be attached for as long as somebody has it attached.
    removed_segments: Vec<i32>,
}

impl IpcObjects {
    /// Gives the id.
    pub(super) fn get(&mut self, kind: IpcKind, tracee: &Tracee) -> Result<i32, Errno> {
        let [key, second, third, ..] = tracee.arguments;
        let key = key as i32;
        let (size, flags) = match kind {
            IpcKind::Memory => (second, third as i32),
            IpcKind::Semaphores => (u64::from(second as u32), third as i32),
            IpcKind::Queue => (0, second as i32),
        };
        if key != IPC_PRIVATE {
            match self
                .by_id
                .iter()
                .find(|((own, _), object)| *own == kind && object.key == key)
            {
                Some(_) if flags & IPC_CREAT != 0 && flags & IPC_EXCL != 0 => {
                    return Err(Errno::EXIST);
                }
                Some((_, object)) if size > object.size => return Err(Errno::INVAL),
                Some((&(_, id), _)) => return Ok(id),
                None if flags & IPC_CREAT == 0 => return Err(Errno::NOENT),
                None => {}
            }
        }
        let id = create(kind, size, flags)?;
        self.by_id.insert((kind, id), Object { key, size });
        Ok(id)
    }

    pub(super) fn check_is_own(&self, kind: IpcKind, id: i32) -> Result<(), Errno> {
        let is_removed = kind == IpcKind::Memory && self.removed_segments.contains(&id);
        if self.by_id.contains_key(&(kind, id)) || (is_removed && was_made_here(id)) {
            return Ok(());
        }
        Err(Errno::INVAL)
    }

    /// False for a segment that the job has removed before.
    pub(super) fn remove(&mut self, kind: IpcKind, id: i32) -> Result<bool, Errno> {
        if self.by_id.remove(&(kind, id)).is_none() {
            return self.check_is_own(kind, id).map(|()| false);
        }
        remove(kind, id);
        if kind == IpcKind::Memory {
            self.removed_segments.push(id);
            self.removed_segments.retain(|id| was_made_here(*id));
        }
        Ok(true)
    }
}

impl Drop for IpcObjects {
    fn drop(&mut self) {
        for &(kind, id) in self.by_id.keys() {
            remove(kind, id);
        }
    }
}

fn create(kind: IpcKind, size: u64, flags: i32) -> Result<i32, Errno> {
    // Huge pages need a privilege, which buildmend may have and the job has not.
    if kind == IpcKind::Memory && flags & libc::SHM_HUGETLB != 0 {
        return Err(Errno::PERM);
    }
    // SAFETY: they take only numbers.
    let id = unsafe {
        match kind {
            IpcKind::Memory => libc::shmget(
                IPC_PRIVATE,
                size as usize,
                flags & (PERMISSIONS | libc::SHM_NORESERVE),
            ),
            IpcKind::Semaphores => libc::semget(IPC_PRIVATE, size as i32, flags & PERMISSIONS),
            IpcKind::Queue => libc::msgget(IPC_PRIVATE, flags & PERMISSIONS),
        }
    };
    if id < 0 { Err(last_errno()) } else { Ok(id) }
}

/// An object's maker can always remove it, unless it is gone already.
fn remove(kind: IpcKind, id: i32) {
    // SAFETY: this command uses no buffer.
    unsafe {
        match kind {
            IpcKind::Memory => libc::shmctl(id, IPC_RMID, std::ptr::null_mut()),
            IpcKind::Semaphores => libc::semctl(id, 0, IPC_RMID),
            IpcKind::Queue => libc::msgctl(id, IPC_RMID, std::ptr::null_mut()),
        };
    }
}

/// Whether a segment is still there, and its id has not passed to another program's.
fn was_made_here(segment: i32) -> bool {
    // SAFETY: zeroes are a valid `shmid_ds`, and the call writes only to it.
    unsafe {
        let mut status: libc::shmid_ds = std::mem::zeroed();
        libc::shmctl(segment, IPC_STAT, &raw mut status) == 0
            && status.shm_cpid.cast_unsigned() == std::process::id()
    }
}

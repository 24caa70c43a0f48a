//! Shows a job that root has started the user that bubblewrap would give it.
//!
//! Containers mostly run as root. A job has none of root's capabilities, but if it saw root's id, its tests would count on
//! them, and `mpirun` and `initdb` would refuse to start.

use std::mem::offset_of;

use rustix::io::Errno;

use super::tracer::{Answer, checked};
use crate::USER_ID;
use crate::ptrace::Tracee;

/// As an argument, it leaves an id as it is.
const UNCHANGED: u32 = u32::MAX;
/// What a user namespace shows for an id that it lacks.
const NOBODY: u32 = 65534;

/// Where a call's result has a user's id, which the group's follows.
pub(super) const IN_STAT: usize = offset_of!(libc::stat, st_uid);
pub(super) const IN_STATX: usize = 20;
pub(super) const IN_CREDENTIALS: usize = offset_of!(libc::ucred, uid);

#[derive(Debug, Clone, Copy)]
pub(super) enum IdCall {
    Get,
    /// It writes the real, the effective and the saved one.
    GetThree,
    GetGroups,
    /// It takes so many ids.
    Set(usize),
}

pub(super) fn are_disguised() -> bool {
    rustix::process::geteuid().is_root()
}

pub(super) fn answer(call: IdCall, tracee: &mut Tracee) -> Result<Answer, Errno> {
    let arguments = tracee.arguments;
    match call {
        IdCall::Get => return Ok(Answer::Return(USER_ID.into())),
        IdCall::GetThree => {
            for &address in &arguments[..3] {
                tracee.write(address, &USER_ID.to_ne_bytes())?;
            }
        }
        IdCall::GetGroups => {}
        IdCall::Set(count) => {
            if arguments[..count]
                .iter()
                .any(|id| ![USER_ID, UNCHANGED].contains(&(*id as u32)))
            {
                return Err(Errno::INVAL);
            }
        }
    }
    Ok(Answer::Return(0))
}

/// For `chown`. As in a user namespace, the job's own ids are the only ones, so there is nothing to change.
pub(super) fn check_is_own(user: u32, group: u32) -> Result<(), Errno> {
    let (own_user, own_group) = if are_disguised() {
        (USER_ID, USER_ID)
    } else {
        (
            rustix::process::geteuid().as_raw(),
            rustix::process::getegid().as_raw(),
        )
    };
    if [own_user, UNCHANGED].contains(&user) && [own_group, UNCHANGED].contains(&group) {
        Ok(())
    } else {
        Err(Errno::INVAL)
    }
}

/// Lets a call go on that writes an owner at `offset` in `buffer`.
pub(super) fn with_the_owner_disguised(buffer: u64, offset: usize) -> Answer {
    if !are_disguised() {
        return Answer::Proceed;
    }
    let address = buffer.wrapping_add(offset as u64);
    Answer::ProceedThen(Box::new(move |_, tracee, result| {
        checked(result)?;
        let [a, b, c, d, group @ ..] = tracee.read_array::<8>(address)?;
        let seen = |id, own: u32| {
            if u32::from_ne_bytes(id) == own {
                USER_ID
            } else {
                NOBODY
            }
        };
        let owner = [
            seen([a, b, c, d], 0),
            seen(group, rustix::process::getegid().as_raw()),
        ];
        tracee.write(address, owner.map(u32::to_ne_bytes).as_flattened())?;
        Ok(result)
    }))
}

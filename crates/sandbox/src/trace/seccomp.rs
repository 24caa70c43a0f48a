//! The kernel's user notifications: see `seccomp_unotify(2)`. They need Linux 5.5.
#![expect(
    unsafe_code,
    reason = "the crates for this link libseccomp, which a static program would have to carry"
)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};

/// `AUDIT_ARCH_*`. Other kinds of program number their calls otherwise, and run untraced.
pub(crate) const NATIVE: u32 = if cfg!(target_arch = "aarch64") {
    0xC000_00B7
} else {
    0xC000_003E
};
const RECEIVE: u32 = 0xC050_2100;
const SEND: u32 = 0xC018_2101;
const ADD_DESCRIPTOR: u32 = 0x4018_2103;
const SET_FLAGS: u32 = 0x4008_2104;
const SYNC_WAKE_UP: u64 = 1;

pub(crate) struct Listener {
    descriptor: OwnedFd,
    /// The one that set the filter.
    pub(crate) thread: u32,
}

/// A system call that waits for an answer.
pub(crate) struct Call {
    id: u64,
    pub(crate) number: c_long,
    pub(crate) process: u32,
    pub(crate) arguments: [u64; 6],
}

impl Listener {
    /// From now on, this thread and all that it starts wait for the listener at each of `calls`. The kernel allows
    /// one listener, so this fails where another is already around buildmend, as under WSL2.
    pub(crate) fn install(calls: &[c_long]) -> io::Result<Self> {
        let filter = filter(calls, libc::SECCOMP_RET_USER_NOTIF);
        let set = |flags| set_filter(&filter, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | flags);
        // From Linux 5.19 on, a signal need not fail a call that is being looked at.
        let descriptor = set(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| set(0))?;
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        let descriptor = unsafe { OwnedFd::from_raw_fd(descriptor as i32) };
        // From Linux 6.6 on, the listener can run at once on the caller's own processor, which is several times faster.
        // SAFETY: this request takes a number, and `gettid` takes nothing.
        let thread = unsafe {
            libc::ioctl(
                descriptor.as_raw_fd(),
                SET_FLAGS as libc::Ioctl,
                SYNC_WAKE_UP,
            );
            libc::syscall(libc::SYS_gettid)
        };
        Ok(Self {
            descriptor,
            thread: thread as u32,
        })
    }

    /// Waits for a call. None once the other end of `ended` is closed.
    pub(crate) fn next_call(&self, ended: &io::PipeReader) -> io::Result<Option<Call>> {
        loop {
            let mut waiting = [
                PollFd::new(self, PollFlags::IN),
                PollFd::new(ended, PollFlags::IN),
            ];
            rustix::io::retry_on_intr(|| poll(&mut waiting, None))?;
            if !waiting[0].revents().contains(PollFlags::IN) {
                return Ok(None);
            }
            if let Some(call) = self.receive()? {
                return Ok(Some(call));
            }
        }
    }

    /// None if the caller has been killed meanwhile.
    pub(crate) fn receive(&self) -> io::Result<Option<Call>> {
        let data = libc::seccomp_data {
            nr: 0,
            arch: 0,
            instruction_pointer: 0,
            args: [0; 6],
        };
        let mut notice = libc::seccomp_notif {
            id: 0,
            pid: 0,
            flags: 0,
            data,
        };
        // SAFETY: this request writes one `seccomp_notif`.
        let status = unsafe {
            libc::ioctl(
                self.descriptor.as_raw_fd(),
                RECEIVE as libc::Ioctl,
                &raw mut notice,
            )
        };
        Ok(succeeded(status)?.then_some(Call {
            id: notice.id,
            number: notice.data.nr.into(),
            process: notice.pid,
            arguments: notice.data.args,
        }))
    }

    /// Lets the call go on as if it had not been held.
    pub(crate) fn resume(&self, call: &Call) -> io::Result<()> {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        self.send(libc::seccomp_notif_resp {
            id: call.id,
            val: 0,
            error: 0,
            flags,
        })
    }

    pub(crate) fn fail(&self, call: &Call, errno: i32) -> io::Result<()> {
        self.send(libc::seccomp_notif_resp {
            id: call.id,
            val: 0,
            error: -errno,
            flags: 0,
        })
    }

    /// Has the call return a copy of `descriptor`. This needs Linux 5.14.
    pub(crate) fn give(
        &self,
        call: &Call,
        descriptor: &OwnedFd,
        closes_on_exec: bool,
    ) -> io::Result<()> {
        let mut addition = libc::seccomp_notif_addfd {
            id: call.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: descriptor.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if closes_on_exec {
                libc::O_CLOEXEC as u32
            } else {
                0
            },
        };
        // SAFETY: this request reads one `seccomp_notif_addfd`.
        match unsafe {
            libc::ioctl(
                self.descriptor.as_raw_fd(),
                ADD_DESCRIPTOR as libc::Ioctl,
                &raw mut addition,
            )
        } {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    fn send(&self, mut answer: libc::seccomp_notif_resp) -> io::Result<()> {
        loop {
            // SAFETY: this request reads one `seccomp_notif_resp`.
            let status = unsafe {
                libc::ioctl(
                    self.descriptor.as_raw_fd(),
                    SEND as libc::Ioctl,
                    &raw mut answer,
                )
            };
            if status == 0 || io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
                return succeeded(status).map(drop);
            }
        }
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// False where a signal came between, to either side.
fn succeeded(status: i32) -> io::Result<bool> {
    match io::Error::last_os_error() {
        _ if status == 0 => Ok(true),
        error if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => Ok(false),
        error => Err(error),
    }
}

/// From now on, this thread and all that it starts stop for their tracer at each of `calls`. With none, those fail.
pub(crate) fn stop_for_the_tracer(calls: &[c_long]) -> io::Result<()> {
    set_filter(&filter(calls, libc::SECCOMP_RET_TRACE), 0).map(drop)
}

fn set_filter(filter: &[sock_filter], flags: libc::c_ulong) -> io::Result<c_long> {
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_ptr().cast_mut(),
    };
    // Older kernels would slow every traced program down with a mitigation that the sandbox does not have otherwise.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: the call only reads its arguments, and `program` and `filter` outlive it.
    match unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &raw const program,
        )
    } {
        ..0 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}

fn filter(calls: &[c_long], action: u32) -> Vec<sock_filter> {
    let step = |code: u32, k: u32, jt: usize, jf: usize| sock_filter {
        code: code as u16,
        jt: jt as u8,
        jf: jf as u8,
        k,
    };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let skip = |value: u32, if_equal: usize, if_not: usize| {
        step(BPF_JMP | BPF_JEQ | BPF_K, value, if_equal, if_not)
    };
    let flags_of_a_stat = std::mem::offset_of!(libc::seccomp_data, args) + 3 * size_of::<u64>();
    let mut steps = vec![
        // This is how the C library examines a descriptor. It has no path, and follows nearly every `open`.
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
        skip(libc::SYS_newfstatat as u32, 0, 3),
        load(flags_of_a_stat),
        skip(libc::AT_EMPTY_PATH as u32, 0, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0),
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        skip(NATIVE, 0, calls.len() + 1),
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
    ];
    steps.extend(
        calls
            .iter()
            .enumerate()
            .map(|(place, &call)| skip(call as u32, calls.len() - place, 0)),
    );
    steps.extend(
        [libc::SECCOMP_RET_ALLOW, action].map(|action| step(BPF_RET | BPF_K, action, 0, 0)),
    );
    steps
}

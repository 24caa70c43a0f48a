//! The system calls that the tracer takes over, and those that a job may not make at all.

use libc::c_long;

/// Where a call has a path.
#[derive(Debug, Clone, Copy)]
pub(super) struct PathArgument {
    /// The argument with the folder that the path starts from; with none, that is the current one.
    pub(super) folder: Option<usize>,
    pub(super) path: usize,
    pub(super) last_link: LastLink,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum LastLink {
    Followed,
    Kept,
    /// By `AT_SYMLINK_NOFOLLOW` in this argument.
    KeptByFlag(usize),
    /// By `AT_SYMLINK_FOLLOW` in this argument.
    FollowedByFlag(usize),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Call {
    /// With the argument that has its flags. Without one, it creates.
    Open(PathArgument, Option<usize>),
    Examine(PathArgument),
    /// The mode follows the path.
    Access(PathArgument),
    /// The buffer and its size follow the path.
    ReadLink(PathArgument),
    Plain(PathArgument),
    TwoPaths(PathArgument, PathArgument),
    Execute,
    CurrentFolder,
    /// Landlock covers none of these. The new value follows the path or the descriptor.
    Change(Change, Option<PathArgument>),
    Socket,
    Bind,
    Listen,
    Connect,
    Kill,
    Refused(&'static str),
    /// Its first argument is a process, and not zero.
    OnAProcess,
    /// Its second is, if its first is this number.
    Priority(u64),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Change {
    Mode,
    Size,
    /// Whether two `timespec`s, `timeval`s or `time_t`s: the nanoseconds in the unit of the fraction, or none.
    Times(Option<i64>),
}

use Call::{Access, Examine, Open, Plain, ReadLink, TwoPaths};
use LastLink::{Followed, FollowedByFlag, Kept, KeptByFlag};

const fn path(path: usize, last_link: LastLink) -> PathArgument {
    PathArgument { folder: None, path, last_link }
}

const fn at(folder: usize, last_link: LastLink) -> PathArgument {
    PathArgument { folder: Some(folder), path: folder + 1, last_link }
}

pub(super) const PROGRAM: PathArgument = path(0, Followed);

pub(super) const TRACED: &[(c_long, Call)] = &[
    (libc::SYS_openat, Open(at(0, Followed), Some(2))),
    (libc::SYS_newfstatat, Examine(at(0, KeptByFlag(3)))),
    (libc::SYS_statx, Examine(at(0, KeptByFlag(2)))),
    (libc::SYS_faccessat, Access(at(0, Followed))),
    (libc::SYS_faccessat2, Access(at(0, KeptByFlag(3)))),
    (libc::SYS_readlinkat, ReadLink(at(0, Kept))),
    (libc::SYS_execve, Call::Execute),
    (libc::SYS_getcwd, Call::CurrentFolder),
    (libc::SYS_chdir, Examine(path(0, Followed))),
    (libc::SYS_statfs, Plain(path(0, Followed))),
    (libc::SYS_mkdirat, Plain(at(0, Kept))),
    (libc::SYS_mknodat, Plain(at(0, Kept))),
    (libc::SYS_unlinkat, Plain(at(0, Kept))),
    (libc::SYS_symlinkat, Plain(at(1, Kept))),
    (libc::SYS_linkat, TwoPaths(at(0, FollowedByFlag(4)), at(2, Kept))),
    (RENAMEAT, TwoPaths(at(0, Kept), at(2, Kept))),
    (libc::SYS_renameat2, TwoPaths(at(0, Kept), at(2, Kept))),
    (libc::SYS_fchmod, Call::Change(Change::Mode, None)),
    (libc::SYS_fchmodat, Call::Change(Change::Mode, Some(at(0, Followed)))),
    (libc::SYS_truncate, Call::Change(Change::Size, Some(path(0, Followed)))),
    (libc::SYS_utimensat, Call::Change(Change::Times(Some(1)), Some(at(0, KeptByFlag(3))))),
    (libc::SYS_ptrace, Call::Refused("ptrace")),
    (libc::SYS_inotify_init1, Call::Refused("inotify_init1")),
    (libc::SYS_kill, Call::Kill),
    (libc::SYS_tkill, Call::OnAProcess),
    (libc::SYS_tgkill, Call::OnAProcess),
    (libc::SYS_rt_sigqueueinfo, Call::OnAProcess),
    (libc::SYS_rt_tgsigqueueinfo, Call::OnAProcess),
    (libc::SYS_prlimit64, Call::OnAProcess),
    (libc::SYS_sched_setaffinity, Call::OnAProcess),
    (libc::SYS_sched_setattr, Call::OnAProcess),
    (libc::SYS_sched_setparam, Call::OnAProcess),
    (libc::SYS_sched_setscheduler, Call::OnAProcess),
    (libc::SYS_setpriority, Call::Priority(0)),
    (libc::SYS_ioprio_set, Call::Priority(1)),
];

const RENAMEAT: c_long = if cfg!(target_arch = "aarch64") { 38 } else { 264 };

/// Newer processors have only the calls that start from a folder.
#[cfg(target_arch = "x86_64")]
pub(super) const TRACED_OF_OLD: &[(c_long, Call)] = &[
    (libc::SYS_open, Open(path(0, Followed), Some(1))),
    (libc::SYS_creat, Open(path(0, Followed), None)),
    (libc::SYS_stat, Examine(path(0, Followed))),
    (libc::SYS_lstat, Examine(path(0, Kept))),
    (libc::SYS_access, Access(path(0, Followed))),
    (libc::SYS_readlink, ReadLink(path(0, Kept))),
    (libc::SYS_mkdir, Plain(path(0, Kept))),
    (libc::SYS_mknod, Plain(path(0, Kept))),
    (libc::SYS_rmdir, Plain(path(0, Kept))),
    (libc::SYS_unlink, Plain(path(0, Kept))),
    (libc::SYS_symlink, Plain(path(1, Kept))),
    (libc::SYS_link, TwoPaths(path(0, Kept), path(1, Kept))),
    (libc::SYS_rename, TwoPaths(path(0, Kept), path(1, Kept))),
    (libc::SYS_chmod, Call::Change(Change::Mode, Some(path(0, Followed)))),
    (libc::SYS_utime, Call::Change(Change::Times(None), Some(path(0, Followed)))),
    (libc::SYS_utimes, Call::Change(Change::Times(Some(1000)), Some(path(0, Followed)))),
    (libc::SYS_futimesat, Call::Change(Change::Times(Some(1000)), Some(at(0, Followed)))),
];
#[cfg(not(target_arch = "x86_64"))]
pub(super) const TRACED_OF_OLD: &[(c_long, Call)] = &[];

pub(super) const TRACED_WITH_NO_NETWORK: &[(c_long, Call)] = &[
    (libc::SYS_socket, Call::Socket),
    (libc::SYS_bind, Call::Bind),
    (libc::SYS_listen, Call::Listen),
    (libc::SYS_connect, Call::Connect),
];

/// They reach what the user's other programs share, or go around the tracer. Programs know how to do without them.
#[rustfmt::skip]
pub(super) const ABSENT: &[c_long] = &[
    libc::SYS_clone3, libc::SYS_openat2, libc::SYS_execveat, libc::SYS_name_to_handle_at, libc::SYS_open_by_handle_at,
    libc::SYS_io_uring_setup, libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd, libc::SYS_syslog,
    libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_mq_open, libc::SYS_mq_unlink,
    libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv,
    libc::SYS_msgctl, libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl,
    libc::SYS_inotify_add_watch, libc::SYS_fanotify_init, libc::SYS_pidfd_send_signal, libc::SYS_pidfd_getfd,
    libc::SYS_unshare, libc::SYS_setns, libc::SYS_open_tree, libc::SYS_fsopen, libc::SYS_fspick,
    libc::SYS_quotactl,
    // It tells a parent of an exit before the tracer has let the child go, and tokio then panics.
    libc::SYS_pidfd_open,
];

#[rustfmt::skip]
pub(super) const EXTENDED_ATTRIBUTES: &[c_long] = &[
    libc::SYS_getxattr, libc::SYS_lgetxattr, libc::SYS_fgetxattr, libc::SYS_listxattr, libc::SYS_llistxattr,
    libc::SYS_flistxattr, libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, libc::SYS_removexattr,
    libc::SYS_lremovexattr, libc::SYS_fremovexattr,
];

/// They succeed and do nothing. A job that root started takes itself for root, and gives files away.
pub(super) const OWNER_CHANGES: &[c_long] = &[
    libc::SYS_fchown,
    libc::SYS_fchownat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
];

/// An obsolete call that containers still allow. The tracer turns a call into it, to answer that with a descriptor.
pub(super) const TAKE_A_DESCRIPTOR: c_long = libc::SYS_remap_file_pages;

pub(super) fn traced(number: c_long) -> Option<Call> {
    let mut all = TRACED.iter().chain(TRACED_OF_OLD).chain(TRACED_WITH_NO_NETWORK);
    all.find(|(own, _)| *own == number).map(|(_, call)| *call)
}

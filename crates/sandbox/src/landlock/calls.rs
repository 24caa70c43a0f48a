//! The system calls that the tracer takes over.

use libc::c_long;

use super::ids::{IN_STAT, IN_STATX, IdCall};
use super::ipc::IpcKind;
use super::net::arguments::SocketCall;
use super::net::messages::Form;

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
    /// With the argument that has its buffer, and the place of the owner in that.
    Status(Option<PathArgument>, usize, usize),
    Ids(IdCall),
    /// The mode follows the path.
    Access(PathArgument),
    /// The buffer and its size follow the path.
    ReadLink(PathArgument),
    Plain(PathArgument),
    Entry(Entry, PathArgument),
    TwoPaths(Pair, PathArgument, PathArgument),
    Execute,
    CurrentFolder,
    /// Landlock covers none of these. The new value follows the path or the descriptor.
    Change(Change, Option<PathArgument>),
    Socket(SocketCall),
    /// Gives the id of a System V object.
    IpcGet(IpcKind),
    IpcControl(IpcKind),
    /// Its first argument is such an id.
    IpcUse(IpcKind),
    SystemName,
    /// The filter stops it only for some requests, as it does the next two.
    Ioctl,
    SetSignalOwner,
    CloseRange,
    /// Its second argument names the attribute.
    SetAttribute,
    Kill,
    /// Its first argument is a process, and not zero.
    OnAProcess,
    /// Its second is, if its first is this number.
    Priority(u64),
}

/// What a call does to one entry of a folder.
#[derive(Debug, Clone, Copy)]
pub(super) enum Entry {
    /// The mode follows the path, as for the next.
    MakeFolder,
    MakeNode,
    /// Its first argument is the link's text.
    MakeLink,
    Remove(i32),
    /// With the flags that follow the path.
    RemoveByFlags,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Pair {
    Link,
    Rename,
    /// With the flags that follow the second path.
    RenameByFlags,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Change {
    Mode,
    Owner,
    Size,
    /// Whether two `timespec`s, `timeval`s or `time_t`s: the nanoseconds in the unit of the fraction, or none.
    Times(Option<i64>),
}

use Call::{Access, Examine, Open, Plain, ReadLink, Status, TwoPaths};
use LastLink::{Followed, FollowedByFlag, Kept, KeptByFlag};

const fn path(path: usize, last_link: LastLink) -> PathArgument {
    PathArgument {
        folder: None,
        path,
        last_link,
    }
}

const fn at(folder: usize, last_link: LastLink) -> PathArgument {
    PathArgument {
        folder: Some(folder),
        path: folder + 1,
        last_link,
    }
}

pub(super) const PROGRAM: PathArgument = path(0, Followed);

pub(super) const TRACED: &[(c_long, Call)] = &[
    (libc::SYS_openat, Open(at(0, Followed), Some(2))),
    (
        libc::SYS_newfstatat,
        Status(Some(at(0, KeptByFlag(3))), 2, IN_STAT),
    ),
    (
        libc::SYS_statx,
        Status(Some(at(0, KeptByFlag(2))), 4, IN_STATX),
    ),
    (libc::SYS_faccessat, Access(at(0, Followed))),
    (libc::SYS_faccessat2, Access(at(0, KeptByFlag(3)))),
    (libc::SYS_readlinkat, ReadLink(at(0, Kept))),
    (libc::SYS_execve, Call::Execute),
    (libc::SYS_getcwd, Call::CurrentFolder),
    (libc::SYS_chdir, Examine(path(0, Followed))),
    (libc::SYS_statfs, Plain(path(0, Followed))),
    (
        libc::SYS_mkdirat,
        Call::Entry(Entry::MakeFolder, at(0, Kept)),
    ),
    (libc::SYS_mknodat, Call::Entry(Entry::MakeNode, at(0, Kept))),
    (
        libc::SYS_unlinkat,
        Call::Entry(Entry::RemoveByFlags, at(0, Kept)),
    ),
    (
        libc::SYS_symlinkat,
        Call::Entry(Entry::MakeLink, at(1, Kept)),
    ),
    (
        libc::SYS_linkat,
        TwoPaths(Pair::Link, at(0, FollowedByFlag(4)), at(2, Kept)),
    ),
    (RENAMEAT, TwoPaths(Pair::Rename, at(0, Kept), at(2, Kept))),
    (
        libc::SYS_renameat2,
        TwoPaths(Pair::RenameByFlags, at(0, Kept), at(2, Kept)),
    ),
    (libc::SYS_fchmod, Call::Change(Change::Mode, None)),
    (
        libc::SYS_fchmodat,
        Call::Change(Change::Mode, Some(at(0, Followed))),
    ),
    (libc::SYS_fchown, Call::Change(Change::Owner, None)),
    (
        libc::SYS_fchownat,
        Call::Change(Change::Owner, Some(at(0, KeptByFlag(4)))),
    ),
    (
        libc::SYS_truncate,
        Call::Change(Change::Size, Some(path(0, Followed))),
    ),
    (
        libc::SYS_utimensat,
        Call::Change(Change::Times(Some(1)), Some(at(0, KeptByFlag(3)))),
    ),
    (
        libc::SYS_fchmodat2,
        Call::Change(Change::Mode, Some(at(0, KeptByFlag(3)))),
    ),
    (libc::SYS_setxattr, Call::SetAttribute),
    (libc::SYS_lsetxattr, Call::SetAttribute),
    (libc::SYS_fsetxattr, Call::SetAttribute),
    (libc::SYS_uname, Call::SystemName),
    (libc::SYS_shmget, Call::IpcGet(IpcKind::Memory)),
    (libc::SYS_shmctl, Call::IpcControl(IpcKind::Memory)),
    (libc::SYS_shmat, Call::IpcUse(IpcKind::Memory)),
    (libc::SYS_semget, Call::IpcGet(IpcKind::Semaphores)),
    (libc::SYS_semctl, Call::IpcControl(IpcKind::Semaphores)),
    (libc::SYS_semop, Call::IpcUse(IpcKind::Semaphores)),
    (libc::SYS_semtimedop, Call::IpcUse(IpcKind::Semaphores)),
    (libc::SYS_msgget, Call::IpcGet(IpcKind::Queue)),
    (libc::SYS_msgctl, Call::IpcControl(IpcKind::Queue)),
    (libc::SYS_msgsnd, Call::IpcUse(IpcKind::Queue)),
    (libc::SYS_msgrcv, Call::IpcUse(IpcKind::Queue)),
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

const RENAMEAT: c_long = if cfg!(target_arch = "aarch64") {
    38
} else {
    264
};

/// Newer processors have only the calls that start from a folder.
#[cfg(target_arch = "x86_64")]
pub(super) const TRACED_OF_OLD: &[(c_long, Call)] = &[
    (libc::SYS_open, Open(path(0, Followed), Some(1))),
    (libc::SYS_creat, Open(path(0, Followed), None)),
    (libc::SYS_stat, Status(Some(path(0, Followed)), 1, IN_STAT)),
    (libc::SYS_lstat, Status(Some(path(0, Kept)), 1, IN_STAT)),
    (libc::SYS_access, Access(path(0, Followed))),
    (libc::SYS_readlink, ReadLink(path(0, Kept))),
    (
        libc::SYS_mkdir,
        Call::Entry(Entry::MakeFolder, path(0, Kept)),
    ),
    (libc::SYS_mknod, Call::Entry(Entry::MakeNode, path(0, Kept))),
    (
        libc::SYS_rmdir,
        Call::Entry(Entry::Remove(libc::AT_REMOVEDIR), path(0, Kept)),
    ),
    (
        libc::SYS_unlink,
        Call::Entry(Entry::Remove(0), path(0, Kept)),
    ),
    (
        libc::SYS_symlink,
        Call::Entry(Entry::MakeLink, path(1, Kept)),
    ),
    (
        libc::SYS_link,
        TwoPaths(Pair::Link, path(0, Kept), path(1, Kept)),
    ),
    (
        libc::SYS_rename,
        TwoPaths(Pair::Rename, path(0, Kept), path(1, Kept)),
    ),
    (
        libc::SYS_chmod,
        Call::Change(Change::Mode, Some(path(0, Followed))),
    ),
    (
        libc::SYS_chown,
        Call::Change(Change::Owner, Some(path(0, Followed))),
    ),
    (
        libc::SYS_lchown,
        Call::Change(Change::Owner, Some(path(0, Kept))),
    ),
    (
        libc::SYS_utime,
        Call::Change(Change::Times(None), Some(path(0, Followed))),
    ),
    (
        libc::SYS_utimes,
        Call::Change(Change::Times(Some(1000)), Some(path(0, Followed))),
    ),
    (
        libc::SYS_futimesat,
        Call::Change(Change::Times(Some(1000)), Some(at(0, Followed))),
    ),
];
#[cfg(not(target_arch = "x86_64"))]
pub(super) const TRACED_OF_OLD: &[(c_long, Call)] = &[];

pub(super) const TRACED_WITH_NO_NETWORK: &[(c_long, Call)] = &[
    (libc::SYS_socket, Call::Socket(SocketCall::Create)),
    (libc::SYS_socketpair, Call::Socket(SocketCall::CreatePair)),
    (libc::SYS_bind, Call::Socket(SocketCall::Bind)),
    (libc::SYS_listen, Call::Socket(SocketCall::Listen)),
    (libc::SYS_connect, Call::Socket(SocketCall::Connect)),
    (libc::SYS_accept, Call::Socket(SocketCall::Accept)),
    (libc::SYS_accept4, Call::Socket(SocketCall::Accept)),
    (libc::SYS_getsockname, Call::Socket(SocketCall::LocalName)),
    (libc::SYS_getpeername, Call::Socket(SocketCall::PeerName)),
    (libc::SYS_setsockopt, Call::Socket(SocketCall::SetOption)),
    (libc::SYS_getsockopt, Call::Socket(SocketCall::GetOption)),
    (
        libc::SYS_sendto,
        Call::Socket(SocketCall::Send(Form::Plain)),
    ),
    (
        libc::SYS_sendmsg,
        Call::Socket(SocketCall::Send(Form::Message)),
    ),
    (
        libc::SYS_sendmmsg,
        Call::Socket(SocketCall::Send(Form::Messages)),
    ),
    (
        libc::SYS_recvfrom,
        Call::Socket(SocketCall::Receive(Form::Plain)),
    ),
    (
        libc::SYS_recvmsg,
        Call::Socket(SocketCall::Receive(Form::Message)),
    ),
    (
        libc::SYS_recvmmsg,
        Call::Socket(SocketCall::Receive(Form::Messages)),
    ),
];

/// For a job that root has started.
pub(super) const TRACED_TO_DISGUISE: &[(c_long, Call)] = &[
    (libc::SYS_fstat, Status(None, 1, IN_STAT)),
    (libc::SYS_getuid, Call::Ids(IdCall::Get)),
    (libc::SYS_geteuid, Call::Ids(IdCall::Get)),
    (libc::SYS_getgid, Call::Ids(IdCall::Get)),
    (libc::SYS_getegid, Call::Ids(IdCall::Get)),
    (libc::SYS_setfsuid, Call::Ids(IdCall::Get)),
    (libc::SYS_setfsgid, Call::Ids(IdCall::Get)),
    (libc::SYS_getresuid, Call::Ids(IdCall::GetThree)),
    (libc::SYS_getresgid, Call::Ids(IdCall::GetThree)),
    (libc::SYS_getgroups, Call::Ids(IdCall::GetGroups)),
    (libc::SYS_setuid, Call::Ids(IdCall::Set(1))),
    (libc::SYS_setgid, Call::Ids(IdCall::Set(1))),
    (libc::SYS_setreuid, Call::Ids(IdCall::Set(2))),
    (libc::SYS_setregid, Call::Ids(IdCall::Set(2))),
    (libc::SYS_setresuid, Call::Ids(IdCall::Set(3))),
    (libc::SYS_setresgid, Call::Ids(IdCall::Set(3))),
];

const TRACED_AT_TIMES: &[(c_long, Call)] = &[
    (libc::SYS_ioctl, Call::Ioctl),
    (libc::SYS_fcntl, Call::SetSignalOwner),
    (libc::SYS_close_range, Call::CloseRange),
];

pub(super) fn traced(number: c_long) -> Option<Call> {
    let mut all = [
        TRACED,
        TRACED_OF_OLD,
        TRACED_WITH_NO_NETWORK,
        TRACED_TO_DISGUISE,
        TRACED_AT_TIMES,
    ]
    .into_iter()
    .flatten();
    all.find(|(own, _)| *own == number).map(|(_, call)| *call)
}

//! The system calls that a job may not make, and which of them are worth reporting.
//!
//! A call that is in no list fails with `ENOSYS`, as on an older kernel. Among those are `clone3`, `openat2`,
//! `io_uring_setup` and `name_to_handle_at`, which go around the tracer and which programs know how to do without. So is
//! `pidfd_open`: it tells a parent of an exit before the tracer has let the child go, and tokio then panics.

use libc::*;

use self::When::{Always, Has, Is};

/// A call that works under bubblewrap and cannot be confined here.
pub(super) struct Refusal {
    pub(super) name: &'static str,
    pub(super) call: c_long,
    pub(super) when: When,
    pub(super) errno: i32,
}

const fn absent(name: &'static str, call: c_long) -> Refusal {
    Refusal {
        name,
        call,
        when: Always,
        errno: ENOSYS,
    }
}

const fn forbidden(name: &'static str, call: c_long, when: When) -> Refusal {
    Refusal {
        name,
        call,
        when,
        errno: EPERM,
    }
}

const fn request(name: &'static str, number: u32) -> Refusal {
    forbidden(name, SYS_ioctl, Is(1, number))
}

const F_SETOWN_EX: u32 = 15;

pub(super) const REPORTED: &[Refusal] = &[
    // They go around the tracer.
    forbidden("ptrace", SYS_ptrace, Always),
    forbidden("clone(CLONE_UNTRACED)", SYS_clone, Has(0, CLONE_UNTRACED)),
    forbidden("clone(CLONE_NEWUSER)", SYS_clone, Has(0, CLONE_NEWUSER)),
    forbidden("unshare(CLONE_NEWUSER)", SYS_unshare, Has(0, CLONE_NEWUSER)),
    forbidden(
        "seccomp(NEW_LISTENER)",
        SYS_seccomp,
        Has(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as i32),
    ),
    absent("execveat", SYS_execveat),
    absent("userfaultfd", SYS_userfaultfd),
    // They reach what the user's other programs share.
    absent("inotify_init1", SYS_inotify_init1),
    #[cfg(target_arch = "x86_64")]
    absent("inotify_init", SYS_inotify_init),
    absent("fanotify_init", SYS_fanotify_init),
    absent("mq_open", SYS_mq_open),
    absent("keyctl", SYS_keyctl),
    absent("add_key", SYS_add_key),
    absent("request_key", SYS_request_key),
    absent("perf_event_open", SYS_perf_event_open),
    // They type into a terminal.
    request("ioctl(TIOCSTI)", 0x5412),
    request("ioctl(TIOCLINUX)", 0x541c),
    // They send signals to a process that is named in memory, or hold up another program's `open`.
    request("ioctl(FIOSETOWN)", 0x8901),
    request("ioctl(SIOCSPGRP)", 0x8902),
    forbidden("fcntl(F_SETOWN_EX)", SYS_fcntl, Is(1, F_SETOWN_EX)),
    forbidden("fcntl(F_SETLEASE)", SYS_fcntl, Is(1, F_SETLEASE as u32)),
    // They change a file that is open only for reading.
    request("ioctl(FS_IOC_SETFLAGS)", 0x4008_6602),
    request("ioctl(EXT4_IOC_SETVERSION)", 0x4008_6604),
    request("ioctl(FS_IOC_SETVERSION)", 0x4008_7602),
    request("ioctl(FS_IOC_FSSETXATTR)", 0x401c_5820),
    request("ioctl(FS_IOC_ENABLE_VERITY)", 0x4080_6685),
    request("ioctl(FS_IOC_SET_ENCRYPTION_POLICY)", 0x800c_6613),
];

/// They need a capability, so bubblewrap refuses them too.
#[rustfmt::skip]
pub(super) const PRIVILEGED: &[c_long] = &[
    SYS_mount, SYS_umount2, SYS_pivot_root, SYS_chroot, SYS_setns, SYS_fsopen, SYS_fspick, SYS_fsmount, SYS_move_mount,
    SYS_mount_setattr, SYS_swapon, SYS_swapoff, SYS_reboot, SYS_acct, SYS_kexec_load, SYS_init_module, SYS_finit_module,
    SYS_delete_module, SYS_sethostname, SYS_setdomainname, SYS_settimeofday, SYS_clock_settime, SYS_setgroups,
    SYS_vhangup, SYS_open_by_handle_at, SYS_quotactl, SYS_bpf, SYS_syslog,
];

/// They fail as on a disk that has no extended attributes. Every `cp` and `tar` asks.
#[rustfmt::skip]
pub(super) const EXTENDED_ATTRIBUTES: &[c_long] = &[
    SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr, SYS_flistxattr, SYS_removexattr,
    SYS_lremovexattr, SYS_fremovexattr,
];

/// On the lower half of an argument.
#[derive(Clone, Copy)]
pub(super) enum When {
    Always,
    Is(usize, u32),
    Has(usize, i32),
}

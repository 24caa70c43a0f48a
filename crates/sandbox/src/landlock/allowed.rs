//! The system calls that a job makes unwatched. Each reaches only the job's own processes and the files that it has open.

use libc::*;

/// These have one number on every processor, and the `libc` crate lacks their names.
const CACHESTAT: c_long = 451;
const MAP_SHADOW_STACK: c_long = 453;
const FUTEX_WAKE: c_long = 454;
const FUTEX_WAIT: c_long = 455;
const FUTEX_REQUEUE: c_long = 456;
/// It has these only for some processors.
const GETRLIMIT: c_long = if cfg!(target_arch = "aarch64") {
    163
} else {
    97
};
const SETRLIMIT: c_long = if cfg!(target_arch = "aarch64") {
    164
} else {
    160
};
const SYNC_FILE_RANGE: c_long = if cfg!(target_arch = "aarch64") {
    84
} else {
    277
};
const IO_PGETEVENTS: c_long = if cfg!(target_arch = "aarch64") {
    292
} else {
    333
};

/// The filter takes some of their uses out first.
#[rustfmt::skip]
pub(super) const ALLOWED: &[c_long] = &[
    // Open files.
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev, SYS_preadv2,
    SYS_pwritev2, SYS_lseek, SYS_close, SYS_close_range, SYS_dup, SYS_dup3, SYS_fcntl, SYS_ioctl, SYS_flock, SYS_fstat,
    SYS_fstatfs, SYS_fchdir, SYS_getdents64, SYS_ftruncate, SYS_fallocate, SYS_fadvise64, SYS_readahead, SYS_fsync,
    SYS_fdatasync, SYS_sync, SYS_syncfs, SYNC_FILE_RANGE, CACHESTAT, SYS_sendfile, SYS_splice, SYS_tee, SYS_vmsplice,
    SYS_copy_file_range, SYS_pipe2, SYS_shutdown, SYS_umask, SYS_io_setup, SYS_io_destroy, SYS_io_submit, SYS_io_cancel,
    SYS_io_getevents, IO_PGETEVENTS,
    // Waiting.
    SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_eventfd2,
    SYS_signalfd4, SYS_futex, SYS_futex_waitv, FUTEX_WAKE, FUTEX_WAIT, FUTEX_REQUEUE, SYS_nanosleep,
    SYS_clock_nanosleep, SYS_wait4, SYS_waitid, SYS_sched_yield, SYS_restart_syscall,
    // Memory.
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore, SYS_mlock, SYS_mlock2,
    SYS_munlock, SYS_mlockall, SYS_munlockall, SYS_mseal, SYS_membarrier, SYS_memfd_create, SYS_memfd_secret, SYS_mbind,
    SYS_get_mempolicy, SYS_set_mempolicy, SYS_set_mempolicy_home_node, SYS_pkey_alloc, SYS_pkey_free, SYS_pkey_mprotect,
    SYS_shmdt, MAP_SHADOW_STACK,
    // Time.
    SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_times, SYS_getitimer, SYS_setitimer, SYS_timer_create,
    SYS_timer_delete, SYS_timer_gettime, SYS_timer_settime, SYS_timer_getoverrun, SYS_timerfd_create,
    SYS_timerfd_gettime, SYS_timerfd_settime,
    // Its own signals.
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigpending, SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
    SYS_sigaltstack,
    // Its own processes. With no capabilities, it can take no other id.
    SYS_clone, SYS_unshare, SYS_exit, SYS_exit_group, SYS_getpid, SYS_getppid, SYS_gettid, SYS_setsid, SYS_setpgid,
    SYS_set_tid_address, SYS_set_robust_list, SYS_rseq, SYS_prctl, SYS_personality, SYS_getrusage, GETRLIMIT, SETRLIMIT,
    SYS_capget, SYS_capset, SYS_getuid, SYS_geteuid, SYS_getresuid, SYS_getgid, SYS_getegid, SYS_getresgid,
    SYS_getgroups, SYS_setuid, SYS_setreuid, SYS_setresuid, SYS_setfsuid, SYS_setgid, SYS_setregid, SYS_setresgid,
    SYS_setfsgid, SYS_seccomp, SYS_landlock_create_ruleset, SYS_landlock_add_rule, SYS_landlock_restrict_self,
    // Landlock confines these to the job, as it does ptrace.
    SYS_process_vm_readv, SYS_process_vm_writev, SYS_kcmp, SYS_get_robust_list, SYS_move_pages, SYS_migrate_pages,
    // They only tell something, and setting a clock needs a capability.
    SYS_getcpu, SYS_getrandom, SYS_sysinfo, SYS_getpgid, SYS_getsid, SYS_getpriority, SYS_ioprio_get,
    SYS_sched_getaffinity, SYS_sched_getattr, SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_get_priority_max,
    SYS_sched_get_priority_min, SYS_sched_rr_get_interval, SYS_adjtimex, SYS_clock_adjtime,
];

/// Newer processors lack these.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
pub(super) const ALLOWED_OF_OLD: &[c_long] = &[
    SYS_alarm, SYS_arch_prctl, SYS_dup2, SYS_epoll_create, SYS_epoll_wait, SYS_eventfd, SYS_fork, SYS_get_thread_area,
    SYS_getdents, SYS_getpgrp, SYS_modify_ldt, SYS_pause, SYS_pipe, SYS_poll, SYS_select, SYS_set_thread_area,
    SYS_signalfd, SYS_time, SYS_vfork,
];
#[cfg(not(target_arch = "x86_64"))]
pub(super) const ALLOWED_OF_OLD: &[c_long] = &[];

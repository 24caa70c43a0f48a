//! The seccomp filter of a job. It needs several actions and a bound on the calls' numbers, which seccompiler lacks.

use libc::{BPF_ABS, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long};
use seccompiler::{BpfProgram, sock_filter};

use super::calls::{self, Call};
use crate::trace::NATIVE;

/// Later calls, and those of other kinds of program, are not known to be harmless.
const LAST_KNOWN: u32 = 451;
/// `TIOCSTI` and `TIOCLINUX` type into a terminal, `FIOSETOWN` and `SIOCSPGRP` send signals, and the rest change a file
/// that is open only for reading: its flags, its version, its attributes, its verity and its encryption.
const FORBIDDEN_REQUESTS: [u32; 10] =
    [0x5412, 0x541c, 0x8901, 0x8902, 0x4008_6602, 0x4008_6604, 0x4008_7602, 0x401c_5820, 0x4080_6685, 0x800c_6613];
const F_SETOWN_EX: i32 = 15;

/// On the lower half of an argument.
#[derive(Clone, Copy)]
enum When {
    Always,
    Is(usize, u32),
    Has(usize, i32),
}

pub(super) fn program(has_network: bool) -> BpfProgram {
    let (allow, errno) = (libc::SECCOMP_RET_ALLOW, |errno: i32| libc::SECCOMP_RET_ERRNO | errno as u32);
    // The first that applies decides.
    let mut rules: Vec<(c_long, When, u32)> = vec![
        // These name no path, as a rule.
        (libc::SYS_newfstatat, When::Has(3, libc::AT_EMPTY_PATH), allow),
        (libc::SYS_statx, When::Has(2, libc::AT_EMPTY_PATH), allow),
        (libc::SYS_execveat, When::Has(4, libc::AT_EMPTY_PATH), allow),
        (libc::SYS_clone, When::Has(0, libc::CLONE_UNTRACED | libc::CLONE_NEWUSER), errno(libc::EPERM)),
        // The tracer could no longer read its memory.
        (libc::SYS_prctl, When::Is(0, libc::PR_SET_DUMPABLE as u32), errno(0)),
    ];
    rules.extend(FORBIDDEN_REQUESTS.map(|request| (libc::SYS_ioctl, When::Is(1, request), errno(libc::EPERM))));
    rules.extend(
        [libc::F_SETOWN, F_SETOWN_EX, libc::F_SETLEASE]
            .map(|command| (libc::SYS_fcntl, When::Is(1, command as u32), errno(libc::EPERM))),
    );
    if !has_network {
        // Each could send to an address with no `connect`. In a type, the second bit is set for datagrams and raw sockets.
        let sending = [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)];
        rules
            .extend(sending.map(|(call, flags)| (call, When::Has(flags, libc::MSG_FASTOPEN), errno(libc::EOPNOTSUPP))));
        rules.push((libc::SYS_socketpair, When::Has(1, libc::SOCK_DGRAM), errno(libc::EACCES)));
        rules.push((libc::SYS_socketpair, When::Is(0, libc::AF_UNIX as u32), allow));
        rules.push((libc::SYS_socketpair, When::Always, errno(libc::EAFNOSUPPORT)));
    }
    let of_the_network = calls::TRACED_WITH_NO_NETWORK.iter().filter(|_| !has_network);
    for &(number, call) in calls::TRACED.iter().chain(calls::TRACED_OF_OLD).chain(of_the_network) {
        rules.extend(matches!(call, Call::OnAProcess).then_some((number, When::Is(0, 0), allow)));
        rules.push((number, When::Always, libc::SECCOMP_RET_TRACE));
    }
    for (numbers, code) in
        [(calls::ABSENT, libc::ENOSYS), (calls::EXTENDED_ATTRIBUTES, libc::EOPNOTSUPP), (calls::OWNER_CHANGES, 0)]
    {
        rules.extend(numbers.iter().map(|&number| (number, When::Always, errno(code))));
    }
    assemble(&rules, errno(libc::ENOSYS), allow)
}

fn assemble(rules: &[(c_long, When, u32)], if_unknown: u32, otherwise: u32) -> BpfProgram {
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let skip_unless = |test: u32, value: u32, count: u8| step(BPF_JMP | test | BPF_K, value, 0, count);
    let answer = |action: u32| step(BPF_RET | BPF_K, action, 0, 0);
    let number = || load(std::mem::offset_of!(libc::seccomp_data, nr));
    let argument = |place: usize| load(std::mem::offset_of!(libc::seccomp_data, args) + place * size_of::<u64>());
    let mut steps = vec![
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        skip_unless(BPF_JEQ, NATIVE, 2),
        number(),
        skip_unless(BPF_JGT, LAST_KNOWN, 1),
        answer(if_unknown),
    ];
    for &(call, when, action) in rules {
        let (place, test, value) = match when {
            When::Always => {
                steps.extend([skip_unless(BPF_JEQ, call as u32, 1), answer(action)]);
                continue;
            }
            When::Is(place, value) => (place, BPF_JEQ, value),
            When::Has(place, bits) => (place, BPF_JSET, bits as u32),
        };
        steps.extend([
            skip_unless(BPF_JEQ, call as u32, 4),
            argument(place),
            skip_unless(test, value, 1),
            answer(action),
            number(),
        ]);
    }
    steps.push(answer(otherwise));
    steps
}

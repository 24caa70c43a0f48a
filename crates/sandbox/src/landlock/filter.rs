//! The seccomp filter of a job. It needs several actions, which seccompiler lacks.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long};
use seccompiler::{BpfProgram, sock_filter};

use super::calls::{self, Call};
use super::courier::TAKE_A_DESCRIPTOR;
use super::refusals::{self, Refusal, When};
use super::{allowed, ids, net, terminals};
use crate::trace::NATIVE;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const TRACE: u32 = libc::SECCOMP_RET_TRACE;

/// The codes of this filter's traps. A job's own filters may have others.
const FOREIGN: u32 = 0xB700;
const TRACED: u32 = 0xB701;
const FIRST_REFUSAL: u32 = 0xB702;

/// Why the filter has sent a thread `SIGSYS`, which the tracer hears of first. Unlike a stop for the tracer, a trap
/// outranks a container's own refusal of the call, and another program's listener.
pub(super) enum Trap {
    /// A program for another processor, whose calls have other numbers.
    Foreign,
    Traced,
    Refused(&'static Refusal),
}

impl Trap {
    pub(super) fn of(code: u32) -> Option<Self> {
        match code {
            FOREIGN => Some(Self::Foreign),
            TRACED => Some(Self::Traced),
            _ => refusals::REPORTED
                .get(code.checked_sub(FIRST_REFUSAL)? as usize)
                .map(Self::Refused),
        }
    }
}

type Rule = (c_long, When, u32);

fn errno(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

fn trap(code: u32) -> u32 {
    libc::SECCOMP_RET_TRAP | code
}

pub(super) fn program(has_network: bool, has_a_foreign_listener: bool) -> BpfProgram {
    // The first that applies decides.
    let mut rules: Vec<Rule> = vec![
        // It names no path, as a rule.
        (libc::SYS_execveat, When::Has(4, libc::AT_EMPTY_PATH), ALLOW),
        // The tracer could no longer read its memory.
        (
            libc::SYS_prctl,
            When::Is(0, libc::PR_SET_DUMPABLE as u32),
            errno(0),
        ),
        (libc::SYS_fcntl, When::Is(1, libc::F_SETOWN as u32), TRACE),
        (libc::SYS_ioctl, When::Is(1, terminals::OPEN_PEER), TRACE),
    ];
    if ids::are_disguised() {
        rules.extend(
            calls::TRACED_TO_DISGUISE
                .iter()
                .map(|&(number, _)| (number, When::Always, TRACE)),
        );
    } else {
        // Nor do these.
        rules.push((
            libc::SYS_newfstatat,
            When::Has(3, libc::AT_EMPTY_PATH),
            ALLOW,
        ));
        rules.push((libc::SYS_statx, When::Has(2, libc::AT_EMPTY_PATH), ALLOW));
    }
    for (code, refusal) in (FIRST_REFUSAL..).zip(refusals::REPORTED) {
        rules.push((refusal.call, refusal.when, trap(code)));
    }
    for &(number, call) in calls::TRACED.iter().chain(calls::TRACED_OF_OLD) {
        if matches!(call, Call::OnAProcess) {
            rules.push((number, When::Is(0, 0), ALLOW));
        }
        rules.push((number, When::Always, TRACE));
    }
    if !has_network {
        rules.extend(
            net::interfaces::INTERFACE_REQUESTS
                .map(|request| (libc::SYS_ioctl, When::Is(1, request), TRACE)),
        );
    }
    if !has_network && has_a_foreign_listener {
        // WSL2's listener takes `bind`, and would let it go on unseen.
        rules.extend(
            [libc::SYS_bind, libc::SYS_listen, libc::SYS_connect]
                .map(|call| (call, When::Always, trap(TRACED))),
        );
    }
    for &(number, _) in calls::TRACED_WITH_NO_NETWORK {
        rules.push((
            number,
            When::Always,
            if has_network { ALLOW } else { TRACE },
        ));
    }
    for (numbers, action) in [
        (allowed::ALLOWED, ALLOW),
        (allowed::ALLOWED_OF_OLD, ALLOW),
        (&[TAKE_A_DESCRIPTOR], ALLOW),
        (refusals::PRIVILEGED, errno(libc::EPERM)),
        (refusals::EXTENDED_ATTRIBUTES, errno(libc::EOPNOTSUPP)),
    ] {
        rules.extend(numbers.iter().map(|&number| (number, When::Always, action)));
    }
    assemble(&rules, errno(libc::ENOSYS))
}

/// A second filter, by which a job takes `descriptor` to be closed, and cannot close it.
pub(super) fn guarding(descriptor: i32) -> BpfProgram {
    let on = |call, place| {
        (
            call,
            When::Is(place, descriptor.cast_unsigned()),
            errno(libc::EBADF),
        )
    };
    let rules = [
        on(libc::SYS_close, 0),
        on(libc::SYS_fcntl, 0),
        on(libc::SYS_ioctl, 0),
        on(libc::SYS_dup3, 1),
        #[cfg(target_arch = "x86_64")]
        on(libc::SYS_dup2, 1),
        (libc::SYS_close_range, When::Always, TRACE),
    ];
    assemble(&rules, ALLOW)
}

fn assemble(rules: &[Rule], otherwise: u32) -> BpfProgram {
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let skip_unless =
        |test: u32, value: u32, count: u8| step(BPF_JMP | test | BPF_K, value, 0, count);
    let answer = |action: u32| step(BPF_RET | BPF_K, action, 0, 0);
    let number = || load(std::mem::offset_of!(libc::seccomp_data, nr));
    let argument = |place: usize| {
        load(std::mem::offset_of!(libc::seccomp_data, args) + place * size_of::<u64>())
    };
    let mut steps = vec![
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        step(BPF_JMP | BPF_JEQ | BPF_K, NATIVE, 1, 0),
        answer(trap(FOREIGN)),
        number(),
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

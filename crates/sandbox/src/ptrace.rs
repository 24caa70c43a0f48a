//! A thread that is stopped in a system call: its registers and its memory. See `ptrace(2)`.
#![expect(unsafe_code, reason = "ptrace has no safe form")]

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use libc::{c_long, user_regs_struct};
use rustix::io::Errno;

const PAGE: u64 = 4096;
const GENERAL_REGISTERS: usize = 1;
/// More than the kernel takes of a program's arguments.
const MOST_BYTES: usize = 8 << 20;

fn ptrace(request: u32, thread: i32, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: each caller passes what its request takes: numbers, or the address of a value that outlives the call.
    match unsafe { libc::syscall(libc::SYS_ptrace, request, thread, address, data) } {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// It and all that it starts are then traced by this thread.
pub(crate) fn seize(process: i32, more_options: i32) -> io::Result<()> {
    let options = libc::PTRACE_O_TRACESECCOMP
        | libc::PTRACE_O_TRACESYSGOOD
        | libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACEVFORK
        | libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEEXEC
        | more_options;
    ptrace(libc::PTRACE_SEIZE, process, 0, options as usize)
}

#[derive(Clone, Copy)]
pub(crate) enum Resume {
    /// With this signal, or zero.
    Run(i32),
    ToTheEndOfTheCall,
    StayStopped,
}

impl Resume {
    /// For a stop that the tracer has no use for.
    pub(crate) fn untraced(event: i32, signal: i32) -> Self {
        match (event, signal) {
            (
                libc::PTRACE_EVENT_STOP,
                libc::SIGSTOP | libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU,
            ) => Self::StayStopped,
            (0, signal) => Self::Run(signal),
            _ => Self::Run(0),
        }
    }
}

/// A thread that has been killed meanwhile needs no resuming.
pub(crate) fn resume(thread: i32, how: Resume) {
    let _ = match how {
        Resume::Run(signal) => ptrace(libc::PTRACE_CONT, thread, 0, signal as usize),
        Resume::ToTheEndOfTheCall => ptrace(libc::PTRACE_SYSCALL, thread, 0, 0),
        Resume::StayStopped => ptrace(libc::PTRACE_LISTEN, thread, 0, 0),
    };
}

/// The id that a thread had before it ran a program, and so became its process's first.
pub(crate) fn former_id(thread: i32) -> Option<i32> {
    let mut id: libc::c_ulong = 0;
    ptrace(
        libc::PTRACE_GETEVENTMSG,
        thread,
        0,
        (&raw mut id).expose_provenance(),
    )
    .ok()
    .map(|()| id as i32)
}

/// The number that a seccomp filter gave the `SIGSYS` that has stopped a thread. None if no filter sent it.
pub(crate) fn trap_code(thread: i32) -> Option<u32> {
    const SYS_SECCOMP: i32 = 1;
    // SAFETY: zeroes are a valid `siginfo_t`.
    let mut signal: libc::siginfo_t = unsafe { std::mem::zeroed() };
    ptrace(
        libc::PTRACE_GETSIGINFO,
        thread,
        0,
        (&raw mut signal).expose_provenance(),
    )
    .ok()?;
    (signal.si_code == SYS_SECCOMP).then_some(signal.si_errno.cast_unsigned())
}

/// The next of this thread's tracees to stop or end, its status, and its processor time. None once there are none.
pub(crate) fn wait() -> Option<(i32, i32, f64)> {
    // SAFETY: zeroes are a valid `rusage`, and the call writes only to the two values.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    loop {
        // SAFETY: as above.
        match unsafe {
            libc::wait4(
                -1,
                &raw mut status,
                libc::__WALL | libc::__WNOTHREAD,
                &raw mut usage,
            )
        } {
            ..0 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            ..0 => return None,
            thread => {
                let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
                return Some((
                    thread,
                    status,
                    seconds(usage.ru_utime) + seconds(usage.ru_stime),
                ));
            }
        }
    }
}

/// The status of a tracee that has stopped. None, at once, for one that has not.
pub(crate) fn stop_of(thread: i32) -> Option<i32> {
    let mut status = 0;
    // SAFETY: the call writes only to `status`.
    let found = unsafe { libc::waitpid(thread, &raw mut status, libc::__WALL | libc::WNOHANG) };
    (found == thread && libc::WIFSTOPPED(status)).then_some(status)
}

/// Whether a thread is its process's first.
pub(crate) fn is_a_process(thread: i32) -> bool {
    // SAFETY: the call takes only numbers, and signal 0 is not sent.
    unsafe { libc::syscall(libc::SYS_tgkill, thread, thread, 0) == 0 }
}

pub(crate) struct Tracee {
    pub(crate) id: i32,
    registers: user_regs_struct,
    pub(crate) arguments: [u64; 6],
    memory: Option<File>,
    /// Memory of its own that is free to hold what a call is given in place of its arguments.
    pub(crate) room: Range<u64>,
    /// The bytes by which `room` has fallen short.
    pub(crate) shortfall: u64,
}

/// A call as the thread made it.
pub(crate) struct SavedCall(user_regs_struct);

impl Tracee {
    pub(crate) fn stopped(id: i32) -> io::Result<Self> {
        // SAFETY: zeroes are valid registers.
        let mut registers: user_regs_struct = unsafe { std::mem::zeroed() };
        transfer(
            libc::PTRACE_GETREGSET,
            id,
            GENERAL_REGISTERS,
            &mut registers,
        )?;
        let arguments = processor::arguments(&mut registers).map(|argument| *argument);
        Ok(Self {
            id,
            registers,
            arguments,
            memory: None,
            room: 0..0,
            shortfall: 0,
        })
    }

    pub(crate) fn call(&self) -> c_long {
        processor::call(&self.registers)
    }

    /// At the end of a call: its value, or its negated error.
    pub(crate) fn result(&mut self) -> i64 {
        processor::result(&mut self.registers).cast_signed()
    }

    /// Has the thread make another call in place of its own.
    pub(crate) fn divert(&mut self, call: c_long, arguments: [u64; 6]) -> io::Result<SavedCall> {
        let saved = SavedCall(self.registers);
        self.arguments = arguments;
        processor::set_call(self.id, &mut self.registers, call)?;
        self.pass_arguments()?;
        Ok(saved)
    }

    /// At the end of the other call, takes the thread back to its own, to be answered or repeated.
    pub(crate) fn go_back(&mut self, saved: SavedCall) {
        self.registers = saved.0;
    }

    /// Has the thread make its call again, from the start.
    pub(crate) fn repeat(&mut self) -> io::Result<()> {
        processor::rewind(&mut self.registers);
        self.turn_into(-1)
    }

    /// Has the call go on with `self.arguments`.
    pub(crate) fn pass_arguments(&mut self) -> io::Result<()> {
        processor::arguments(&mut self.registers)
            .into_iter()
            .zip(self.arguments)
            .for_each(|(register, value)| *register = value);
        self.save()
    }

    /// At the end of a call. Compilers count on the registers of its arguments being as they were.
    pub(crate) fn restore(&mut self, arguments: [u64; 6], result: i64) -> io::Result<()> {
        processor::arguments(&mut self.registers)
            .into_iter()
            .zip(arguments)
            .for_each(|(register, value)| *register = value);
        *processor::result(&mut self.registers) = result.cast_unsigned();
        self.save()
    }

    /// Has the call end so, without the kernel making it.
    pub(crate) fn answer(&mut self, result: i64) -> io::Result<()> {
        *processor::result(&mut self.registers) = result as u64;
        self.turn_into(-1)
    }

    pub(crate) fn turn_into(&mut self, call: c_long) -> io::Result<()> {
        processor::set_call(self.id, &mut self.registers, call)?;
        self.save()
    }

    fn save(&mut self) -> io::Result<()> {
        transfer(
            libc::PTRACE_SETREGSET,
            self.id,
            GENERAL_REGISTERS,
            &mut self.registers,
        )
    }

    fn memory(&mut self) -> Result<&File, Errno> {
        if self.memory.is_none() {
            self.memory = File::options()
                .read(true)
                .write(true)
                .open(format!("/proc/{}/mem", self.id))
                .ok();
        }
        self.memory.as_ref().ok_or(Errno::FAULT)
    }

    pub(crate) fn read(&mut self, address: u64, length: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; length];
        self.memory()?
            .read_exact_at(&mut bytes, address)
            .map(|()| bytes)
            .map_err(|_| Errno::FAULT)
    }

    pub(crate) fn read_array<const N: usize>(&mut self, address: u64) -> Result<[u8; N], Errno> {
        self.read(address, N)?.try_into().map_err(|_| Errno::FAULT)
    }

    pub(crate) fn read_u32(&mut self, address: u64) -> Result<u32, Errno> {
        self.read_array(address).map(u32::from_ne_bytes)
    }

    pub(crate) fn read_u64(&mut self, address: u64) -> Result<u64, Errno> {
        self.read_array(address).map(u64::from_ne_bytes)
    }

    pub(crate) fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Errno> {
        self.memory()?
            .write_all_at(bytes, address)
            .map_err(|_| Errno::FAULT)
    }

    /// Values of `size` bytes, up to one that is zero.
    fn read_to_zero(
        &mut self,
        mut address: u64,
        size: usize,
        most: usize,
    ) -> Result<Vec<u8>, Errno> {
        let mut all = Vec::new();
        while all.len() < most {
            let length = ((PAGE - address % PAGE) as usize)
                .min(256 << (all.len() / 256).min(4))
                .next_multiple_of(size);
            let piece = self.read(address, length)?;
            let end = piece
                .chunks(size)
                .position(|value| value.iter().all(|byte| *byte == 0));
            all.extend(&piece[..end.map_or(length, |end| end * size)]);
            if end.is_some() {
                return Ok(all);
            }
            address = address.checked_add(length as u64).ok_or(Errno::FAULT)?;
        }
        Err(Errno::NAMETOOLONG)
    }

    pub(crate) fn path(&mut self, address: u64) -> Result<PathBuf, Errno> {
        self.read_to_zero(address, 1, PAGE as usize)
            .map(|bytes| OsString::from_vec(bytes).into())
    }

    pub(crate) fn pointers(&mut self, address: u64) -> Result<Vec<u64>, Errno> {
        let bytes = if address == 0 {
            Vec::new()
        } else {
            self.read_to_zero(address, size_of::<u64>(), MOST_BYTES)?
        };
        Ok(bytes
            .as_chunks()
            .0
            .iter()
            .map(|bytes| u64::from_ne_bytes(*bytes))
            .collect())
    }

    /// Puts `bytes` and a zero in its `room`, and gives their address.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<u64, Errno> {
        let address = self.room.start;
        let size = (bytes.len() as u64 + 1).next_multiple_of(16);
        if size > self.room.end - address {
            self.shortfall = size;
            return Err(Errno::NOMEM);
        }
        self.room.start += size;
        self.write(address, &[bytes, &[0]].concat())?;
        Ok(address)
    }

    /// The link in `/proc` to one of its descriptors.
    pub(crate) fn descriptor(&self, number: u64) -> PathBuf {
        format!("/proc/{}/fd/{}", self.id, number as i32).into()
    }
}

fn transfer<T>(request: u32, thread: i32, set: usize, registers: &mut T) -> io::Result<()> {
    let mut place = libc::iovec {
        iov_base: std::ptr::from_mut(registers).cast(),
        iov_len: size_of::<T>(),
    };
    ptrace(request, thread, set, (&raw mut place).expose_provenance())
}

#[cfg(target_arch = "x86_64")]
mod processor {
    use libc::{c_long, user_regs_struct as Registers};

    pub(super) fn arguments(all: &mut Registers) -> [&mut u64; 6] {
        [
            &mut all.rdi,
            &mut all.rsi,
            &mut all.rdx,
            &mut all.r10,
            &mut all.r8,
            &mut all.r9,
        ]
    }

    pub(super) fn result(all: &mut Registers) -> &mut u64 {
        &mut all.rax
    }

    pub(super) fn rewind(all: &mut Registers) {
        all.rax = all.orig_rax;
        all.rip = all.rip.wrapping_sub(2);
    }

    pub(super) fn call(all: &Registers) -> c_long {
        (all.orig_rax as i32).into()
    }

    pub(super) fn set_call(_: i32, all: &mut Registers, call: c_long) -> std::io::Result<()> {
        all.orig_rax = call as u64;
        Ok(())
    }
}

#[cfg(target_arch = "aarch64")]
mod processor {
    use libc::{c_long, user_regs_struct as Registers};

    const SYSTEM_CALL: usize = 0x404;

    pub(super) fn arguments(all: &mut Registers) -> [&mut u64; 6] {
        let [a, b, c, d, e, f, ..] = &mut all.regs;
        [a, b, c, d, e, f]
    }

    pub(super) fn result(all: &mut Registers) -> &mut u64 {
        &mut all.regs[0]
    }

    pub(super) fn rewind(all: &mut Registers) {
        all.pc = all.pc.wrapping_sub(4);
    }

    pub(super) fn call(all: &Registers) -> c_long {
        (all.regs[8] as i32).into()
    }

    pub(super) fn set_call(thread: i32, _: &mut Registers, call: c_long) -> std::io::Result<()> {
        super::transfer(
            libc::PTRACE_SETREGSET,
            thread,
            SYSTEM_CALL,
            &mut (call as i32),
        )
    }
}

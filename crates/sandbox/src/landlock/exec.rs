//! Runs a program by the path at which the job sees it. The kernel would look for a script's interpreter elsewhere.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::io::Errno;

use super::calls::PROGRAM;
use super::tracer::{Answer, Tracer};
use super::view::Target;
use crate::ptrace::Tracee;
use crate::trace::Memory;
use crate::{Exec, TraceEvent};

/// As in the kernel: how deep an interpreter may be a script itself, and how much of a first line is read.
const MOST_SCRIPTS: usize = 4;
const LONGEST_LINE: u64 = 256;

impl Tracer {
    pub(super) fn execute(&self, tracee: &mut Tracee) -> Result<Answer, Errno> {
        let [own_name, own_arguments, ..] = tracee.arguments;
        let target = self
            .target_of(tracee, PROGRAM, Some(false))?
            .ok_or(Errno::NOENT)?;
        if !target.real.starts_with("/proc") && !target.real.exists() {
            return Err(Errno::NOENT);
        }
        let prepared = self.put_interpreters_first(tracee, target, own_name, own_arguments);
        // With too little room, the call is made again.
        if tracee.shortfall == 0
            && let Some((_, events)) = &self.trace
            && let Some(exec) = self.described(tracee, own_name, own_arguments)
        {
            // Nobody may be listening any more.
            let _ = events.send(TraceEvent::Ran(exec));
        }
        prepared.map(|()| Answer::Proceed)
    }

    fn put_interpreters_first(
        &self,
        tracee: &mut Tracee,
        mut target: Target,
        own_name: u64,
        own_arguments: u64,
    ) -> Result<(), Errno> {
        // In place of the first argument: each interpreter with its option, and then the script as it was named.
        let mut words = vec![own_name];
        for _ in 0..MOST_SCRIPTS {
            let Some(line) = first_line(&target.real) else {
                break;
            };
            let (interpreter, option) = line.split_at(
                line.iter()
                    .position(|byte| b" \t".contains(byte))
                    .unwrap_or(line.len()),
            );
            target = self.find(
                tracee,
                None,
                Path::new(OsStr::from_bytes(interpreter)),
                true,
            )?;
            for word in [option.trim_ascii_start(), interpreter]
                .into_iter()
                .filter(|word| !word.is_empty())
            {
                words.insert(0, tracee.push(word)?);
            }
        }
        if words.len() > 1 {
            words.extend(
                tracee
                    .pointers(own_arguments)?
                    .into_iter()
                    .skip(1)
                    .chain([0]),
            );
            tracee.arguments[0] = tracee.push(target.real.as_os_str().as_bytes())?;
            tracee.arguments[1] = tracee.push(&Vec::from_iter(
                words.into_iter().flat_map(u64::to_ne_bytes),
            ))?;
        }
        Ok(())
    }

    fn described(&self, tracee: &Tracee, name: u64, arguments: u64) -> Option<Exec> {
        let mut memory = Memory::of(tracee.id.cast_unsigned())?;
        let folder = camino::Utf8PathBuf::try_from(self.folder_of(tracee, None).ok()?).ok()?;
        let program = folder.join(memory.text(name)?).components().collect();
        Some(Exec {
            program,
            arguments: memory.texts(arguments)?.into_iter().skip(1).collect(),
            folder,
        })
    }
}

/// What follows the `#!` of a script that may be run.
fn first_line(file: &Path) -> Option<Vec<u8>> {
    let kind = file
        .metadata()
        .ok()
        .filter(|_| !file.starts_with("/proc"))?;
    let (mut start, may_run) = (
        Vec::new(),
        kind.is_file() && kind.permissions().mode() & 0o111 != 0,
    );
    let file = std::fs::File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(Some(file).filter(|_| may_run)?);
    file.ok()?.take(LONGEST_LINE).read_to_end(&mut start).ok()?;
    let line = start
        .strip_prefix(b"#!")?
        .split(|byte| b"\n\0".contains(byte))
        .next()?;
    let is_text = |byte: &u8| !b" \t".contains(byte);
    Some(line[line.iter().position(is_text)?..=line.iter().rposition(is_text)?].into())
}

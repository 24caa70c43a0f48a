//! Lets Debian's installers believe that they run as root, with no privilege and no range of ids.
//!
//! A user namespace makes the caller root, but has no other user to give a file to. So every change of owner succeeds
//! and does nothing. A base needs no owners: each build sees all of it as its own, read-only.

use std::ffi::OsStr;
use std::process::Command;

use buildmend_host::programs;
use buildmend_model::{Error, Reporter, Result};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

const OWNER_CHANGES: &[i64] = &[
    libc::SYS_fchown,
    libc::SYS_fchownat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
];

pub(super) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("unshare");
    command.arg("--map-root-user").arg(program);
    command
}

/// As [`programs::run`], for a command from [`command`].
pub(super) fn run(
    command: &mut Command,
    reporter: &Reporter,
) -> Result<std::result::Result<String, String>> {
    let filtered = || {
        ignore_owner_changes().map_err(|error| {
            Error::machine(
                format!("cannot filter system calls: {error}"),
                "use a kernel with seccomp, or --base host",
            )
            .with_source(error)
        })?;
        programs::run(command, reporter)
    };
    // A filter binds the thread that sets it, for good, and whatever that starts.
    std::thread::scope(|scope| scope.spawn(filtered).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn ignore_owner_changes() -> std::result::Result<(), seccompiler::Error> {
    let calls = OWNER_CHANGES
        .iter()
        .map(|&call| (call, Vec::new()))
        .collect();
    let processor = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        SeccompAction::Errno(0),
        processor,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn a_command_is_root_and_gives_a_file_away_which_stays_ours() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let owner = || file.path().metadata().unwrap().uid();
        let (before, mut script) = (owner(), command("sh"));
        script
            .args(["-ec", r#"id -u; chown 42:42 "$0""#])
            .arg(file.path());
        assert_eq!(
            (run(&mut script, &Reporter::silent()).unwrap(), owner()),
            (Ok("0".into()), before)
        );
        assert!(
            programs::run(&mut script, &Reporter::silent())
                .unwrap()
                .is_err(),
            "the filter has outlived its thread"
        );
    }
}

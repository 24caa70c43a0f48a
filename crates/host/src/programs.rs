//! Programs of this machine that run outside any sandbox. None of them is given a project's code to run.

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use buildmend_model::{Reporter, Result};
use camino::Utf8PathBuf;
use rustix::process::{Pid, Signal, kill_process_group};

/// The program of that name on the caller's `PATH`. Relative entries are passed over: they could name a project's file.
pub fn find(program: &str) -> Option<Utf8PathBuf> {
    let path = std::env::var_os("PATH")?;
    let absolute =
        std::env::join_paths(std::env::split_paths(&path).filter(|folder| folder.is_absolute()))
            .ok()?;
    which::which_in(program, Some(absolute), "/")
        .ok()?
        .try_into()
        .ok()
}

/// What a quick command prints, if it succeeds. It runs in `/`, where no project's settings can reach it.
pub fn ask(program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program)
        .args(arguments)
        .current_dir("/")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Runs a slow command, and ends it with its children on an interrupt. Gives what it printed, as `Err` if it failed.
pub fn run(
    command: &mut Command,
    reporter: &Reporter,
) -> Result<std::result::Result<String, String>> {
    let mut log = tempfile::tempfile()?;
    let mut child = command
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .process_group(0)
        .spawn()?;
    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if let Err(interrupt) = reporter.proceed() {
            // It may have just ended by itself.
            let _ = kill_process_group(Pid::from_child(&child), Signal::TERM);
            child.wait()?;
            return Err(interrupt);
        }
        // A quick command is not kept waiting.
        std::thread::sleep(
            (started.elapsed() / 100).clamp(Duration::from_micros(200), Duration::from_millis(10)),
        );
    };
    let mut bytes = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes).trim().to_owned();
    Ok(if status.success() {
        Ok(text)
    } else {
        Err(text)
    })
}

/// The file of certificates that this machine trusts.
pub fn certificates() -> Option<Utf8PathBuf> {
    openssl_probe::probe().cert_file?.try_into().ok()
}

/// What `ldconfig -p` prints.
pub fn loaders_cache() -> String {
    ask(
        find("ldconfig").unwrap_or_else(|| "/sbin/ldconfig".into()),
        &["-p"],
    )
    .unwrap_or_default()
}

/// The name and the file of each 64-bit library in a loader's cache. Of two with one name, the loader takes the later.
pub fn libraries_in(loaders_cache: &str) -> impl Iterator<Item = (&str, &str)> {
    loaders_cache.lines().rev().filter_map(|line| {
        let (head, file) = line.trim().split_once(" => ")?;
        let (name, kind) = head.split_once(' ')?;
        kind.contains("64").then_some((name, file))
    })
}

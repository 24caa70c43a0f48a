//! What `/proc` tells the tracer of a job's threads.

use std::fs;
use std::path::{Path, PathBuf};

/// Whether the calling thread traces it.
pub(super) fn is_of_the_job(thread: i32) -> bool {
    field(thread, "TracerPid:") == Some(rustix::thread::gettid().as_raw_nonzero().get())
}

pub(super) fn field(thread: i32, name: &str) -> Option<i32> {
    text_of_a_field(thread, name)?.parse().ok()
}

pub(super) fn umask(thread: i32) -> Option<u32> {
    u32::from_str_radix(&text_of_a_field(thread, "Umask:")?, 8).ok()
}

fn text_of_a_field(thread: i32, name: &str) -> Option<String> {
    let status = std::fs::read(format!("/proc/{thread}/status")).ok()?;
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| Some(line.strip_prefix(name)?.trim().into()))
}

pub(super) fn parts(path: &Path) -> Option<Vec<&str>> {
    path.strip_prefix("/proc")
        .ok()?
        .iter()
        .map(|part| part.to_str())
        .collect()
}

pub(super) fn is_hidden(path: &Path) -> bool {
    let Some(parts) = parts(path) else {
        return false;
    };
    let is_of_another = parts
        .first()
        .and_then(|first| first.parse().ok())
        .is_some_and(|id| !is_of_the_job(id));
    is_of_another || parts.contains(&"..") || parts.contains(&"root")
}

/// `path` with the meaning that `self` has for `thread`.
pub(super) fn as_the_tracee(thread: i32, path: &Path) -> PathBuf {
    match (
        path.strip_prefix("/proc/self"),
        path.strip_prefix("/proc/thread-self"),
    ) {
        (Ok(rest), _) => Path::new("/proc")
            .join(field(thread, "Tgid:").unwrap_or(thread).to_string())
            .join(rest),
        (_, Ok(rest)) => Path::new(&format!("/proc/{thread}/task/{thread}")).join(rest),
        _ if path == Path::new("/proc/mounts") => format!("/proc/{thread}/mounts").into(),
        _ => path.into(),
    }
}

/// A field of what the kernel says about one of a thread's descriptors.
pub(super) fn about_a_descriptor(thread: i32, descriptor: i32, name: &str) -> Option<String> {
    let about = fs::read_to_string(format!("/proc/{thread}/fdinfo/{descriptor}")).ok()?;
    about
        .lines()
        .find_map(|line| Some(line.strip_prefix(name)?.trim().into()))
}

/// Whether it leads a session that has no terminal yet.
pub(super) fn awaits_a_terminal(thread: i32) -> bool {
    let Ok(stat) = fs::read_to_string(format!("/proc/{thread}/stat")) else {
        return false;
    };
    // The name, in brackets, may hold anything.
    let fields: Vec<&str> = stat
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .collect();
    matches!(fields[..], [_, _, _, session, "0", ..] if session.parse() == Ok(thread))
}

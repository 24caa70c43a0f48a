//! Turns a job into a bubblewrap command.

mod network;
mod reaper;
mod refusal;
mod running;

use std::os::fd::BorrowedFd;
use std::process::{Command, Stdio};
use std::sync::Arc;

use buildmend_model::Result;
use camino::{Utf8Path, Utf8PathBuf};
use rustix::io::{FdFlags, fcntl_setfd};

pub use self::network::Network;
use self::reaper::Reaper;
pub(crate) use self::refusal::cannot_start;
use crate::job::HOST_NAME;
use crate::{Depth, Job, Mount, TraceEvent, USER_ID, child, machine, trace};

/// A bubblewrap that is known to start on this machine.
#[derive(Debug, Clone)]
pub(crate) struct Bubblewrap {
    pub(crate) program: Utf8PathBuf,
    pub(crate) overlays: bool,
    pub(crate) traces: bool,
    reaper: Arc<Reaper>,
}

impl Bubblewrap {
    pub(crate) fn knows_overlays(program: &Utf8Path) -> bool {
        let help = Command::new(program)
            .arg("--help")
            .stdin(Stdio::null())
            .output();
        help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--overlay-src"))
    }

    /// For one that an earlier command has probed.
    pub(crate) fn known(program: Utf8PathBuf, overlays: bool, traces: bool) -> Result<Self> {
        keep_inherited_files_out()?;
        let reaper = Arc::new(Reaper::start()?);
        Ok(Self {
            program,
            overlays,
            traces,
            reaper,
        })
    }

    pub(crate) fn probe(program: &Utf8Path, scratch: &Utf8Path) -> Result<Self> {
        keep_inherited_files_out()?;
        let mut mounts = Mount::system("/".into());
        let from = scratch.join("lower");
        fs_err::create_dir_all(&from)?;
        mounts.push(Mount::CopyOnWrite {
            from,
            changes: scratch.join("changes"),
            at: "/probe".into(),
        });
        let job = Job::new(["/bin/sh", "-c", ":"], mounts);
        let (reaper, mut refusal) = (Arc::new(Reaper::start()?), String::new());
        for (overlays, traces) in [(true, true), (false, true), (true, false), (false, false)] {
            let sandbox = Self {
                program: program.into(),
                overlays,
                traces,
                reaper: Arc::clone(&reaper),
            };
            let mut command = sandbox.command(&job, &[])?;
            let mut start = || {
                reaper
                    .adopt(&mut command)
                    .args(&job.command)
                    .stdin(Stdio::null())
                    .output()
            };
            let mut is_seen = !traces;
            let output = match traces {
                true => {
                    let mut observer = |action| {
                        is_seen |=
                            matches!(action, TraceEvent::Ran(exec) if exec.program == "/bin/sh")
                    };
                    trace::during(start, Depth::Programs, &mut observer)
                        .ok()
                        .flatten()
                }
                false => Some(start()),
            };
            match output {
                Some(Ok(output)) if output.status.success() && is_seen => return Ok(sandbox),
                Some(Ok(output)) => refusal = String::from_utf8_lossy(&output.stderr).into_owned(),
                Some(Err(error)) => refusal = format!("{program}: {error}"),
                None => {}
            }
        }
        Err(cannot_start(&refusal))
    }

    /// bubblewrap with all its options, up to the command.
    pub(crate) fn command(&self, job: &Job, options: &[&str]) -> Result<Command> {
        let user = USER_ID.to_string();
        let mut bwrap = Command::new(&self.program);
        bwrap.env_clear().envs(&job.private_variables);
        child::end_with_its_parent(&mut bwrap);
        child::start_in_the_root(&mut bwrap);
        bwrap.args([
            "--unshare-all",
            "--unshare-user",
            "--uid",
            &user,
            "--gid",
            &user,
            "--cap-drop",
            "ALL",
        ]);
        bwrap
            .args([
                "--die-with-parent",
                "--new-session",
                "--hostname",
                HOST_NAME,
            ])
            .args(options);
        if job.network {
            bwrap.arg("--share-net");
        }
        let shared_memory = job
            .limits
            .memory
            .unwrap_or_else(|| machine::total_memory() / 2)
            .to_string();
        bwrap.args([
            "--proc",
            "/proc",
            "--dev",
            "/dev",
            "--size",
            &shared_memory,
            "--tmpfs",
            "/dev/shm",
        ]);
        if !job.mounts.iter().any(|mount| mount.at() == "/tmp") {
            bwrap.args(["--tmpfs", "/tmp"]);
        }
        let mut mounts = job.all_mounts();
        mounts.sort_by_key(|mount| mount.at().components().count());
        for mount in &mounts {
            clear_the_way(mount.at(), &mounts)?;
            self.add_mount(&mut bwrap, mount)?;
        }
        // Only now, since other mounts may lie within.
        for hidden in mounts
            .iter()
            .filter(|mount| matches!(mount, Mount::Hidden { .. }))
        {
            bwrap.arg("--remount-ro").arg(hidden.at());
        }
        bwrap.args([
            "--remount-ro",
            "/dev",
            "--remount-ro",
            "/",
            "--chdir",
            job.folder.as_str(),
        ]);
        for (name, value) in &job.variables {
            bwrap.args(["--setenv", name, value]);
        }
        bwrap.arg("--");
        Ok(bwrap)
    }

    fn add_mount(&self, bwrap: &mut Command, mount: &Mount) -> Result<()> {
        match mount {
            Mount::Writable { from, at } => bwrap.arg("--bind").args([from, at]),
            Mount::Device { from, at } => bwrap.arg("--dev-bind").args([from, at]),
            Mount::Hidden { at } => bwrap.arg("--tmpfs").arg(at),
            Mount::Symlink { target, at } => bwrap.arg("--symlink").args([target, at]),
            Mount::Overlaid { lower, upper, at } => bwrap
                .arg("--overlay-src")
                .arg(lower)
                .arg("--overlay-src")
                .arg(upper)
                .arg("--ro-overlay")
                .arg(at),
            Mount::CopyOnWrite { from, changes, at } if self.overlays => {
                let [upper, work] = ["upper", "work"].map(|name| changes.join(name));
                fs_err::create_dir_all(&upper)?;
                fs_err::create_dir_all(&work)?;
                bwrap
                    .arg("--overlay-src")
                    .arg(from)
                    .arg("--overlay")
                    .args([&upper, &work, at])
            }
            Mount::ReadOnly { from, at } | Mount::CopyOnWrite { from, at, .. } => {
                bwrap.arg("--ro-bind").args([from, at])
            }
        };
        Ok(())
    }
}

/// bubblewrap makes the folders that lead to a mount point, and would follow a link that a build left among them.
fn clear_the_way(at: &Utf8Path, mounts: &[Mount]) -> Result<()> {
    for mount in mounts {
        let Mount::Writable { from, at: above } = mount else {
            continue;
        };
        // That is the user's own folder, whose links are the user's.
        if from == above {
            continue;
        }
        let mut path = from.clone();
        for part in at
            .strip_prefix(above)
            .into_iter()
            .flat_map(Utf8Path::components)
        {
            path.push(part);
            if path.is_symlink() {
                fs_err::remove_file(&path)?;
            }
        }
    }
    Ok(())
}

/// bubblewrap passes on every open file, and the caller's shell may have left us a socket or an agent's pipe.
#[expect(
    unsafe_code,
    reason = "inherited descriptors have no owner to borrow from"
)]
fn keep_inherited_files_out() -> Result<()> {
    for entry in fs_err::read_dir("/proc/self/fd")?.flatten() {
        if let Some(descriptor) = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok())
            .filter(|&fd| fd > 2)
        {
            // SAFETY: the borrow lasts for one call that only sets a flag, which every file opened by Rust already
            // has. If the descriptor has been closed meanwhile, the call fails and nothing needs doing.
            let _ = fcntl_setfd(
                unsafe { BorrowedFd::borrow_raw(descriptor) },
                FdFlags::CLOEXEC,
            );
        }
    }
    Ok(())
}

//! The programs of this machine that some builds use.

use rustix::process::getuid;

use super::Check;
use crate::toolchain::rust;
use crate::{gpu, host};

pub(super) fn checks() -> [Check; 5] {
    [c_compiler(), rust(), git(), debian_bases(), gpus()]
}

fn c_compiler() -> Check {
    match host::find("cc").or_else(|| host::find("gcc")).and_then(|cc| host::ask(cc, &["--version"])) {
        Some(version) => Check::ok("c-compiler", version.lines().next().unwrap_or_default()),
        None => Check::warning(
            "c-compiler",
            "there is none on PATH, and base `host` needs one to link",
            "install your system's gcc and C library headers (build-essential), or build with --base debian:bookworm",
        ),
    }
}

fn rust() -> Check {
    match rust::on_path().and_then(|sysroot| rust::describe(&sysroot).ok()) {
        Some(rust) => Check::ok("rust", format!("{} is on PATH", rust.version)),
        None => Check::ok("rust", "there is none on PATH, so conda-forge's will be used"),
    }
}

fn git() -> Check {
    match host::find("git").and_then(|git| host::ask(git, &["--version"])) {
        Some(version) => Check::ok("git", version),
        None => Check::ok("git", "there is none on PATH, so conda-forge's will be used"),
    }
}

/// mmdebstrap gives each of Debian's users an id of its own.
fn debian_bases() -> Check {
    const NAME: &str = "debian-bases";
    const OTHER_WAY: &str = "or use --base host, or --base root:FILE with the file that `docker export` writes";
    if host::find("mmdebstrap").or_else(|| host::find("apt-get")).is_none() {
        return Check::warning(
            NAME,
            "they are made by mmdebstrap, which is absent",
            format!("install it, {OTHER_WAY}"),
        );
    }
    let me = [host::ask("id", &["-un"]).unwrap_or_default(), getuid().as_raw().to_string()];
    let has_range = |file: &str| {
        let ranges = fs_err::read_to_string(file).unwrap_or_default();
        ranges.lines().any(|line| me.iter().any(|name| line.split(':').next() == Some(name)))
    };
    if getuid().is_root() || (host::find("newuidmap").is_some() && has_range("/etc/subuid") && has_range("/etc/subgid"))
    {
        return Check::ok(NAME, "this user has the ids that mmdebstrap needs to make one");
    }
    Check::warning(
        NAME,
        "this user has no range of ids to make one with",
        format!("{}; {OTHER_WAY}", crate::debian::NEEDS_IDS),
    )
}

fn gpus() -> Check {
    const NAME: &str = "gpus";
    if host::find("nvidia-smi").is_none() {
        return Check::ok(NAME, "none, and building for CUDA needs none; --cuda-arch names those to compile for");
    }
    match gpu::query("name,compute_cap,driver_version") {
        Some(listing) => {
            let mut kinds: Vec<String> = listing.iter().map(|line| described_gpu(line)).collect();
            kinds.dedup();
            Check::ok(NAME, format!("{}; builds compile for these, and run on them with --gpu", kinds.join("; ")))
        }
        None => Check::warning(
            NAME,
            "nvidia-smi fails, so builds are not told which GPUs to compile for",
            "mend the driver, or pass --cuda-arch",
        ),
    }
}

fn described_gpu(line: &str) -> String {
    match line.split(", ").collect::<Vec<_>>()[..] {
        [name, capability, driver] => format!("{name} (compute capability {capability}, driver {driver})"),
        _ => line.into(),
    }
}

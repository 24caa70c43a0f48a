//! The programs of this machine that some builds use.

use buildmend_host::programs;
use buildmend_provision::gpu;
use buildmend_provision::rust_on_path;

use super::Check;

pub(super) fn checks() -> [Check; 5] {
    [c_compiler(), rust(), git(), debian_bases(), gpus()]
}

fn c_compiler() -> Check {
    match programs::find("cc")
        .or_else(|| programs::find("gcc"))
        .and_then(|cc| programs::ask(cc, &["--version"]))
    {
        Some(version) => Check::ok("c-compiler", version.lines().next().unwrap_or_default()),
        None => Check::warning(
            "c-compiler",
            "there is none on PATH, so on base `host` repair must add one to each build",
            "install your system's gcc and C library headers (build-essential), or build with --base debian:bookworm",
        ),
    }
}

fn rust() -> Check {
    match rust_on_path() {
        Some(version) => Check::ok("rust", format!("{version} is on PATH")),
        None => Check::ok(
            "rust",
            "there is none on PATH, so conda-forge's will be used",
        ),
    }
}

fn git() -> Check {
    match programs::find("git").and_then(|git| programs::ask(git, &["--version"])) {
        Some(version) => Check::ok("git", version),
        None => Check::ok(
            "git",
            "there is none on PATH, so conda-forge's will be used",
        ),
    }
}

fn debian_bases() -> Check {
    const NAME: &str = "debian-bases";
    match (
        programs::find("mmdebstrap"),
        programs::find("apt-get").and(programs::find("perl")),
    ) {
        (Some(_), _) => Check::ok(NAME, "this machine's mmdebstrap makes them"),
        (None, Some(_)) => Check::ok(NAME, "mmdebstrap will be fetched to make them"),
        (None, None) => Check::warning(
            NAME,
            "they are made by mmdebstrap, which is absent",
            "install it, or use --base host, or --base root:FILE with the file that `docker export` writes",
        ),
    }
}

fn gpus() -> Check {
    const NAME: &str = "gpus";
    if programs::find("nvidia-smi").is_none() {
        return Check::ok(
            NAME,
            "none, and building for CUDA needs none; --cuda-arch names those to compile for",
        );
    }
    match gpu::query("name,compute_cap,driver_version") {
        Some(listing) => {
            let mut kinds: Vec<String> = listing.iter().map(|line| described_gpu(line)).collect();
            kinds.dedup();
            Check::ok(
                NAME,
                format!(
                    "{}; builds compile for these, and run on them with --gpu",
                    kinds.join("; ")
                ),
            )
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
        [name, capability, driver] => {
            format!("{name} (compute capability {capability}, driver {driver})")
        }
        _ => line.into(),
    }
}

//! The options that say how to build, and the request that they make.

use std::num::NonZeroUsize;

use buildmend_build::Recipe;
use buildmend_model::{Base, BuildSystem, Error, Fix, Mode, Request, Result, Source, Toolchain, names};
use bytesize::ByteSize;
use camino::{Utf8Path, Utf8PathBuf};

#[derive(clap::Args)]
pub(crate) struct RequestFlags {
    /// host, rustup:NAME, path:DIR, or a pin: rust=1.85, gcc=14, clang=20, python=3.13, cuda=12.4; may be repeated
    #[arg(long = "toolchain", value_name = "TOOLCHAIN")]
    toolchains: Vec<Toolchain>,
    /// host (this machine's /usr), debian:bookworm, debian:trixie or root:PATH [default: host]
    #[arg(long)]
    base: Option<Base>,
    /// build, test, check, clippy or doc [default: build]
    #[arg(long)]
    mode: Option<Mode>,
    /// cargo, python, cmake, meson, autotools or make [default: detected]
    #[arg(long)]
    system: Option<BuildSystem>,
    /// Build a wheel against this venv or conda environment, which stays as it is
    #[arg(long, value_name = "PATH")]
    python: Option<Utf8PathBuf>,
    /// Show the build a folder of this machine, read-only; may be repeated
    #[arg(long = "mount", value_name = "DIR")]
    mounts: Vec<Utf8PathBuf>,
    /// Set a variable for the build, and record it; may be repeated
    #[arg(long = "env", value_name = "NAME=VALUE", value_parser = variable)]
    variables: Vec<Fix>,
    /// How many jobs to run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The GPUs to compile for, such as 80,90 [default: this machine's]
    #[arg(long = "cuda-arch", value_name = "ARCH", value_delimiter = ',', value_parser = cuda_arch)]
    cuda_archs: Vec<String>,
    /// Stop after this phase, such as fetch, configure or build
    #[arg(long, value_name = "PHASE")]
    until: Option<String>,
    /// Memory, such as 4GiB [default: no limit]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = LIMITS)]
    memory: Option<u64>,
    /// Time, such as 90s or 2h [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = seconds, help_heading = LIMITS)]
    timeout: Option<f64>,
    /// Time in which it neither prints nor computes [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = seconds, help_heading = LIMITS)]
    silence: Option<f64>,
    /// Processes at once [default: 4096]
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    processes: Option<NonZeroUsize>,
    /// Output to keep, half from each end; a phase that prints 32 times as much is stopped [default: 32MiB]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = LIMITS)]
    log_size: Option<u64>,
    /// For the build tool: Cargo, make, or the configure step of CMake, Meson or autotools; -CKEY=VALUE for a wheel
    #[arg(last = true, value_name = "ARGUMENT")]
    arguments: Vec<String>,
}

const LIMITS: &str = "Limits on each phase";

impl RequestFlags {
    /// These options laid over the recipe that `source` names, or over the defaults.
    pub(crate) fn request_for(self, source: &str) -> Result<Request> {
        let mut request = plain_request(source)?;
        request.toolchains.retain(|old| !self.toolchains.iter().any(|new| old.rivals(new)));
        request.toolchains.extend(self.toolchains);
        request.base = self.base.unwrap_or(request.base);
        request.mode = self.mode.unwrap_or(request.mode);
        request.system = self.system.or(request.system);
        request.given.extend(self.variables);
        request.arguments.extend(self.arguments);
        (request.python, request.mounts, request.until) = (self.python, self.mounts, self.until);
        (request.jobs, request.cuda_archs) = (self.jobs.map(Into::into), self.cuda_archs);
        let limits = &mut request.limits;
        (limits.memory, limits.seconds) = (self.memory, self.timeout);
        limits.silence = self.silence.unwrap_or(limits.silence);
        limits.processes = self.processes.map_or(limits.processes, Into::into);
        limits.log_size = self.log_size.and_then(|size| size.try_into().ok()).unwrap_or(limits.log_size);
        for path in request.paths_mut() {
            *path = absolute(path)?;
        }
        request.check().map(|()| request)
    }
}

fn plain_request(text: &str) -> Result<Request> {
    let source = text.parse().map_err(|why: String| Error::input(why, "see `buildmend build --help`"))?;
    let Source::Path(path) = &source else { return Ok(Request::new(source)) };
    let manifests = ["Cargo.toml", "pyproject.toml", "setup.py", "CMakeLists.txt", "meson.build"];
    if path.is_file() && path.file_name().is_some_and(|name| manifests.contains(&name)) {
        let manifest = absolute(path)?;
        return Ok(Request::new(Source::Path(manifest.parent().unwrap_or(&manifest).into())));
    }
    if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")) && !path.is_dir() {
        Recipe::read(path)
    } else {
        Ok(Request::new(source))
    }
}

/// A link at the end is kept, since a venv's `python` is one and means the venv.
pub(crate) fn absolute(path: &Utf8Path) -> Result<Utf8PathBuf> {
    let path = if path.as_str().is_empty() { ".".into() } else { path };
    let resolved = if path.is_dir() { path.canonicalize_utf8() } else { camino::absolute_utf8(path) };
    resolved
        .map_err(|error| Error::input(format!("cannot use the path {path}: {error}"), "give an absolute path in UTF-8"))
}

pub(super) fn size(text: &str) -> std::result::Result<u64, String> {
    let has_unit = text == "0" || text.ends_with(char::is_alphabetic);
    let size = text.parse::<ByteSize>().ok().filter(|_| has_unit);
    size.map(|size| size.as_u64()).ok_or_else(|| "a size is a number with a unit, such as 500MB or 4GiB".into())
}

fn seconds(text: &str) -> std::result::Result<f64, String> {
    let seconds =
        text.parse::<jiff::SignedDuration>().map(|time| time.as_secs_f64()).ok().or_else(|| text.parse().ok());
    seconds
        .filter(|seconds| seconds.is_finite() && *seconds > 0.0)
        .ok_or_else(|| "a time is such as 90s, 10m or 1h30m".into())
}

fn variable(text: &str) -> std::result::Result<Fix, String> {
    let pair = text.split_once('=').filter(|(name, _)| names::is_variable(name));
    pair.map(|(name, value)| Fix::env(name, value)).ok_or_else(|| "write NAME=VALUE".into())
}

fn cuda_arch(text: &str) -> std::result::Result<String, String> {
    let arch = text.trim().trim_start_matches("sm_").replace('.', "");
    if names::is_cuda_arch(&arch) { Ok(arch) } else { Err("a compute capability is such as 90, 9.0 or sm_90a".into()) }
}

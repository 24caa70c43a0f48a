//! The options that say how to build, and the request that they make.

use std::num::NonZeroUsize;

use buildmend_model::amounts::{seconds, size};
use buildmend_model::{
    AllowedHost, Base, BuildOptions, BuildSystem, Fix, Mode, Repair, Secrets, Toolchain, names,
};
use camino::Utf8PathBuf;

#[derive(clap::Args)]
pub(crate) struct RequestFlags {
    /// The compiler or interpreter: host, rustup:NAME, path:DIR, or a version such as rust=1.85, gcc=14, clang=20, python=3.13, cuda=12.4; may be repeated
    #[arg(long = "toolchain", value_name = "TOOLCHAIN")]
    toolchains: Vec<Toolchain>,
    /// The system to build on: host (this machine's /usr), debian:bullseye, debian:bookworm, debian:trixie, oci:IMAGE or root:PATH [default: host]
    #[arg(long)]
    base: Option<Base>,
    /// What to do with the project [default: build]
    #[arg(long)]
    mode: Option<Mode>,
    /// The build system [default: detected]
    #[arg(long)]
    system: Option<BuildSystem>,
    /// Build with this shell command, in place of a build system
    #[arg(long, value_name = "SH", conflicts_with_all = ["system", "arguments"])]
    command: Option<String>,
    /// The directory of the source to build in [default: the one that holds the build's files]
    #[arg(long, value_name = "DIR")]
    subdirectory: Option<Utf8PathBuf>,
    /// Install debian:NAME, conda-forge:SPEC or pypi:SPEC before building; may be repeated
    #[arg(long = "add-package", value_name = "ORIGIN:SPEC", value_parser = Fix::parse_package)]
    packages: Vec<Fix>,
    /// Require an optional feature, such as cuda or webp: repair until it is on, or fail; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = feature)]
    with: Vec<String>,
    /// Allow flags such as -fpermissive for recently changed code too. They can hide real bugs
    #[arg(long)]
    workarounds: bool,
    /// Allow any download from this host, even over plain HTTP or at a private address; may be repeated
    #[arg(long = "allow-host", value_name = "HOST[:PORT]")]
    allow_hosts: Vec<AllowedHost>,
    /// Build a wheel against this venv or conda environment, without changing it
    #[arg(long, value_name = "PATH")]
    python: Option<Utf8PathBuf>,
    /// Mount this folder in the sandbox, read-only; may be repeated
    #[arg(long = "mount", value_name = "DIR")]
    mounts: Vec<Utf8PathBuf>,
    /// Set a variable for the build; may be repeated. NAME alone passes your shell's value. Such values, and secrets, are never recorded
    #[arg(long = "env", value_name = "NAME[=VALUE]", value_parser = variable)]
    variables: Vec<Variable>,
    /// How many jobs to run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The GPUs to compile for, such as 80,90 [default: this machine's]
    #[arg(long = "cuda-arch", value_name = "ARCH", value_delimiter = ',', value_parser = cuda_arch)]
    cuda_archs: Vec<String>,
    /// Give the sandbox this machine's GPUs, and their driver's libraries
    #[arg(long)]
    gpu: bool,
    /// Stop after this phase, such as fetch, configure or build
    #[arg(long, value_name = "PHASE")]
    until: Option<String>,
    /// Memory, such as 4GiB [default: what the machine can spare]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = LIMITS)]
    memory: Option<u64>,
    /// Disk for the build's folders, such as 20GiB [default: what is free, less a reserve]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = LIMITS)]
    disk: Option<u64>,
    /// Time, such as 90s or 2h [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = seconds, help_heading = LIMITS)]
    timeout: Option<f64>,
    /// How long it may go with no output and no CPU use [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = seconds, help_heading = LIMITS)]
    silence: Option<f64>,
    /// Processes at once [default: 4096]
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    processes: Option<NonZeroUsize>,
    /// Output to keep, half from each end; a phase that prints 32 times as much is stopped [default: 32MiB]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = LIMITS)]
    log_size: Option<u64>,
    /// Arguments for the build tool, or for its configure step; -CKEY=VALUE for a wheel
    #[arg(last = true, value_name = "ARGUMENT")]
    arguments: Vec<String>,
}

const LIMITS: &str = "Limits on each phase";

impl RequestFlags {
    pub(crate) fn options(self) -> BuildOptions {
        let (env, secret_env) = plain_and_secret(self.variables);
        BuildOptions {
            toolchain: self.toolchains,
            base: self.base,
            mode: self.mode,
            system: self.system,
            command: self.command,
            subdirectory: self.subdirectory,
            add_package: self.packages,
            with: self.with,
            workarounds: self.workarounds,
            patch: false,
            target: None,
            allow_host: self.allow_hosts,
            python: self.python,
            mount: self.mounts,
            env,
            secret_env,
            jobs: self.jobs.map(Into::into),
            cuda_arch: self.cuda_archs,
            gpu: self.gpu,
            until: self.until,
            memory: self.memory,
            disk: self.disk,
            timeout: self.timeout,
            silence: self.silence,
            processes: self.processes.map(Into::into),
            log_size: self
                .log_size
                .map(|size| size.try_into().unwrap_or(usize::MAX)),
            arguments: self.arguments,
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct RepairFlags {
    /// Try once, and repair nothing
    #[arg(long, help_heading = "Repair")]
    no_repair: bool,
    /// Give up after this many attempts
    #[arg(long, value_name = "N", default_value = "20", help_heading = "Repair")]
    max_rounds: NonZeroUsize,
    /// Limit the total size of downloads, such as 500MB
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Repair")]
    pub(crate) max_download: Option<u64>,
}

impl RepairFlags {
    pub(crate) fn repair(&self, minimize: bool) -> Option<Repair> {
        (!self.no_repair).then(|| Repair {
            max_rounds: self.max_rounds.get(),
            max_download: self.max_download,
            minimize,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Variable {
    pub(super) name: String,
    pub(super) value: String,
    /// Whether the value is from the caller's environment.
    is_callers: bool,
}

pub(crate) fn plain_and_secret(variables: Vec<Variable>) -> (Vec<Fix>, Secrets) {
    let (mut env, mut secret_env) = (Vec::new(), Secrets::default());
    for Variable {
        name,
        value,
        is_callers,
    } in variables
    {
        if is_callers {
            secret_env.insert(&name, &value)
        } else {
            env.push(Fix::env(&name, &value))
        }
    }
    secret_env.take_from(&mut env);
    (env, secret_env)
}

pub(crate) fn variable(text: &str) -> Result<Variable, String> {
    let (name, given) = text
        .split_once('=')
        .map_or((text, None), |(name, value)| (name, Some(value.to_owned())));
    if !names::is_variable(name) {
        return Err("write NAME=VALUE, or NAME to pass your own value on".into());
    }
    let is_callers = given.is_none();
    let value = given.or_else(|| std::env::var(name).ok());
    let value =
        value.ok_or_else(|| format!("{name} is not set here: export it, or write NAME=VALUE"))?;
    Ok(Variable {
        name: name.into(),
        value,
        is_callers,
    })
}

pub(crate) fn feature(text: &str) -> Result<String, String> {
    Some(text.trim().to_lowercase())
        .filter(|name| names::is_package(name))
        .ok_or_else(|| "a feature is one word, such as cuda or webp".into())
}

pub(crate) fn cuda_arch(text: &str) -> Result<String, String> {
    let arch = text.trim().trim_start_matches("sm_").replace('.', "");
    if names::is_cuda_arch(&arch) {
        Ok(arch)
    } else {
        Err("write a compute capability, such as 90, 9.0 or sm_90a".into())
    }
}

//! The options that say how to build, apart from what is built.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::{AllowedHost, Base, BuildSystem, Fix, Mode, Request, Secrets, Target, Toolchain};

/// Each field is named after its flag, which is how a difference between two sets is shown.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct BuildOptions {
    pub toolchain: Vec<Toolchain>,
    pub base: Option<Base>,
    pub mode: Option<Mode>,
    pub system: Option<BuildSystem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subdirectory: Option<Utf8PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub add_package: Vec<Fix>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub with: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub workarounds: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub patch: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_host: Vec<AllowedHost>,
    pub python: Option<Utf8PathBuf>,
    pub mount: Vec<Utf8PathBuf>,
    pub env: Vec<Fix>,
    #[serde(skip_serializing_if = "Secrets::is_empty")]
    pub secret_env: Secrets,
    pub jobs: Option<usize>,
    pub cuda_arch: Vec<String>,
    pub gpu: bool,
    pub until: Option<String>,
    pub memory: Option<u64>,
    pub disk: Option<u64>,
    pub timeout: Option<f64>,
    pub silence: Option<f64>,
    pub processes: Option<usize>,
    pub log_size: Option<usize>,
    pub arguments: Vec<String>,
}

impl BuildOptions {
    /// Lays these over a recipe's request, or over the defaults.
    pub fn apply_to(&self, request: &mut Request) {
        let options = self.clone();
        request.use_toolchains(&options.toolchain);
        request.has_default_base = options.base.is_none() && request.base == Base::Host;
        request.base = options.base.unwrap_or(request.base.clone());
        request.mode = options.mode.unwrap_or(request.mode);
        options
            .command
            .iter()
            .for_each(|command| request.use_command(command));
        if options.system.is_some() {
            (request.system, request.command) = (options.system, options.command);
        }
        request.subdirectory = options.subdirectory.or(request.subdirectory.take());
        request.target = options.target;
        request.given.extend(options.env);
        request.secret_env.extend(options.secret_env);
        request.secret_env.take_from(&mut request.given);
        request.allow_hosts.extend(options.allow_host);
        request.with.extend(options.with);
        request.workarounds |= options.workarounds;
        request.may_patch |= options.patch;
        request.arguments.extend(options.arguments);
        (request.python, request.mounts, request.until) =
            (options.python, options.mount, options.until);
        (request.jobs, request.cuda_archs, request.gpu) =
            (options.jobs, options.cuda_arch, options.gpu);
        let limits = &mut request.limits;
        (limits.memory, limits.disk, limits.seconds) =
            (options.memory, options.disk, options.timeout);
        limits.silence = options.silence.unwrap_or(limits.silence);
        limits.processes = options.processes.unwrap_or(limits.processes);
        limits.log_size = options.log_size.unwrap_or(limits.log_size);
    }

    /// Every path of this machine that they name.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut Utf8PathBuf> {
        let base = self.base.as_mut().and_then(Base::path_mut);
        let toolchains = self.toolchain.iter_mut().filter_map(Toolchain::path_mut);
        base.into_iter()
            .chain(toolchains)
            .chain(&mut self.python)
            .chain(&mut self.mount)
    }
}

/// How far repair may go.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Repair {
    pub max_rounds: usize,
    /// Bytes that repair may download in all.
    pub max_download: Option<u64>,
    pub minimize: bool,
}

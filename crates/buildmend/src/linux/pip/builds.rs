//! The options for the builds of a `pip` or `uv` command.

use std::num::NonZeroUsize;

use buildmend_driver::{Keep, Options};
use buildmend_model::{AllowedHost, BuildOptions, BuildStore, Fix, Request, Result, Source};
use buildmend_pip::{BuildSettings, Outcome};
use camino::Utf8PathBuf;

use super::printing;
use crate::exit::{Done, Failure};
use crate::linux::build::progress::Progress;
use crate::linux::build::{dropped_variables, flags};
use crate::linux::state;
use crate::output;

const BUILDS: &str = "Builds";

#[derive(clap::Args)]
pub(crate) struct BuildFlags {
    /// Print only warnings after a success
    #[arg(short, long, action = clap::ArgAction::Count)]
    quiet: u8,
    /// Pass a setting to the build backend; may be repeated
    #[arg(short = 'C', long, alias = "config-setting", value_name = "KEY=VALUE", help_heading = BUILDS)]
    config_settings: Vec<String>,
    /// Build against the environment's packages. Torch extensions always do, if torch is installed
    #[arg(long, help_heading = BUILDS)]
    no_build_isolation: bool,
    /// Compile without sccache
    #[arg(long, alias = "no-cache", help_heading = BUILDS)]
    no_cache_dir: bool,
    /// Set a variable for the builds; may be repeated. NAME alone passes your shell's value
    #[arg(long = "env", value_name = "NAME[=VALUE]", value_parser = flags::variable, help_heading = BUILDS)]
    variables: Vec<flags::Variable>,
    /// Add debian:NAME, conda-forge:SPEC or pypi:SPEC to the builds; may be repeated
    #[arg(long = "add-package", value_name = "ORIGIN:SPEC", value_parser = Fix::parse_package, help_heading = BUILDS)]
    packages: Vec<Fix>,
    /// Repair each build until this feature is on; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = flags::feature, help_heading = BUILDS)]
    with: Vec<String>,
    /// Allow flags such as -fpermissive for recently changed code too. They can hide real bugs
    #[arg(long, help_heading = BUILDS)]
    workarounds: bool,
    /// Let repair patch a copy of the source, such as to replace names that torch has removed
    #[arg(long, conflicts_with = "no_repair", help_heading = BUILDS)]
    patch: bool,
    /// Let the builds download anything from this host; may be repeated
    #[arg(long = "allow-host", value_name = "HOST[:PORT]", help_heading = BUILDS)]
    allow_hosts: Vec<AllowedHost>,
    /// Mount this folder in the sandbox, read-only; may be repeated
    #[arg(long = "mount", value_name = "DIR", help_heading = BUILDS)]
    mounts: Vec<Utf8PathBuf>,
    /// The GPUs to compile for, such as 80,90 [default: this machine's]
    #[arg(long = "cuda-arch", value_name = "ARCH", value_delimiter = ',', value_parser = flags::cuda_arch, help_heading = BUILDS)]
    cuda_archs: Vec<String>,
    /// How many jobs to run at once [default: one for each core]
    #[arg(long, value_name = "N", help_heading = BUILDS)]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    repair: flags::RepairFlags,
}

impl BuildFlags {
    /// Runs `work` with its builds on show, and prints what came of it.
    pub(crate) fn run(
        &self,
        json: bool,
        work: impl FnOnce(BuildSettings<'_>) -> Result<Outcome>,
    ) -> std::result::Result<Done, Failure> {
        let (env, secret_env) = flags::plain_and_secret(self.variables.clone());
        let request = BuildOptions {
            add_package: self.packages.clone(),
            with: self.with.clone(),
            workarounds: self.workarounds,
            patch: self.patch,
            allow_host: self.allow_hosts.clone(),
            mount: self.mounts.clone(),
            cuda_arch: self.cuda_archs.clone(),
            jobs: self.jobs.map(Into::into),
            arguments: self
                .config_settings
                .iter()
                .map(|setting| format!("-C{setting}"))
                .collect(),
            env,
            secret_env,
            ..BuildOptions::default()
        };
        let mut of_any_build = Request::new(Source::Path(Utf8PathBuf::new()));
        request.apply_to(&mut of_any_build);
        let options = Options {
            repair: self.repair.repair(false),
            max_download: self.repair.max_download,
            compile_cache: !self.no_cache_dir,
            remote_cache: None,
            out: None,
            keep_workspace: Keep::IfFailed,
        };
        let notice = std::cell::Cell::new(dropped_variables::notice(&of_any_build));
        let store = || {
            notice
                .take()
                .iter()
                .for_each(|text| output::note(&format!("note: {text}")));
            state::store().map(|store| Box::new(store) as Box<dyn BuildStore>)
        };
        let outcome = Progress::during_a_build(json, |provisioner| {
            work(BuildSettings {
                provisioner,
                store: &store,
                request,
                options,
                is_isolated: !self.no_build_isolation,
            })
        })?;
        printing::outcome(outcome, json, self.quiet > 0)
    }
}

//! `buildmend pip install` and `buildmend pip wheel`.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use buildmend_driver::{Keep, Options};
use buildmend_model::shell::quoted;
use buildmend_model::text::{counted, short_id};
use buildmend_model::{AllowedHost, BuildOptions, BuildStore, Fix, Request, Source, mask_secrets};
use buildmend_pip::{BuildSettings, Outcome, Pip, Selection, Target, Upgrade};
use camino::Utf8PathBuf;

use crate::exit::{Done, Failure};
use crate::linux::build::progress::Progress;
use crate::linux::build::{dropped_variables, flags, summary};
use crate::linux::state;
use crate::output::{self, BAD, FAINT, GOOD, sanitize};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The venv or conda environment, or its python [default: the active one]
    #[arg(long, global = true, value_name = "PATH")]
    python: Option<Utf8PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Install packages, once every one that has no wheel is built and imports
    Install {
        /// Take the newest versions of the packages that are named
        #[arg(short = 'U', long)]
        upgrade: bool,
        /// Install packages that are there already again
        #[arg(long)]
        force_reinstall: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Save a wheel of each package and of its dependencies
    Wheel {
        /// The folder to save them in
        #[arg(short = 'w', long, value_name = "DIR", default_value = ".")]
        wheel_dir: Utf8PathBuf,
        #[command(flatten)]
        common: Common,
    },
}

const BUILDS: &str = "Builds";

#[derive(clap::Args)]
struct Common {
    /// Leave dependencies out
    #[arg(long, alias = "no-dependencies")]
    no_deps: bool,
    /// Print only warnings after a success
    #[arg(short, long, action = clap::ArgAction::Count)]
    quiet: u8,
    /// These ask for what buildmend does anyway.
    #[arg(long = "no-input", aliases = ["disable-pip-version-check", "use-pep517", "require-virtualenv"], hide = true, action = clap::ArgAction::Count)]
    _as_ever: u8,
    #[command(flatten)]
    selection: Selection,
    /// A setting for the backends; may be repeated
    #[arg(short = 'C', long, value_name = "KEY=VALUE", help_heading = BUILDS)]
    config_settings: Vec<String>,
    /// Build against the environment's packages. A torch extension does so anyway, where it has torch
    #[arg(long, help_heading = BUILDS)]
    no_build_isolation: bool,
    /// Compile without sccache
    #[arg(long, help_heading = BUILDS)]
    no_cache_dir: bool,
    /// Set a variable for the builds; may be repeated. NAME alone takes your own value
    #[arg(long = "env", value_name = "NAME[=VALUE]", value_parser = flags::variable, help_heading = BUILDS)]
    variables: Vec<flags::Variable>,
    /// Add debian:NAME, conda-forge:SPEC or pypi:SPEC to the builds; may be repeated
    #[arg(long = "add-package", value_name = "ORIGIN:SPEC", value_parser = Fix::parse_package, help_heading = BUILDS)]
    packages: Vec<Fix>,
    /// Repair each build until this feature is on; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = flags::feature, help_heading = BUILDS)]
    with: Vec<String>,
    /// Let repair use workarounds, such as -fpermissive, for new code too. They can hide real mistakes
    #[arg(long, help_heading = BUILDS)]
    workarounds: bool,
    /// Let repair change its copy of a source, by rewrites that keep the meaning, such as for names that torch has removed
    #[arg(long, conflicts_with = "no_repair", help_heading = BUILDS)]
    patch: bool,
    /// Let the builds download anything from this host; may be repeated
    #[arg(long = "allow-host", value_name = "HOST[:PORT]", help_heading = BUILDS)]
    allow_hosts: Vec<AllowedHost>,
    /// Show the builds a folder of this machine, read-only; may be repeated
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

pub(crate) fn run(args: &Args, json: bool) -> Result<Done, Failure> {
    let target = Target::find(args.python.as_deref())?;
    let (Command::Install { common, .. } | Command::Wheel { common, .. }) = &args.command;
    let (env, secret_env) = flags::plain_and_secret(common.variables.clone());
    let request = BuildOptions {
        add_package: common.packages.clone(),
        with: common.with.clone(),
        workarounds: common.workarounds,
        patch: common.patch,
        allow_host: common.allow_hosts.clone(),
        mount: common.mounts.clone(),
        cuda_arch: common.cuda_archs.clone(),
        jobs: common.jobs.map(Into::into),
        arguments: common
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
        repair: common.repair.repair(false),
        max_download: common.repair.max_download,
        compile_cache: !common.no_cache_dir,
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
    let mut outcome = Progress::during_a_build(json, |provisioner| {
        let settings = BuildSettings {
            provisioner,
            store: &store,
            request,
            options,
            is_isolated: !common.no_build_isolation,
        };
        let pip = Pip::new(target, &common.selection, common.no_deps, settings)?;
        match &args.command {
            &Command::Install {
                upgrade,
                force_reinstall,
                ..
            } => pip.install(Upgrade {
                to_the_newest: upgrade,
                reinstall: force_reinstall,
            }),
            Command::Wheel { wheel_dir, .. } => pip.wheel(wheel_dir),
        }
    })?;
    for failed in &mut outcome.failed {
        if let Some(word) = &failed.lacking_word {
            failed.next = Some(this_command_with(word));
        }
    }
    let printed = match outcome.failed.is_empty() {
        _ if json => output::json("pip", &outcome),
        true if common.quiet > 0 => Ok(()),
        true => print_success(&outcome),
        false => print_failures(&outcome),
    };
    if !json {
        // They come last, and even under --quiet.
        for warning in &outcome.warnings {
            output::note(&format!("warning: {}", sanitize(warning)));
        }
    }
    // A closed pipe must not turn a failure into exit 0.
    if outcome.failed.is_empty() {
        Ok(printed.map(|()| Done::Success)?)
    } else {
        Ok(Done::BuildFailed)
    }
}

fn this_command_with(word: &str) -> String {
    let arguments = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned());
    let words: Vec<String> = arguments
        .chain([word.into()])
        .map(|word| quoted(&mask_secrets(&word)))
        .collect();
    format!("buildmend {}", words.join(" "))
}

fn print_success(outcome: &Outcome) -> io::Result<()> {
    let out = &mut anstream::stdout();
    for wheel in &outcome.built {
        let libraries = match wheel.bundled.len() {
            0 => String::new(),
            1 => ", with 1 library in its wheel".into(),
            count => format!(", with {count} libraries in its wheel"),
        };
        writeln!(
            out,
            "Built {} {}{libraries}. {FAINT}Its record is {}.{FAINT:#}",
            wheel.name,
            wheel.version,
            short_id(&wheel.id)
        )?;
        if let Some(patch) = &wheel.patch {
            summary::patch(out, patch)?;
        }
    }
    if !outcome.wheels.is_empty() {
        writeln!(
            out,
            "{GOOD}Saved{GOOD:#} {}:",
            counted(outcome.wheels.len() as u64, "wheel")
        )?;
        return outcome
            .wheels
            .iter()
            .try_for_each(|file| writeln!(out, "  {}", sanitize(file.as_str())));
    }
    if outcome.installed.is_empty() {
        return writeln!(out, "There was nothing to do.");
    }
    writeln!(
        out,
        "{GOOD}Installed{GOOD:#} {}:",
        counted(outcome.installed.len() as u64, "package")
    )?;
    outcome
        .removed
        .iter()
        .try_for_each(|package| writeln!(out, "  - {}", sanitize(package)))?;
    outcome
        .installed
        .iter()
        .try_for_each(|package| writeln!(out, "  + {}", sanitize(package)))
}

fn print_failures(outcome: &Outcome) -> io::Result<()> {
    let out = &mut anstream::stdout();
    for failed in &outcome.failed {
        writeln!(
            out,
            "\n{BAD}{}{BAD:#}: {}",
            sanitize(&failed.requirement),
            sanitize(&failed.message)
        )?;
        failed
            .cause
            .iter()
            .try_for_each(|cause| writeln!(out, "  {}", sanitize(&cause.text)))?;
        if let Some(command) = &failed.next {
            writeln!(out, "  next: {}", sanitize(command))?;
        }
        failed.id.iter().try_for_each(|id| {
            writeln!(
                out,
                "  {FAINT}more: buildmend show {}{FAINT:#}",
                short_id(id)
            )
        })?;
    }
    writeln!(
        out,
        "\n{} {BAD}failed{BAD:#}, so nothing was changed.",
        counted(outcome.failed.len() as u64, "package")
    )
}

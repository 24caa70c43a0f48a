//! `buildmend pip` and `buildmend uv`.

mod builds;
mod printing;

use buildmend_model::Result;
use buildmend_pip::{Indexes, Pip, Selection, SyncOptions, Target, Upgrade};
use camino::{Utf8Path, Utf8PathBuf};

use self::builds::BuildFlags;
use crate::exit::{Done, Failure};
use crate::linux::build::progress::Progress;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The venv or conda environment, or its python [default: the active one]
    #[arg(short = 'p', long, global = true, value_name = "PATH")]
    python: Option<Utf8PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Install packages; nothing changes unless all of them build and import
    Install(Install),
    /// Build or download wheels for packages and their dependencies
    Wheel {
        /// The folder to save them in
        #[arg(short = 'w', long, value_name = "DIR", default_value = ".")]
        wheel_dir: Utf8PathBuf,
        #[command(flatten)]
        common: Common,
    },
    /// Find installed packages that fail at import, and say why
    Check {
        /// Mount this folder in the sandbox, read-only; may be repeated
        #[arg(long = "mount", value_name = "DIR")]
        mounts: Vec<Utf8PathBuf>,
    },
    /// Rebuild packages that fail at import, or add the libraries that they are missing
    Repair {
        /// Repair only these installed packages; write 'NAME @ SOURCE' to say where a source is
        #[arg(value_name = "PACKAGE")]
        packages: Vec<String>,
        /// Show what would be repaired, and change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        indexes: Indexes,
        #[command(flatten)]
        builds: BuildFlags,
    },
}

#[derive(clap::Args)]
pub(crate) struct Install {
    /// Upgrade the named packages to their newest versions
    #[arg(short = 'U', long)]
    upgrade: bool,
    /// Reinstall packages that are already installed
    #[arg(long, alias = "reinstall")]
    force_reinstall: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    /// Skip dependencies
    #[arg(long, alias = "no-dependencies")]
    no_deps: bool,
    /// These ask for what buildmend does anyway.
    #[arg(long = "no-input", aliases = ["disable-pip-version-check", "use-pep517", "require-virtualenv"], hide = true, action = clap::ArgAction::Count)]
    _as_ever: u8,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    builds: BuildFlags,
}

#[derive(clap::Subcommand)]
pub(crate) enum UvCommand {
    /// Install the packages of a project's uv.lock
    Sync {
        #[command(flatten)]
        options: Box<SyncOptions>,
        #[command(flatten)]
        builds: Box<BuildFlags>,
    },
    /// Like `buildmend pip`, but uses the nearest .venv if no environment is active
    #[command(subcommand)]
    Pip(UvPipCommand),
}

#[derive(clap::Subcommand)]
pub(crate) enum UvPipCommand {
    /// Install packages, with the options of `buildmend pip install`
    Install {
        /// The venv or conda environment, or its python [default: the active one, or the nearest .venv]
        #[arg(short = 'p', long, value_name = "PATH")]
        python: Option<Utf8PathBuf>,
        #[command(flatten)]
        install: Box<Install>,
    },
}

type Ending = std::result::Result<Done, Failure>;

pub(crate) fn run(args: &Args, json: bool) -> Ending {
    let python = args.python.as_deref();
    match &args.command {
        Command::Install(install) => install.run(Target::find(python)?, json),
        Command::Wheel { wheel_dir, common } => {
            let target = Target::find(python)?;
            common.builds.run(json, |settings| {
                Pip::new(target, &common.selection, common.no_deps, settings)?.wheel(wheel_dir)
            })
        }
        Command::Check { mounts } => {
            let target = find_either(python)?;
            let inspection =
                Progress::during(|provisioner| buildmend_pip::check(&target, provisioner, mounts))?;
            printing::inspection(&inspection, json)
        }
        Command::Repair {
            packages,
            dry_run,
            indexes,
            builds,
        } => {
            let target = find_either(python)?;
            builds.run(json, |settings| {
                Pip::for_the_environment(target, indexes, settings)?.repair(packages, *dry_run)
            })
        }
    }
}

pub(crate) fn run_uv(command: &UvCommand, json: bool) -> Ending {
    match command {
        UvCommand::Sync { options, builds } => {
            builds.run(json, |settings| buildmend_pip::sync(options, settings))
        }
        UvCommand::Pip(UvPipCommand::Install { python, install }) => {
            install.run(Target::find_as_uv(python.as_deref())?, json)
        }
    }
}

/// The environment that pip would take, or else the one that uv would.
fn find_either(python: Option<&Utf8Path>) -> Result<Target> {
    Target::find(python).or_else(|_| Target::find_as_uv(python))
}

impl Install {
    fn run(&self, target: Target, json: bool) -> Ending {
        let (common, upgrade) = (
            &self.common,
            Upgrade {
                to_the_newest: self.upgrade,
                reinstall: self.force_reinstall,
            },
        );
        common.builds.run(json, |settings| {
            Pip::new(target, &common.selection, common.no_deps, settings)?.install(upgrade)
        })
    }
}

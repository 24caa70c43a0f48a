//! The options that say what an experiment is, and how much of the machine it gets.

use std::num::NonZeroUsize;

use buildmend_experiment::{Capacity, Pick, Selection};
use buildmend_model::{ExperimentConfig, FlaggedToolchain, Method, Result, Side, Verdict, amounts};
use buildmend_source::make_absolute;
use camino::Utf8PathBuf;

use crate::linux::build::flags::{RepairFlags, RequestFlags};

const PROJECTS: &str = "Projects";
const MACHINE: &str = "This machine";

#[derive(clap::Args)]
pub(crate) struct SideFlags {
    /// The old side: a toolchain with any flags, such as rust=1.79 or host+rustflags=-Dwarnings, or a package, such as pypi:numpy=1.26; may be repeated
    #[arg(long, value_name = "TOOLCHAIN", required = true)]
    from: Vec<FlaggedToolchain>,
    /// The new side. Flags: +rustflags= +rustdocflags= +cargoflags= +target= +patch= +package= +cflags= +cxxflags= +cppflags= +ldflags= +cudaflags=
    #[arg(long, value_name = "TOOLCHAIN", required = true)]
    to: Vec<FlaggedToolchain>,
    /// Cap Rust lints at this level on both sides [default: no cap]
    #[arg(long, value_name = "LEVEL", value_parser = ["allow", "warn", "deny", "forbid"])]
    cap_lints: Option<String>,
    /// Turn off all compile caches, and reuse no earlier build
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    request: RequestFlags,
    #[command(flatten)]
    repair: RepairFlags,
}

#[derive(clap::Args)]
pub(super) struct ConfigFlags {
    /// Skip the old side where the new one passes
    #[arg(long)]
    regressions_only: bool,
    /// Trust these crates' build scripts and macros, so that shared dependencies compile in fewer Cargo runs [default: none]
    #[arg(long, value_name = "CRATES|none", value_delimiter = ',')]
    trust: Option<Vec<String>>,
    #[command(flatten)]
    sides: SideFlags,
}

impl ConfigFlags {
    pub(super) fn config(self) -> Result<ExperimentConfig> {
        let mut config = self.sides.config()?;
        config.method.regressions_only = self.regressions_only;
        config.method.trust = self
            .trust
            .map(|names| names.into_iter().filter(|name| name != "none").collect());
        Ok(config)
    }
}

impl SideFlags {
    pub(crate) fn config(mut self) -> Result<ExperimentConfig> {
        let mut options = self.request.options();
        make_absolute(
            self.from
                .iter_mut()
                .chain(&mut self.to)
                .flat_map(FlaggedToolchain::paths_mut)
                .chain(options.paths_mut()),
        )?;
        let method = Method {
            repair: self.repair.repair(false),
            regressions_only: false,
            no_cache: self.no_cache,
            trust: None,
        };
        Ok(ExperimentConfig {
            from: Side(self.from),
            to: Side(self.to),
            cap_lints: self.cap_lints,
            options,
            method,
            projects_folder: None,
        })
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("selection").args(["projects", "top", "random", "projects_of", "dependents_of"]).required(true).multiple(true))]
#[command(group = clap::ArgGroup::new("corpus").args(["dump", "debian", "dependents_of"]).multiple(true).conflicts_with_all(["projects", "projects_of"]))]
pub(super) struct ProjectFlags {
    /// A file that lists projects, one per line
    #[arg(long, value_name = "FILE", help_heading = PROJECTS)]
    projects: Option<Utf8PathBuf>,
    /// The projects that depend on this crate (with --dump), or on this Debian library
    #[arg(long, value_name = "NAME", help_heading = PROJECTS)]
    dependents_of: Option<String>,
    /// Pick from Debian's C and C++ source packages
    #[arg(long, conflicts_with = "dump", help_heading = PROJECTS)]
    debian: bool,
    /// Pick the N most used crates, Debian packages or dependents
    #[arg(long, value_name = "N", requires = "corpus", conflicts_with = "random", help_heading = PROJECTS)]
    top: Option<NonZeroUsize>,
    /// Pick N of them at random, using --seed
    #[arg(long, value_name = "N", requires = "corpus", help_heading = PROJECTS)]
    random: Option<NonZeroUsize>,
    /// [default: 0]
    #[arg(long, value_name = "S", conflicts_with_all = ["projects", "top", "projects_of"], help_heading = PROJECTS)]
    seed: Option<u64>,
    /// The Rust registry's db-dump.tar.gz, or the folder that it unpacks to
    #[arg(long, value_name = "FILE", conflicts_with_all = ["projects", "projects_of"], help_heading = PROJECTS)]
    dump: Option<Utf8PathBuf>,
    /// The projects that got --verdict in an earlier experiment
    #[arg(long, value_name = "NAME", conflicts_with = "projects", help_heading = PROJECTS)]
    projects_of: Option<String>,
    /// [default: regressed]
    #[arg(long, value_name = "VERDICTS", value_delimiter = ',', conflicts_with_all = ["projects", "dump"], help_heading = PROJECTS)]
    verdict: Vec<Verdict>,
    /// A TOML file that skips single projects or their tests, or gives them other limits
    #[arg(long, value_name = "FILE", help_heading = PROJECTS)]
    pub(super) overrides: Option<Utf8PathBuf>,
}

impl ProjectFlags {
    pub(super) fn selection(&self) -> Selection {
        let random = self.random.map(|count| Pick::Random {
            count: count.get(),
            seed: self.seed.unwrap_or_default(),
        });
        let verdicts = if self.verdict.is_empty() {
            vec![Verdict::Regressed]
        } else {
            self.verdict.clone()
        };
        let pick = random.unwrap_or(Pick::Top(self.top.map_or(usize::MAX, NonZeroUsize::get)));
        match (&self.dump, &self.projects_of) {
            (Some(dump), _) => Selection::Dump(dump.clone(), self.dependents_of.clone(), pick),
            _ if self.debian || self.dependents_of.is_some() => {
                Selection::Debian(self.dependents_of.clone(), pick)
            }
            (_, Some(name)) => Selection::Earlier(name.clone(), verdicts),
            _ => Selection::List(self.projects.clone().unwrap_or_default()),
        }
    }
}

/// These change no verdict, so a resumed experiment may have others.
#[derive(clap::Args)]
pub(crate) struct MachineFlags {
    /// How many builds to run at once [default: one per core, as far as memory allows]
    #[arg(long, value_name = "N", help_heading = MACHINE)]
    pub(crate) parallel: Option<NonZeroUsize>,
    /// Limit the disk used by compile caches and projects' downloads [default: 20GiB]
    #[arg(long, value_name = "SIZE", value_parser = amounts::size, help_heading = MACHINE)]
    max_disk: Option<u64>,
}

impl MachineFlags {
    pub(crate) fn capacity(&self) -> Capacity {
        Capacity::of_this_machine(self.parallel.map(Into::into), self.max_disk)
    }
}

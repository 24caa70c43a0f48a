//! The options that say what an experiment is, and how much of the machine it gets.

use std::num::NonZeroUsize;

use buildmend_build::make_absolute;
use buildmend_experiment::{Capacity, Pick, Selection};
use buildmend_model::{ExperimentConfig, FlaggedToolchain, Method, Result, Side, Verdict, amounts};
use camino::Utf8PathBuf;

use crate::linux::build::flags::{RepairFlags, RequestFlags};

const PROJECTS: &str = "Projects";
const MACHINE: &str = "This machine";

#[derive(clap::Args)]
pub(super) struct ConfigFlags {
    /// The old side: a toolchain with any flags, such as rust=1.79, gcc=13 or host+rustflags=-Dwarnings; may be repeated
    #[arg(long, value_name = "TOOLCHAIN", required = true)]
    from: Vec<FlaggedToolchain>,
    /// The new side. Flags: +rustflags= +rustdocflags= +cargoflags= +target= +patch= +cflags= +cxxflags= +cppflags= +ldflags= +cudaflags=
    #[arg(long, value_name = "TOOLCHAIN", required = true)]
    to: Vec<FlaggedToolchain>,
    /// The most that a Rust lint may do [default: no cap]
    #[arg(long, value_name = "LEVEL", value_parser = ["allow", "warn", "deny", "forbid"])]
    cap_lints: Option<String>,
    /// Skip the old side where the new one passes
    #[arg(long)]
    regressions_only: bool,
    /// Share no compiled work, and reuse no earlier build
    #[arg(long)]
    no_cache: bool,
    /// The crates whose build scripts and macros may run beside any shared dependency [default: none]
    #[arg(long, value_name = "CRATES|none", value_delimiter = ',')]
    trust: Option<Vec<String>>,
    #[command(flatten)]
    request: RequestFlags,
    #[command(flatten)]
    repair: RepairFlags,
}

impl ConfigFlags {
    pub(super) fn config(mut self, projects_folder: Option<Utf8PathBuf>) -> Result<ExperimentConfig> {
        let mut options = self.request.options();
        make_absolute(
            self.from.iter_mut().chain(&mut self.to).flat_map(FlaggedToolchain::paths_mut).chain(options.paths_mut()),
        )?;
        let method = Method {
            repair: self.repair.repair(false),
            regressions_only: self.regressions_only,
            no_cache: self.no_cache,
            trust: self.trust.map(|names| names.into_iter().filter(|name| name != "none").collect()),
        };
        Ok(ExperimentConfig {
            from: Side(self.from),
            to: Side(self.to),
            cap_lints: self.cap_lints,
            options,
            method,
            projects_folder,
        })
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("selection").args(["projects", "top", "random", "projects_of"]).required(true))]
pub(super) struct ProjectFlags {
    /// A file with one source a line
    #[arg(long, value_name = "FILE", help_heading = PROJECTS)]
    projects: Option<Utf8PathBuf>,
    /// The N most downloaded crates in --dump
    #[arg(long, value_name = "N", requires = "dump", help_heading = PROJECTS)]
    top: Option<NonZeroUsize>,
    /// N crates from --dump, picked by --seed
    #[arg(long, value_name = "N", requires = "dump", help_heading = PROJECTS)]
    random: Option<NonZeroUsize>,
    /// [default: 0]
    #[arg(long, value_name = "S", conflicts_with_all = ["projects", "top", "projects_of"], help_heading = PROJECTS)]
    seed: Option<u64>,
    /// The Rust registry's db-dump.tar.gz, or the folder that it unpacks to
    #[arg(long, value_name = "FILE", conflicts_with_all = ["projects", "projects_of"], help_heading = PROJECTS)]
    dump: Option<Utf8PathBuf>,
    /// The projects that got --verdict in an earlier experiment
    #[arg(long, value_name = "NAME", help_heading = PROJECTS)]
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
        let random = self.random.map(|count| Pick::Random { count: count.get(), seed: self.seed.unwrap_or_default() });
        let verdicts = if self.verdict.is_empty() { vec![Verdict::Regressed] } else { self.verdict.clone() };
        match (self.dump.clone().zip(self.top.map(|count| Pick::Top(count.get())).or(random)), &self.projects_of) {
            (Some((dump, pick)), _) => Selection::Dump(dump, pick),
            (_, Some(name)) => Selection::BuildLock(name.clone(), verdicts),
            _ => Selection::List(self.projects.clone().unwrap_or_default()),
        }
    }
}

/// These change no verdict, so a resumed experiment may have others.
#[derive(clap::Args)]
pub(crate) struct MachineFlags {
    /// How many builds compute at once [default: as the cores and the memory allow]
    #[arg(long, value_name = "N", help_heading = MACHINE)]
    pub(crate) parallel: Option<NonZeroUsize>,
    /// Disk for compiled work and projects' downloads [default: 20GiB]
    #[arg(long, value_name = "SIZE", value_parser = amounts::size, help_heading = MACHINE)]
    max_disk: Option<u64>,
}

impl MachineFlags {
    pub(crate) fn capacity(&self) -> Capacity {
        Capacity::of_this_machine(self.parallel.map(Into::into), self.max_disk)
    }
}

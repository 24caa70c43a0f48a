//! The commands that need the sandbox or the home, and so Linux.

mod bisect;
mod build;
mod doctor;
mod experiment;
mod farm;
mod file_index;
mod gc;
mod handover;
mod pip;
mod records;
mod report;
mod run;
mod serve;
mod state;
mod worker;

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub(crate) use self::file_index::DebianFiles;
use crate::exit::{Done, Failure};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Build a project in a sandbox, and repair its environment until it passes
    #[command(display_order = 0)]
    Build(Box<build::Args>),
    /// Run your own command in the sandbox, and install whatever it is missing
    #[command(display_order = 0)]
    Run(Box<run::Args>),
    /// Save this project's base, toolchains and fixes in buildmend.toml, to share them
    #[command(display_order = 0)]
    Save,
    /// Install Python packages like pip, and repair the builds that fail
    #[command(display_order = 0)]
    Pip(Box<pip::Args>),
    /// Sync or install Python packages like uv, and repair the builds that fail
    #[command(subcommand, display_order = 0)]
    Uv(pip::UvCommand),
    /// Find what a new toolchain breaks across many projects
    #[command(subcommand)]
    Experiment(experiment::Command),
    /// Find the first release or commit that breaks a project
    Bisect(Box<bisect::Args>),
    /// Write an experiment's or a build's report: HTML, Markdown, JSON and JUnit
    Report(report::Args),
    /// Show experiments and builds in a browser, live
    Serve(serve::Args),
    /// List the latest builds
    List(records::ListArgs),
    /// Print a past build's rounds and result
    Show(records::ShowArgs),
    /// Print a build's log, even while it runs
    Log(records::LogArgs),
    /// Repeat a build with exactly the same packages, without repair
    Replay(build::ReplayArgs),
    /// Open a shell in a build's sandbox, where it stopped
    Shell(handover::ShellArgs),
    /// Print commands for `eval` that apply a build's fixes to your shell
    Env(handover::EnvArgs),
    /// Print a build's fixes as a lock, a script, a Dockerfile, a workflow or a conda environment
    Export(handover::ExportArgs),
    /// Free disk space; build records are kept
    Gc(gc::Args),
    /// Run a farm worker, which builds projects for experiments
    Worker(worker::Args),
    /// Print the JSON schema of recipes
    Schema,
    /// Check that this machine can build, and say how to fix any problem
    Doctor,
}

pub(crate) fn run(
    command: Command,
    json: bool,
    offline: bool,
    verbose: bool,
) -> Result<Done, Failure> {
    if verbose {
        let lines = tracing_subscriber::fmt::layer()
            .without_time()
            .with_level(false)
            .with_target(false);
        // Libraries report their requests, whose addresses may hold a login.
        let own = Targets::new().with_target("buildmend", tracing::Level::INFO);
        tracing_subscriber::registry()
            .with(lines.with_writer(std::io::stderr))
            .with(own)
            .init();
    }
    if offline {
        buildmend_network::registries::go_offline();
    }
    match command {
        Command::Build(args) => build::run(*args, json),
        Command::Run(args) => run::run(*args),
        Command::Save => run::save(json),
        Command::Pip(args) => pip::run(&args, json),
        Command::Uv(command) => pip::run_uv(&command, json),
        Command::Experiment(command) => experiment::run(command, json),
        Command::Bisect(args) => bisect::run(*args, json),
        Command::Report(args) => report::run(&args, json),
        Command::Serve(args) => serve::run(&args, json),
        Command::List(args) => records::list(&args, json),
        Command::Show(args) => records::show(&args, json),
        Command::Log(args) => records::log(&args, json),
        Command::Replay(args) => build::replay(args, json),
        Command::Shell(args) => handover::shell(&args),
        Command::Env(args) => handover::env(&args, json),
        Command::Export(args) => handover::export(&args, json),
        Command::Gc(args) => gc::run(&args, json),
        Command::Worker(args) => worker::run(args, json),
        Command::Schema => build::schema(json),
        Command::Doctor => doctor::run(json),
    }
}

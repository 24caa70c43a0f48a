//! The command line: parse, call, print.

mod build;
mod doctor;
mod exit;
mod experiment;
mod explain;
mod farm;
mod file_index;
mod format;
mod gc;
mod handover;
mod manual;
mod output;
mod records;
mod report;
mod serve;
mod state;
mod worker;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Builds a project in a sandbox, says why it failed, and mends the environment until it passes.
#[derive(Parser)]
#[command(version, after_help = "All state lives under BUILDMEND_HOME (default: ~/.local/share/buildmend).")]
struct Cli {
    /// Print one JSON object a line, the result last
    #[arg(long, global = true)]
    json: bool,
    /// Download nothing, and use what this home has, however old it is
    #[arg(long, global = true, env = "BUILDMEND_OFFLINE", value_parser = clap::builder::FalseyValueParser::new())]
    offline: bool,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Build a project in a sandbox, and repair its environment until it passes
    Build(Box<build::Args>),
    /// Say why a build or CI log failed
    Explain(explain::Args),
    /// Find what a new toolchain breaks across many projects
    #[command(subcommand)]
    Experiment(experiment::Verb),
    /// Write an experiment's or a build's report: HTML, Markdown, JSON and JUnit
    Report(report::Args),
    /// Show experiments and builds in a browser, live
    Serve(serve::Args),
    /// List the latest builds
    List(records::ListArgs),
    /// Print a build's log
    Log(records::LogArgs),
    /// Build again from a record or a lock, with the same packages, in one round
    Replay(build::ReplayArgs),
    /// Open a shell in a build's sandbox, where it stopped
    Shell(handover::ShellArgs),
    /// Print lines for `eval` that give your own shell a build's fixes
    Env(handover::EnvArgs),
    /// Print a build's fixes as a lock, a script, a Dockerfile, a workflow or a conda environment
    Export(handover::ExportArgs),
    /// Free disk; records stay
    Gc(gc::Args),
    /// Take trials from a farm, until stopped
    Worker(worker::Args),
    /// Print the JSON schema of recipes
    Schema,
    /// Say what this machine can do, and how to mend what it cannot
    Doctor,
    /// Print a shell's completions
    Completions(manual::CompletionsArgs),
    /// Write the man pages
    Man(manual::ManArgs),
}

fn main() -> ExitCode {
    let Cli { json, offline, verb } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return exit::finish_with_usage(&error, std::env::args_os().any(|word| word == "--json")),
    };
    if offline {
        buildmend_provision::registries::go_offline();
    }
    let result = match verb {
        Verb::Build(args) => build::run(*args, json),
        Verb::Explain(args) => explain::run(args, json),
        Verb::Experiment(verb) => experiment::run(verb, json),
        Verb::Report(args) => report::run(&args, json),
        Verb::Serve(args) => serve::run(&args, json),
        Verb::List(args) => records::list(&args, json),
        Verb::Log(args) => records::log(&args, json),
        Verb::Replay(args) => build::replay(args, json),
        Verb::Shell(args) => handover::shell(&args),
        Verb::Env(args) => handover::env(&args, json),
        Verb::Export(args) => handover::export(&args, json),
        Verb::Gc(args) => gc::run(&args, json),
        Verb::Worker(args) => worker::run(args, json),
        Verb::Schema => build::schema(json),
        Verb::Doctor => doctor::run(json),
        Verb::Completions(args) => manual::completions(&args, Cli::command(), json),
        Verb::Man(args) => manual::man(&args, Cli::command(), json),
    };
    exit::finish(result, json)
}

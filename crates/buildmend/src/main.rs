//! The command line: parse, call, print.

#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "some helpers serve only the commands for Linux")
)]

mod exit;
mod explain;
mod format;
#[cfg(target_os = "linux")]
mod linux;
mod manual;
mod output;
#[cfg(all(test, target_os = "linux"))]
mod reference;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Builds a project in a sandbox, says why it failed, and repairs the environment until it passes.
#[derive(Parser)]
#[command(
    version,
    after_help = "Builds, logs and caches are kept in BUILDMEND_HOME (default: ~/.local/share/buildmend)."
)]
struct Cli {
    /// Print JSON, one object per line; the last line is the result
    #[arg(long, global = true)]
    json: bool,
    /// Download nothing; use only cached files, however old
    #[arg(long, global = true, env = "BUILDMEND_OFFLINE", value_parser = clap::builder::FalseyValueParser::new())]
    offline: bool,
    /// Show the build's output, and why each fix was chosen
    #[arg(short, long, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Find the cause of failure in a build or CI log
    Explain(explain::Args),
    #[cfg(target_os = "linux")]
    #[command(flatten)]
    Linux(Box<linux::Command>),
    /// Print a shell completion script
    Completions(manual::CompletionsArgs),
    /// Write the man pages
    Man(manual::ManArgs),
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            return exit::finish_with_usage(
                &error,
                std::env::args_os().any(|word| word == "--json"),
            );
        }
    };
    let json = cli.json;
    let result = match cli.command {
        Command::Explain(args) => explain::run(args, json),
        #[cfg(target_os = "linux")]
        Command::Linux(command) => linux::run(*command, json, cli.offline, cli.verbose),
        Command::Completions(args) => manual::completions(&args, Cli::command(), json),
        Command::Man(args) => manual::man(&args, Cli::command(), json),
    };
    exit::finish(result, json)
}

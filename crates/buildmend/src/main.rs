//! The command line: parse, call, print.

mod exit;
mod explain;
mod output;

use std::process::ExitCode;

use clap::Parser;

/// Builds a project in a sandbox, says why it failed, and mends the environment until it passes.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Print one JSON object a line, the result last
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Say why a build or CI log failed
    Explain(explain::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let result = match cli.verb {
        Verb::Explain(args) => explain::run(args, cli.json),
    };
    exit::finish(result, cli.json)
}

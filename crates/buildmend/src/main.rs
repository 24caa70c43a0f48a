//! The command line: parse, call, print.

mod exit;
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
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    exit::finish(Ok(exit::Done::Success), cli.json)
}

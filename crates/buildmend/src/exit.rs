//! How a command ends: the one place that maps results to exit codes.

use std::io::{self, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use serde_json::json;

use crate::output;

/// A command that did its job.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Done {
    Success,
    BuildFailed,
}

/// A command that could not do its job.
#[derive(Debug)]
pub(crate) enum Failure {
    /// Bad usage or bad input.
    Input { message: String, hint: String },
    /// No sandbox, no registry, no disk.
    Machine { message: String, hint: String },
    Interrupted,
    /// Writing the result failed.
    Output(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

pub(crate) fn finish(result: Result<Done, Failure>, json: bool) -> ExitCode {
    let (code, message, hint) = match result {
        Ok(Done::Success) => return ExitCode::SUCCESS,
        Ok(Done::BuildFailed) => return ExitCode::from(1),
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Err(Failure::Input { message, hint }) => (2, message, hint),
        Err(Failure::Machine { message, hint }) => (3, message, hint),
        Err(Failure::Output(error)) => {
            (3, format!("cannot write the result: {error}"), "check where standard output goes".into())
        }
        Err(Failure::Interrupted) => (130, "interrupted".into(), "run the same command again to start over".into()),
    };
    // With both streams gone there is nobody left to tell.
    let _ = report(code, &message, &hint, json);
    ExitCode::from(code)
}

fn report(code: u8, message: &str, hint: &str, json: bool) -> io::Result<()> {
    const ERROR: Style = AnsiColor::Red.on_default().bold();
    const HINT: Style = AnsiColor::Cyan.on_default().bold();
    let mut stderr = anstream::stderr();
    writeln!(stderr, "{ERROR}error:{ERROR:#} {}", output::inert(message))?;
    writeln!(stderr, "{HINT} hint:{HINT:#} {}", output::inert(hint))?;
    if json {
        output::json("error", &json!({ "exit": code, "message": message, "hint": hint }))?;
    }
    Ok(())
}

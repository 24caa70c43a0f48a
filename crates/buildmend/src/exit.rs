//! How a command ends: the one place that maps results to exit codes.

use std::io::{self, Write};
use std::process::ExitCode;

use buildmend_model::{Error, Problem, mask_secrets};
use serde_json::json;

use crate::output::{self, BAD, LABEL};

/// A command that did its job.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Done {
    Success,
    BuildFailed,
    /// It was to run until interrupted, and was.
    Stopped,
    /// With the status of the user's own command.
    Exited(u8),
}

/// A command that could not do its job.
#[derive(Debug)]
pub(crate) enum Failure {
    Work(Error),
    /// Writing the result failed.
    Output(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Work(error)
    }
}

/// Answers a command line that did not parse, or that asked for help.
pub(crate) fn finish_with_usage(error: &clap::Error, json: bool) -> ExitCode {
    // With the streams gone there is nobody left to tell.
    let _ = error.print();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    if json {
        let text = error.to_string();
        let message = text
            .split("\n\n")
            .next()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        let _ = output::json(
            "error",
            &json!({ "exit": 2, "message": message, "hint": "see `buildmend --help`" }),
        );
    }
    ExitCode::from(2)
}

pub(crate) fn finish(result: Result<Done, Failure>, json: bool) -> ExitCode {
    if let Err(Failure::Work(error)) = &result {
        log_sources(error);
    }
    let (code, message, hint) = match result {
        Ok(Done::Success) => return ExitCode::SUCCESS,
        Ok(Done::Stopped) => return ExitCode::from(130),
        Ok(Done::Exited(code)) => return ExitCode::from(code),
        Ok(Done::BuildFailed) => return ExitCode::from(1),
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            return ExitCode::SUCCESS;
        }
        Err(Failure::Work(Error::Input(Problem { message, hint, .. }))) => (2, message, hint),
        Err(Failure::Work(
            Error::Machine(Problem { message, hint, .. })
            | Error::Network(Problem { message, hint, .. }),
        )) => (3, message, hint),
        Err(Failure::Output(error)) => (
            3,
            format!("cannot write the result: {error}"),
            "check where standard output goes".into(),
        ),
        Err(Failure::Work(Error::Interrupted)) => (
            130,
            "interrupted".into(),
            "finished work and downloads are kept for the next run".into(),
        ),
    };
    // With both streams gone there is nobody left to tell.
    let _ = report(code, &message, &hint, json);
    ExitCode::from(code)
}

/// For `-v`.
fn log_sources(error: &dyn std::error::Error) {
    for source in std::iter::successors(error.source(), |&cause| cause.source()) {
        tracing::info!(
            "caused by: {}",
            output::sanitize(&mask_secrets(&source.to_string()))
        );
    }
}

fn report(code: u8, message: &str, hint: &str, json: bool) -> io::Result<()> {
    let mut stderr = anstream::stderr();
    writeln!(stderr, "{BAD}error:{BAD:#} {}", output::sanitize(message))?;
    writeln!(stderr, "{LABEL} hint:{LABEL:#} {}", output::sanitize(hint))?;
    if json {
        output::json(
            "error",
            &json!({ "exit": code, "message": message, "hint": hint }),
        )?;
    }
    Ok(())
}

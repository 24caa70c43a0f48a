//! `buildmend explain`: says why logs failed.

mod github;
mod input;
mod show;
mod summary;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use buildmend_explain::{Explainer, Explanation, PackageManager};
use buildmend_model::Error;
use serde::Serialize;

use self::summary::Summary;
use crate::exit::{Done, Failure};
use crate::format::Format;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Logs to read: plain, gzip, zstd, or a zip of logs; or the address of a GitHub run, job or pull request.
    /// `-` or none is standard input
    #[arg(value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Logs of the main branch: lines from a passing run count for less, and each cause is marked new or already failing
    #[arg(long, value_name = "LOG", num_args = 1..)]
    baseline: Vec<PathBuf>,
    /// A TOML file of your own rules, tried before the built-in ones; may be repeated
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// Give install commands for apt, dnf, pacman, brew, conda or nix [default: the log's system, else this machine's]
    #[arg(long = "for", value_name = "MANAGER")]
    manager: Option<PackageManager>,
    /// Print the result as a Markdown comment, or as GitHub Actions annotations
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
}

/// One log's explanation, under its name.
#[derive(Serialize)]
struct Explained {
    log: String,
    #[serde(flatten)]
    explanation: Explanation,
}

pub(crate) fn run(mut args: Args, json: bool) -> Result<Done, Failure> {
    // `--baseline main.log pr.log` takes both names, and the last is the log.
    if args.logs.is_empty() && args.baseline.len() > 1 {
        args.logs.extend(args.baseline.pop());
    }
    if args.logs.is_empty() {
        if std::io::stdin().is_terminal() {
            let hint = "name a file, or pipe a log in: `make 2>&1 | buildmend explain`";
            return Err(Error::input("no log to explain", hint).into());
        }
        args.logs.push("-".into());
    }
    let explainer = explainer(&args)?;
    let (mut summary, mut unreadable) = (Summary::default(), Vec::new());
    let (format, mut held_back) = (args.format.filter(|_| !json), Vec::new());
    for path in &args.logs {
        let results = match path.to_str().and_then(github::Address::parse) {
            Some(address) => {
                address.and_then(|address| from_github(&address, &args, &mut unreadable))
            }
            None => input::each_log(path, |log| explainer.explain(log)),
        };
        let results = results.unwrap_or_else(|failure| {
            unreadable.push(failure);
            Vec::new()
        });
        // A comment's room is shared out among all the logs.
        if format.is_some() {
            held_back.extend(results);
            continue;
        }
        for (log, explanation) in results {
            let explained = Explained { log, explanation };
            if json {
                output::json("explanation", &explained)?
            } else {
                show::explanation(&explained, summary.logs > 0)?
            }
            summary.add(explained);
        }
    }
    if let Some(format) = format {
        format.explanations(&held_back)?;
    } else if summary.logs > 1 {
        if json {
            output::json("summary", &summary)?
        } else {
            show::summary(&summary)?
        }
    }
    unreadable
        .into_iter()
        .reduce(both)
        .map_or(Ok(Done::Success), |error| Err(error.into()))
}

fn from_github(
    address: &github::Address,
    args: &Args,
    unreadable: &mut Vec<Error>,
) -> Result<Vec<(String, Explanation)>, Error> {
    let fetched = address.logs(args.baseline.is_empty())?;
    if fetched.is_unfinished {
        output::note("A run there has not finished, and may still fail.");
    } else if fetched.logs.is_empty() && fetched.unreadable.is_empty() {
        output::note("No job there has failed.");
    }
    unreadable.extend(fetched.unreadable);
    let explain = |job: github::JobLog| {
        let mut explainer = explainer(args)?;
        job.baseline
            .into_iter()
            .try_for_each(|log| explainer.add_baseline(log))?;
        Ok((
            job.name,
            if job.has_failed {
                explainer.explain_failure(job.log)
            } else {
                explainer.explain(job.log)
            }?,
        ))
    };
    fetched.logs.into_iter().map(explain).collect()
}

fn both(first: Error, second: Error) -> Error {
    match first {
        Error::Input(_) => first.reworded(|message| format!("{message}; {second}")),
        other => other,
    }
}

fn explainer(args: &Args) -> Result<Explainer, Error> {
    let mut explainer = Explainer::new();
    #[cfg(target_os = "linux")]
    {
        explainer = explainer.with_file_index(crate::linux::DebianFiles);
    }
    for path in &args.rules {
        explainer = explainer
            .with_rules(&input::rules_text(path)?)
            .map_err(|error| {
                Error::input(
                    format!("cannot use the rules in {}: {error}", path.display()),
                    "docs/reference/rules.md describes the format",
                )
                .with_source(error)
            })?;
    }
    for path in &args.baseline {
        input::each_log(path, |log| explainer.add_baseline(log))?;
    }
    Ok(match (args.manager, this_machines_manager()) {
        (Some(manager), _) => explainer.with_package_manager(manager),
        (None, Some(manager)) => explainer.with_fallback_package_manager(manager),
        (None, None) => explainer,
    })
}

fn this_machines_manager() -> Option<PackageManager> {
    let signs = [
        ("/etc/NIXOS", PackageManager::Nix),
        ("/usr/bin/apt-get", PackageManager::Apt),
        ("/usr/bin/dnf", PackageManager::Dnf),
        ("/usr/bin/pacman", PackageManager::Pacman),
        ("/opt/homebrew/bin/brew", PackageManager::Brew),
        ("/usr/local/bin/brew", PackageManager::Brew),
    ];
    signs
        .into_iter()
        .find(|(path, _)| Path::new(path).exists())
        .map(|(_, manager)| manager)
}

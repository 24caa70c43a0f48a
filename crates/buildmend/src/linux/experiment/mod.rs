//! `buildmend experiment`.

pub(crate) mod flags;
mod progress;
mod run;
mod show;

use std::io::{self, Write};

use buildmend_model::{Error, State};
use serde_json::json;

use crate::exit::{Done, Failure};
use crate::linux::farm::Servers;
use crate::linux::state;
use crate::output::{self, sanitize};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Build many projects with two toolchains, and compare the results; run it again to resume
    Run(Box<run::Args>),
    /// Show an experiment's findings and verdicts
    Show(show::Args),
    /// List the experiments
    List,
    /// Stop a running experiment; results so far are kept
    Cancel {
        name: String,
        #[command(flatten)]
        farm: Servers,
    },
    /// Finish an experiment, and rerun its inconclusive, flaky and broken projects
    Retry(run::RetryArgs),
    /// Delete an experiment, and the builds that no other experiment uses
    Delete {
        name: String,
        #[command(flatten)]
        farm: Servers,
    },
}

pub(crate) fn run(command: Command, json: bool) -> Result<Done, Failure> {
    match command {
        Command::Run(args) => run::run(*args, json),
        Command::Show(args) => show::show(&args, json),
        Command::List => show::list(json),
        Command::Cancel { name, farm } => cancel(&name, farm, json),
        Command::Retry(args) => run::retry(&args, json),
        Command::Delete { name, farm } => delete(&name, farm, json),
    }
}

fn cancel(name: &str, farm: Servers, json: bool) -> Result<Done, Failure> {
    let store = state::store()?;
    let experiment = store.experiment(name)?;
    // A submitter that is running sees to its farm by itself.
    if matches!(
        store.state(&experiment)?,
        State::OnFarm | State::Stopped | State::Cancelled
    ) {
        farm.withdraw(&experiment)?;
    }
    store.set_cancelled(&experiment, true)?;
    let state = store.state(&experiment)?;
    let words = if state == State::Finished {
        "had finished already"
    } else {
        "is cancelled; run it again to resume"
    };
    tell(name, state.name(), words, json)
}

fn delete(name: &str, farm: Servers, json: bool) -> Result<Done, Failure> {
    let store = state::store()?;
    let experiment = store.experiment(name)?;
    store.delete_experiment(
        &experiment,
        store
            .take_turn(&experiment)?
            .ok_or_else(|| is_running(name))?,
    )?;
    farm.forget(&experiment)?;
    tell(
        name,
        "deleted",
        "is deleted; `buildmend gc` frees the disk that its logs took",
        json,
    )
}

fn is_running(name: &str) -> Error {
    Error::input(
        format!("the experiment `{name}` is running"),
        "wait for it, or stop it with `buildmend experiment cancel`",
    )
}

fn tell(name: &str, state: &str, words: &str, json: bool) -> Result<Done, Failure> {
    if json {
        output::json("experiment-state", &json!({ "name": name, "state": state }))?;
    } else {
        writeln!(io::stdout(), "{} {words}.", sanitize(name))?;
    }
    Ok(Done::Success)
}

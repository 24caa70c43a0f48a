//! `buildmend list`, `show` and `log`.

use std::io::{self, IsTerminal, Read, Write};

use buildmend_driver::Built;
use buildmend_model::Error;
use serde_json::json;

use crate::exit::{Done, Failure};
use crate::linux::build::{progress, summary};
use crate::linux::state;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    /// How many to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u32,
}

#[derive(clap::Args)]
pub(crate) struct ShowArgs {
    /// The build's id, its first characters, or `last`
    id: String,
}

#[derive(clap::Args)]
pub(crate) struct LogArgs {
    /// The build's id, its first characters, or `last`
    id: String,
    /// Print this round alone; a cause's line counts from the start of its round
    #[arg(long, value_name = "N")]
    round: Option<usize>,
}

pub(crate) fn list(args: &ListArgs, json: bool) -> Result<Done, Failure> {
    let builds = state::store()?.latest_builds(args.limit)?;
    if json {
        let rows = builds.iter().map(|build| json!({ "id": build.id, "source": build.source, "outcome": build.outcome, "started": build.started }));
        output::json("builds", &json!({ "builds": rows.collect::<Vec<_>>() }))?;
        return Ok(Done::Success);
    }
    if builds.is_empty() {
        writeln!(
            io::stderr(),
            "There are no builds yet. Start one with: buildmend build SOURCE"
        )?;
    }
    for build in builds {
        let (started, outcome) = (output::local_time(build.started), build.outcome.name());
        writeln!(
            io::stdout(),
            "{}  {started}  {outcome:10}  {}",
            build.short_id(),
            output::sanitize(&build.source)
        )?;
    }
    Ok(Done::Success)
}

pub(crate) fn show(args: &ShowArgs, json: bool) -> Result<Done, Failure> {
    let built = Built {
        for_pip: None,
        record: state::store()?.build(&args.id)?,
        delivery: None,
    };
    if json {
        output::json("build", &built)?;
    } else {
        anstream::stdout().write_all(progress::history(&built.record).as_bytes())?;
        summary::print(&built)?;
    }
    Ok(Done::Success)
}

pub(crate) fn log(args: &LogArgs, json: bool) -> Result<Done, Failure> {
    let store = state::store()?;
    let build = store.build(&args.id)?;
    let finished = build.all_rounds().count();
    let mut running = Vec::new();
    if let Some(mut file) = store.partial_log(&build) {
        file.read_to_end(&mut running)?;
    }
    let count = finished + usize::from(!running.is_empty());
    let chosen: Vec<usize> = (1..=count)
        .filter(|number| args.round.is_none_or(|wanted| wanted == *number))
        .collect();
    if chosen.is_empty() {
        let hint = if count == 0 {
            "it has not begun its first".into()
        } else {
            format!("it has rounds 1 to {count}")
        };
        return Err(Error::input(
            format!("build {} has no such round", build.short_id()),
            hint,
        )
        .into());
    }
    for number in chosen {
        let log = match build.all_rounds().nth(number - 1) {
            Some(round) => store.text(&round.log)?,
            None => std::mem::take(&mut running),
        };
        if json {
            output::json(
                "log",
                &json!({ "id": build.id, "round": number, "text": String::from_utf8_lossy(&log) }),
            )?;
        } else if io::stdout().is_terminal() {
            io::stdout().write_all(output::sanitize(&String::from_utf8_lossy(&log)).as_bytes())?;
        } else {
            // A pipe often ends at a terminal too. Every other byte is kept.
            io::stdout().write_all(&anstream::adapter::strip_bytes(&log).into_vec())?;
        }
    }
    Ok(Done::Success)
}

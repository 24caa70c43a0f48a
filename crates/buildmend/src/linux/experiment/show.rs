//! `buildmend experiment show` and `list`.

use std::io::{self, Write};

use buildmend_model::shell::quoted;
use buildmend_model::text::{self, counted, short_id};
use buildmend_model::{Experiment, State, Trial, Verdict};
use buildmend_store::Store;
use serde_json::json;

use super::progress::in_words;
use crate::exit::{Done, Failure};
use crate::linux::state;
use crate::output::{self, BAD, BOLD, FAINT, GOOD, sanitize};

const MOST_FINDINGS: usize = 20;
const MOST_TRIALS: u32 = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    name: String,
    /// List every trial with one of these verdicts
    #[arg(
        long,
        value_name = "VERDICTS",
        value_delimiter = ',',
        conflicts_with = "json"
    )]
    verdict: Option<Vec<Verdict>>,
}

pub(super) fn show(args: &Args, json: bool) -> Result<Done, Failure> {
    let store = state::store()?;
    print(
        &store,
        &store.experiment(&args.name)?,
        args.verdict.as_deref(),
        json,
    )
    .map(|()| Done::Success)
}

pub(super) fn print(
    store: &Store,
    experiment: &Experiment,
    only: Option<&[Verdict]>,
    json: bool,
) -> Result<(), Failure> {
    if json {
        return Ok(output::json("experiment", &store.results(experiment)?)?);
    }
    let out = &mut io::BufWriter::new(anstream::stdout());
    let (counts, config) = (store.counts(experiment)?, &experiment.config);
    writeln!(
        out,
        "{}",
        sanitize(&format!(
            "{}: from {} to {}",
            experiment.name, config.from, config.to
        ))
    )?;
    writeln!(out, "{}", sanitize(&standing(store, experiment)?))?;
    store
        .notes(experiment)?
        .iter()
        .try_for_each(|note| writeln!(out, "{}", sanitize(note)))?;
    let is_notable = |verdict: Verdict| {
        !matches!(
            verdict,
            Verdict::SamePass | Verdict::SameFail | Verdict::Skipped
        )
    };
    for (&verdict, &count) in &counts {
        if !only.map_or(is_notable(verdict), |only| only.contains(&verdict)) {
            continue;
        }
        let style = match verdict {
            Verdict::Regressed => BAD,
            Verdict::Fixed => GOOD,
            _ => BOLD,
        };
        writeln!(out, "\n{style}{} ({count}){style:#}", verdict.name())?;
        let is_whole = if verdict == Verdict::Regressed && only.is_none() {
            findings(out, store, experiment)?
        } else {
            let most = only.map_or(MOST_TRIALS as usize, |_| usize::MAX);
            for each in store.each_trial(experiment, verdict).take(most) {
                trial(out, &each?.1)?;
            }
            count <= most as u64
        };
        if !is_whole {
            let command = format!(
                "buildmend experiment show {} --verdict {}",
                quoted(&experiment.name),
                verdict.name()
            );
            writeln!(out, "  {FAINT}all of them: {}{FAINT:#}", sanitize(&command))?;
        }
    }
    Ok(out.flush()?)
}

/// The regressions by their root. Says whether it named every project.
fn findings(out: &mut impl Write, store: &Store, experiment: &Experiment) -> Result<bool, Failure> {
    let findings = store.findings(experiment, Verdict::Regressed)?;
    let members = store.members(experiment, Verdict::Regressed, MOST_TRIALS)?;
    for finding in findings.iter().take(MOST_FINDINGS) {
        let members = members.get(&(finding.root.clone(), finding.cause.signature.clone()));
        let sources: Vec<&str> = members
            .into_iter()
            .flatten()
            .map(|(_, source)| source.as_str())
            .collect();
        let (cause, count) = (&finding.cause, finding.count as usize);
        writeln!(
            out,
            "  {} breaks {}",
            one_line(&finding.root),
            counted(finding.count, "project")
        )?;
        writeln!(out, "    {}", one_line(&cause.text))?;
        writeln!(
            out,
            "    in {}{}",
            sanitize(&sources.join(", ")),
            if count > sources.len() { ", …" } else { "" }
        )?;
        let reason = store
            .trial(experiment, finding.position)?
            .and_then(|trial| trial.reason)
            .unwrap_or_default();
        let id = short_id(&cause.build);
        writeln!(
            out,
            "    {FAINT}{}: buildmend log {id}, or replay {id}{FAINT:#}",
            one_line(&reason)
        )?;
        let bisect = sources
            .first()
            .and_then(|source| experiment.config.bisect_command(source));
        bisect.iter().try_for_each(|command| {
            writeln!(out, "    {FAINT}since when: {}{FAINT:#}", sanitize(command))
        })?;
    }
    Ok(findings.len() <= MOST_FINDINGS
        && findings
            .iter()
            .all(|finding| finding.count <= MOST_TRIALS.into()))
}

fn trial(out: &mut impl Write, trial: &Trial) -> io::Result<()> {
    let reason = trial
        .reason
        .as_deref()
        .map(|reason| format!("  {FAINT}{}{FAINT:#}", one_line(reason)));
    writeln!(
        out,
        "  {}{}",
        sanitize(&trial.source),
        reason.unwrap_or_default()
    )?;
    trial
        .cause
        .iter()
        .zip(&trial.root)
        .try_for_each(|(cause, root)| {
            let id = short_id(&cause.build);
            writeln!(
                out,
                "    {}: {}  {FAINT}(log {id}){FAINT:#}",
                one_line(root),
                one_line(&cause.text)
            )
        })
}

fn one_line(words: &str) -> String {
    text::one_line(words, 200)
}

fn standing(store: &Store, experiment: &Experiment) -> Result<String, Failure> {
    let (counts, total) = (
        store.counts(experiment)?,
        counted(experiment.total, "trial"),
    );
    let head = match store.state(experiment)? {
        State::Finished => total,
        State::OnFarm => format!(
            "on a farm, with {} of {total} collected",
            counts.values().sum::<u64>()
        ),
        state => format!(
            "{} at {} of {total}",
            state.name(),
            counts.values().sum::<u64>()
        ),
    };
    Ok(if counts.is_empty() {
        head
    } else {
        format!("{head}: {}", in_words(&counts))
    })
}

pub(super) fn list(json: bool) -> Result<Done, Failure> {
    let store = state::store()?;
    let experiments = store.experiments()?;
    if json {
        let row = |each: &Experiment| {
            let (state, counts, config) = (store.state(each)?, store.counts(each)?, &each.config);
            Ok(
                json!({ "name": each.name, "created": each.created, "from": config.from, "to": config.to, "state": state, "total": each.total, "counts": counts }),
            )
        };
        let rows = experiments
            .iter()
            .map(row)
            .collect::<Result<Vec<_>, Failure>>()?;
        output::json("experiments", &json!({ "experiments": rows }))?;
        return Ok(Done::Success);
    }
    if experiments.is_empty() {
        writeln!(
            io::stderr(),
            "There are no experiments yet. Start one with: buildmend experiment run NAME"
        )?;
    }
    for each in &experiments {
        let created = output::local_time(each.created);
        let (from, to, standing) = (&each.config.from, &each.config.to, standing(&store, each)?);
        writeln!(
            io::stdout(),
            "{}",
            sanitize(&format!(
                "{}  {created}  {from} to {to}  {standing}",
                each.name
            ))
        )?;
    }
    Ok(Done::Success)
}

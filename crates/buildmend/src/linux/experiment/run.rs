//! `buildmend experiment run` and `retry`.

use buildmend_experiment::{Projects, TrialRunner};
use buildmend_model::{Error, Event, Experiment, Result, Verdict};
use buildmend_provision::Provisioner;
use buildmend_store::{RunLock, Store};

use super::flags::{ConfigFlags, MachineFlags, ProjectFlags};
use super::{is_running, progress, show};
use crate::exit::{Done, Failure};
use crate::linux::build::progress::Progress;
use crate::linux::farm::{FarmFlags, FarmTarget};
use crate::linux::state;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A name for the experiment
    name: String,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    projects: ProjectFlags,
    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    farm: FarmFlags,
}

#[derive(clap::Args)]
pub(crate) struct RetryArgs {
    name: String,
    /// Rerun the projects that have these verdicts
    #[arg(
        long,
        value_name = "VERDICTS",
        value_delimiter = ',',
        default_value = "inconclusive,flaky,broken"
    )]
    verdict: Vec<Verdict>,
    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    farm: FarmFlags,
}

pub(super) fn run(args: Args, json: bool) -> std::result::Result<Done, Failure> {
    let store = state::store()?;
    let mut config = args.config.config()?;
    let farm = args.farm.connect()?;
    let (experiment, provisioner) = Progress::during(|provisioner| {
        let (base, overrides) = (
            config.options.base.clone().unwrap_or_default(),
            args.projects.overrides.as_deref(),
        );
        let Projects {
            entries,
            folder,
            notices,
        } = Projects::select(
            provisioner,
            &store,
            &base,
            &args.projects.selection(),
            overrides,
        )?;
        config.projects_folder = folder;
        notices
            .iter()
            .for_each(|notice| provisioner.reporter.send(Event::Notice(notice)));
        let check = |config: &_| {
            if farm.is_some() {
                FarmTarget::check(provisioner, config)
            } else {
                TrialRunner::check(provisioner, config)
            }
        };
        let experiment =
            buildmend_experiment::open(provisioner, &store, &args.name, config, &entries, check)?;
        Ok((
            experiment,
            provisioner.watched_by(provisioner.reporter.muted()),
        ))
    })?;
    let turn = take_turn(&store, &experiment)?;
    conduct(&provisioner, &store, &experiment, &args.machine, farm)?;
    finish(&store, &experiment, turn, json)
}

pub(super) fn retry(args: &RetryArgs, json: bool) -> std::result::Result<Done, Failure> {
    let farm = args.farm.connect()?;
    let (store, provisioner) = (state::store()?, state::provisioner(|_| {})?);
    let mut experiment = store.experiment(&args.name)?;
    if let Some(name) = experiment
        .config
        .options
        .secret_env
        .supply(|name| std::env::var(name).ok())
        .first()
    {
        let message = format!(
            "{} was run with {name}, whose value was not recorded",
            args.name
        );
        return Err(Error::input(message, format!("export {name}, and run this again")).into());
    }
    let turn = take_turn(&store, &experiment)?;
    store.reopen_trials(&experiment, &args.verdict)?;
    conduct(&provisioner, &store, &experiment, &args.machine, farm)?;
    finish(&store, &experiment, turn, json)
}

fn take_turn(store: &Store, experiment: &Experiment) -> Result<RunLock> {
    let turn = store
        .take_turn(experiment)?
        .ok_or_else(|| is_running(&experiment.name))?;
    store.set_cancelled(experiment, false).map(|()| turn)
}

/// Works until no trial is waiting. If it stops short, it says where the experiment stands.
fn conduct(
    provisioner: &Provisioner,
    store: &Store,
    experiment: &Experiment,
    machine: &MachineFlags,
    farm: Option<FarmTarget>,
) -> Result<()> {
    let Err(error) = progress::during(store, experiment, || match &farm {
        Some(farm) => farm.conduct(provisioner, store, experiment),
        None => conduct_here(provisioner, store, experiment, machine),
    }) else {
        return Ok(());
    };
    let is_cancelled = store.is_cancelled(experiment)?;
    if farm.is_some() && !is_cancelled {
        output::note(
            "the farm works on; run this again to collect the results, or stop it with `buildmend experiment cancel`",
        );
    } else if let Error::Interrupted = error {
        let (Experiment { name, total, .. }, finished) =
            (experiment, store.counts(experiment)?.values().sum::<u64>());
        let how = if is_cancelled {
            "was cancelled"
        } else {
            "stopped"
        };
        output::note(&format!(
            "{name} {how} with {finished} of {total} trials finished. Run it again to resume."
        ));
    }
    Err(error)
}

fn conduct_here(
    provisioner: &Provisioner,
    store: &Store,
    experiment: &Experiment,
    machine: &MachineFlags,
) -> Result<()> {
    let left = store.pending(experiment, 0, 1024)?.len() as u64;
    if left == 0 {
        return Ok(());
    }
    // A toolchain may have gone since the experiment was started.
    TrialRunner::check(provisioner, &experiment.config)?;
    let memory = experiment
        .config
        .options
        .memory
        .filter(|_| machine.parallel.is_none());
    let capacity = machine.capacity().for_builds(memory.unwrap_or(1), left);
    buildmend_experiment::conduct(&TrialRunner::new(provisioner, store, capacity), experiment)
}

fn finish(
    store: &Store,
    experiment: &Experiment,
    _: RunLock,
    json: bool,
) -> std::result::Result<Done, Failure> {
    let counts = store.counts(experiment)?;
    let printed = show::print(store, experiment, None, json);
    if counts.contains_key(&Verdict::Regressed) {
        // A closed pipe must not turn a regression into exit 0.
        Ok(Done::BuildFailed)
    } else if counts.keys().any(|verdict| verdict.is_a_comparison()) {
        printed.map(|()| Done::Success)
    } else {
        let hint = "`buildmend experiment show` gives the reason for each; fix that, and run `buildmend experiment retry`";
        Err(Error::machine("no trial got as far as a comparison", hint).into())
    }
}

//! `buildmend worker`.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use buildmend_experiment::TrialRunner;
use buildmend_farm::{Farm, Settings, Signals, Worker, WorkerHost};
use buildmend_model::text::counted;
use buildmend_model::{Error, Machine, Reporter, Result, Task, Trial, Verdict, amounts};
use buildmend_provision::{Home, Provisioner};
use camino::Utf8PathBuf;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use crate::exit::{Done, Failure};
use crate::linux::experiment::flags::MachineFlags;
use crate::linux::farm::print_notices;
use crate::linux::state;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The farm's NATS server: nats://HOST[:PORT] or tls://HOST[:PORT]. Its login comes from the NATS_* variables
    #[arg(long, value_name = "URL")]
    farm: String,
    /// The farm's bucket: s3://BUCKET[/FOLDER]. Its keys and its endpoint come from the AWS_* variables
    #[arg(long, value_name = "URL")]
    store: String,
    /// The worker's name [default: the host name and process id]
    #[arg(long)]
    name: Option<String>,
    /// Serve Prometheus metrics at http://ADDRESS/metrics, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<SocketAddr>,
    /// After SIGTERM, how long its trials may go on before they are handed back
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = amounts::seconds)]
    grace: f64,
    /// Take no trials while the home's disk has less than this free
    #[arg(long, value_name = "SIZE", default_value = "2GiB", value_parser = amounts::size)]
    min_free: u64,
    /// Take trials whose --mount or --python lies in this folder; may be repeated
    #[arg(long, value_name = "DIR")]
    allow_mount: Vec<Utf8PathBuf>,
    #[command(flatten)]
    machine: MachineFlags,
}

struct ThisMachine<'a> {
    provisioner: &'a Provisioner,
    trial_runner: TrialRunner<'a>,
    min_free: u64,
    memory: u64,
    mounts: Vec<String>,
}

impl WorkerHost for ThisMachine<'_> {
    fn run(&self, task: &Task, reporter: &Reporter) -> Result<Trial> {
        let trial = self.trial_runner.run(task, reporter)?;
        // A toolchain that this machine cannot get would otherwise be held against every project.
        if trial.verdict == Verdict::Broken {
            TrialRunner::check_sides(
                &self.provisioner.watched_by(reporter.clone()),
                [&task.from, &task.to],
            )?;
        }
        Ok(trial)
    }

    fn check(&self) -> Result<()> {
        self.provisioner.vet_machine(self.min_free)
    }

    fn describe(&self) -> Machine {
        Machine {
            memory: self.memory,
            mounts: self.mounts.clone(),
            ..buildmend_farm::this_machine()
        }
    }
}

pub(crate) fn run(args: Args, json: bool) -> std::result::Result<Done, Failure> {
    let mounts = args
        .allow_mount
        .iter()
        .map(allowed_folder)
        .collect::<Result<_>>()?;
    let metrics = args.metrics.map(listen).transpose()?;
    let farm = Farm::connect(&args.farm, &args.store)?;
    let (signals, store) = (signals()?, state::store()?);
    let provisioner = Provisioner::new(
        Home::from_environment()?,
        Reporter::new(print_notices, Arc::clone(&signals.stop)),
    )?;
    provisioner.sandbox()?;

    let capacity = args.machine.capacity();
    let trial_runner = TrialRunner::new(&provisioner, &store, capacity);
    let host = ThisMachine {
        provisioner: &provisioner,
        trial_runner,
        min_free: args.min_free,
        memory: capacity.memory,
        mounts,
    };
    let settings = Settings {
        name: args.name.unwrap_or_else(buildmend_farm::usual_name),
        slots: capacity.trials_in_hand(),
        grace: Duration::try_from_secs_f64(args.grace).unwrap_or(Duration::MAX),
        metrics,
    };
    let status = Worker::new(
        &farm,
        &provisioner.home,
        &store,
        &host,
        settings,
        signals.clone(),
        print_notices,
    )
    .run()?;
    if !signals.leave.load(Ordering::Relaxed) {
        return Err(Error::Interrupted.into());
    }
    if json {
        output::json("worker", &status)?;
    } else {
        writeln!(
            io::stdout(),
            "{} has left, after {}.",
            output::sanitize(&status.name),
            counted(status.finished, "trial")
        )?;
    }
    Ok(Done::Success)
}

/// SIGTERM asks it to leave, Ctrl-C to hand everything back, and a second Ctrl-C ends it at once.
fn signals() -> Result<Signals> {
    let signals = Signals::default();
    flag::register(SIGTERM, Arc::clone(&signals.leave))?;
    flag::register(SIGHUP, Arc::clone(&signals.leave))?;
    flag::register_conditional_shutdown(SIGINT, 130, Arc::clone(&signals.stop))?;
    flag::register(SIGINT, Arc::clone(&signals.stop))?;
    Ok(signals)
}

fn allowed_folder(folder: &Utf8PathBuf) -> Result<String> {
    if !folder.is_dir() {
        return Err(Error::input(
            format!("--allow-mount {folder}: there is no such folder"),
            "correct it",
        ));
    }
    buildmend_source::absolute(folder).map(Into::into)
}

fn listen(address: SocketAddr) -> Result<TcpListener> {
    let refusal = |error| {
        Error::machine(
            format!("cannot listen on {address}: {error}"),
            "give --metrics another address",
        )
        .with_source(error)
    };
    let listener = TcpListener::bind(address).map_err(refusal)?;
    output::note(&format!(
        "metrics are at http://{}/metrics",
        listener.local_addr()?
    ));
    Ok(listener)
}

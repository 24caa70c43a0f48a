//! The options that put an experiment on a farm, and what its commands then do.

use std::time::Duration;

use buildmend_farm::{Farm, FarmAddress, Nats, Submission, SubmitOptions};
use buildmend_model::{Event, Experiment, ExperimentConfig, Result, amounts};
use buildmend_provision::{Home, Provisioner};
use buildmend_store::Store;

use crate::output;

const FARM: &str = "Farm";

#[derive(clap::Args)]
pub(crate) struct Servers {
    /// The NATS server of a farm: nats://HOST[:PORT] or tls://HOST[:PORT]. Its login comes from the NATS_* variables
    #[arg(long, value_name = "URL", requires = "store", help_heading = FARM)]
    farm: Option<String>,
    /// The farm's bucket: s3://BUCKET[/FOLDER]. Its keys and its endpoint come from the AWS_* variables
    #[arg(long, value_name = "URL", requires = "farm", help_heading = FARM)]
    store: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct FarmFlags {
    #[command(flatten)]
    servers: Servers,
    /// Workers run experiments with a higher priority first
    #[arg(long, value_name = "N", default_value = "0", allow_negative_numbers = true, requires = "farm", help_heading = FARM)]
    priority: i32,
    /// How long a worker may be silent before its trials go to others
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = deadline, requires = "farm", help_heading = FARM)]
    deadline: Duration,
    /// The workers' architecture [default: this machine's]
    #[arg(long, value_parser = ["x86_64", "aarch64"], requires = "farm", help_heading = FARM)]
    arch: Option<String>,
}

/// A farm that answers, and the terms on which it gets an experiment.
pub(crate) struct FarmTarget {
    farm: Farm,
    submit_options: SubmitOptions,
}

impl FarmFlags {
    /// None without `--farm`.
    pub(crate) fn connect(&self) -> Result<Option<FarmTarget>> {
        let Servers {
            farm: Some(farm),
            store: Some(store),
        } = &self.servers
        else {
            return Ok(None);
        };
        let arch = self
            .arch
            .as_deref()
            .unwrap_or(std::env::consts::ARCH)
            .into();
        let submit_options = SubmitOptions {
            priority: self.priority,
            deadline: self.deadline,
            arch,
        };
        Ok(Some(FarmTarget {
            farm: Farm::connect(farm, store)?,
            submit_options,
        }))
    }
}

impl FarmTarget {
    /// The workers provision the toolchains, so this machine only looks for slips.
    pub(crate) fn check(provisioner: &Provisioner, config: &ExperimentConfig) -> Result<()> {
        buildmend_farm::refuse_secrets(&config.options.secret_env)?;
        let sides = config
            .from
            .0
            .iter()
            .chain(&config.to.0)
            .map(|flagged| &flagged.toolchain);
        provisioner.vet_choices(
            config.options.base.as_ref(),
            sides.chain(&config.options.toolchain),
        )
    }

    /// Works until no trial is waiting.
    pub(crate) fn conduct(
        &self,
        provisioner: &Provisioner,
        store: &Store,
        experiment: &Experiment,
    ) -> Result<()> {
        // A toolchain may have gone since the experiment was started.
        if !store.pending(experiment, 0, 1)?.is_empty() {
            Self::check(provisioner, &experiment.config)?;
        }
        let provisioner = &provisioner.watched_by(provisioner.reporter.observed_by(print_notices));
        let submission = Submission {
            farm: &self.farm,
            provisioner,
            store,
            experiment,
            submit_options: self.submit_options.clone(),
        };
        submission.conduct(|| buildmend_experiment::tasks(store, experiment))
    }
}

impl Servers {
    /// Takes an experiment's trials off its farm, if it has one.
    pub(crate) fn withdraw(self, experiment: &Experiment) -> Result<()> {
        let Some(FarmAddress { farm, .. }) = self.or_those_of(experiment)? else {
            return Ok(());
        };
        Nats::connect(&farm)?.withdraw(experiment)
    }

    /// A farm that has gone for good must not keep an experiment from being deleted.
    pub(crate) fn forget(self, experiment: &Experiment) -> Result<()> {
        let Some(FarmAddress { farm, store }) = self.or_those_of(experiment)? else {
            return Ok(());
        };
        if let Err(error) = Farm::connect(&farm, &store).and_then(|farm| farm.forget(experiment)) {
            output::note(&format!(
                "warning: could not remove the experiment {} from the farm: {error}",
                experiment.id
            ));
        }
        FarmAddress::forget(&Home::from_environment()?, experiment)
    }

    fn or_those_of(self, experiment: &Experiment) -> Result<Option<FarmAddress>> {
        let given = self
            .farm
            .zip(self.store)
            .map(|(farm, store)| FarmAddress { farm, store });
        Ok(given.or(FarmAddress::of(&Home::from_environment()?, experiment)))
    }
}

pub(crate) fn print_notices(event: Event<'_>) {
    if let Event::Notice(text) = event {
        output::note(text);
    }
}

fn deadline(text: &str) -> std::result::Result<Duration, String> {
    let seconds =
        Some(amounts::seconds(text)?).filter(|seconds| (1.0..=86_400.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| "a deadline is from 1s to 24h".into())
}

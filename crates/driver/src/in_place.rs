//! Rounds that are the user's own command, which the caller runs: it asks for each round's world, and tells how it went.

use buildmend_build::{Attempt, Place, Start};
use buildmend_model::{Category, Error, Event, Fix, Repair, Request, Result, Stage};
use buildmend_provision::Provisioner;
use buildmend_sandbox::{Finished, Job};
use camino::{Utf8Path, Utf8PathBuf};

use crate::diagnosis;
use crate::options::Options;
use crate::repairing::Repairing;
use crate::run::Run;
use crate::start::Inherited;
use crate::unrecorded::Unrecorded;

/// What a configure step prints when it gives up, whichever command has started it.
const OF_CONFIGURING: [&str; 4] = [
    "configure: error:",
    "Configuring incomplete",
    "meson-log.txt",
    "autoreconf: error",
];

pub struct InPlace<'a> {
    run: Run<'a>,
    repairing: Option<Repairing>,
    project: Utf8PathBuf,
}

/// What repair makes of a command that has failed.
#[derive(Debug)]
pub struct Verdict {
    /// The same for as long as the command fails in the same way.
    pub signature: String,
    /// Whether there are other fixes to run it with.
    pub is_mended: bool,
    /// If not: what it lacks, and what stood in the way.
    pub needed: Vec<String>,
    pub notes: Vec<String>,
}

impl<'a> InPlace<'a> {
    pub fn start(
        provisioner: &'a Provisioner,
        request: Request,
        fixes: &[Fix],
        place: &Place,
    ) -> Result<Self> {
        let inherited = Inherited {
            fixes,
            place: Some(place),
            ..Inherited::default()
        };
        Ok(Self {
            run: Run::start(
                provisioner,
                &Unrecorded,
                place.project.as_str(),
                request,
                inherited,
                &Options::PLAIN,
            )?,
            repairing: None,
            project: place.project.clone(),
        })
    }

    pub fn fixes(&self) -> &[Fix] {
        &self.run.record.fixes
    }

    /// The next round's world, without the project. With whether it has all that was to be fetched.
    pub fn job(&mut self) -> Result<(Job, bool)> {
        let record = &self.run.record;
        let attempt =
            self.run
                .builder
                .attempt(0, &record.resolved_env, &record.fixes, Start::Resume)?;
        if let Some(failure) = &attempt.failure {
            let causes = diagnosis::of_an_output(&attempt.log[failure.output.clone()], 1)?;
            let why = causes.first().map_or("", |cause| &cause.text);
            let notice = format!("its crates could not be fetched: {why}");
            self.run.provisioner.reporter.send(Event::Notice(&notice));
        }
        let job = attempt.job.ok_or_else(|| {
            Error::machine("the sandbox was not prepared", "run the command again")
        })?;
        Ok((job, attempt.failure.is_none()))
    }

    /// `folder` is where it ran, within the project.
    pub fn answer(
        &mut self,
        finished: &Finished,
        folder: &Utf8Path,
        repair: &Repair,
    ) -> Result<Verdict> {
        let run = &mut self.run;
        let repairing = match &mut self.repairing {
            Some(repairing) => repairing,
            none => none.insert(Repairing::begin(run, repair)?),
        };
        let attempt = Attempt::of_a_command(stage_of(finished), finished, &self.project, folder);
        let round = run.round_of(&attempt, &run.record.resolved_env, None)?;
        let signature = round.causes.first().map(|cause| cause.signature.clone());
        run.record.rounds.push(round);
        Ok(Verdict {
            is_mended: repairing.answer(run, attempt)?.is_some(),
            signature: signature.unwrap_or_default(),
            needed: run.record.needed.clone(),
            notes: run.record.notes.clone(),
        })
    }
}

/// A quick look, so that a mistake in the code need not wait for repair to be set up.
pub fn may_be_mended(finished: &Finished) -> Result<bool> {
    if finished.log.is_empty() {
        return Ok(false);
    }
    let causes = diagnosis::of_an_output(&finished.log, 1)?;
    if causes
        .iter()
        .any(|cause| cause.category == Category::TestFailure)
    {
        return Ok(false);
    }
    Ok(causes.first().is_some_and(|cause| match cause.category {
        Category::MissingTool
        | Category::MissingHeader
        | Category::MissingLibrary
        | Category::MissingPackage
        | Category::VersionMismatch
        | Category::UnsupportedArch => true,
        Category::Other => stage_of(finished) == Stage::Configure || cause.text.contains("/usr/"),
        _ => false,
    }))
}

fn stage_of(finished: &Finished) -> Stage {
    let text = finished.text();
    if OF_CONFIGURING.iter().any(|sign| text.contains(sign)) {
        Stage::Configure
    } else {
        Stage::Build
    }
}

//! Finds the first release or commit with which a project fails in the way that it does with the last.

mod bug_report;
mod releases;
mod search;

use std::collections::BTreeMap;
use std::rc::Rc;

use buildmend_driver::{Inherited, Keep, Options, Run};
use buildmend_model::{
    Bisection, BisectionStep, BuildRecord, BuildStore, Error, Event, ExperimentConfig, Problem,
    Range, Request, Result, Source, StepResult,
};
use buildmend_provision::Provisioner;
use buildmend_source::request_for;
use buildmend_store::Store;
use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use crate::trial::{Sample, SharedInputs, chief_cause};
use crate::{patches, tasks};

const MOST_SKIPPED_AT_THE_START: usize = 5;

#[derive(Serialize)]
pub struct Bisected {
    #[serde(flatten)]
    pub bisection: Bisection,
    /// Those of the bug report, if one was asked for and could be made.
    pub files: Vec<Utf8PathBuf>,
}

struct Bisector<'a> {
    provisioner: &'a Provisioner,
    store: &'a Store,
    source: String,
    config: ExperimentConfig,
    range: Range,
    request: Request,
    releases: Vec<releases::Release>,
    /// What the good end passed with.
    shared: SharedInputs,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Repair,
    Try,
    /// With every cache off.
    Confirm,
}

pub fn bisect(
    provisioner: &Provisioner,
    store: &Store,
    source: &str,
    mut config: ExperimentConfig,
    out: Option<&Utf8Path>,
) -> Result<Bisected> {
    patches::settle(provisioner, &mut config)?;
    let range = Range::between(&config.from, &config.to).ok_or_else(|| {
        let hint = "give two versions of one thing, such as gcc=12 and gcc=15, pypi:numpy=1.26 and pypi:numpy=2.3, or two revisions of one +patch=";
        Error::input("--from and --to must differ in one version, and in nothing else", hint)
    })?;
    let mut request = request_for(source, "".into(), &config.options)?;
    request.base = provisioner.pinned(&request.base)?;
    let (releases, source) = (
        releases::of(provisioner, &range)?,
        Source::without_login(source),
    );
    if releases.len() < 2 {
        return Err(Error::input(
            "--from and --to are the same release",
            "give two that differ",
        ));
    }
    Bisector {
        provisioner,
        store,
        source,
        config,
        range,
        request,
        releases,
        shared: SharedInputs::default(),
    }
    .run(out)
}

impl Bisector<'_> {
    fn run(mut self, out: Option<&Utf8Path>) -> Result<Bisected> {
        let (start, good, mut builds) = self.first_that_passes()?;
        let last = self.releases.len() - 1;
        self.request.source = good.build.request.source.clone();
        let lockfiles = self.store.earlier(&good.build)?.lockfiles;
        self.shared = SharedInputs {
            fixes: good.fixes(),
            lockfiles,
            downloads: good.build.downloads.clone(),
        };
        let bad = self.build(last, Purpose::Try)?;
        if bad.failure().is_none() || bad.limit().is_some() {
            let how = if bad.limit().is_some() {
                "meets a limit"
            } else {
                "still passes"
            };
            return Err(self.refusal(
                last,
                how,
                &bad,
                "give --to a release with which it fails, or raise that limit",
            ));
        }
        let judge = |sample: &Sample| match sample.failure() {
            None => StepResult::Good,
            Some(_) if fails_alike(sample, &bad) => StepResult::Bad,
            Some(_) => StepResult::Skipped,
        };
        let mut results: BTreeMap<usize, StepResult> = builds
            .keys()
            .map(|place| (*place, StepResult::Skipped))
            .collect();
        results.extend([(start, StepResult::Good), (last, StepResult::Bad)]);
        builds.extend([(start, good.build.id.clone()), (last, bad.build.id.clone())]);
        while let Some(place) = search::next(&results) {
            match self.build(place, Purpose::Try) {
                Ok(sample) => drop((
                    results.insert(place, judge(&sample)),
                    builds.insert(place, sample.build.id.clone()),
                )),
                Err(Error::Input(Problem { message, .. })) => {
                    self.provisioner
                        .reporter
                        .send(Event::Notice(message.lines().next().unwrap_or_default()));
                    results.insert(place, StepResult::Skipped);
                }
                Err(error) => return Err(error),
            }
        }

        let (last_good, first_bad) = search::boundary(&results);
        let mut confirm = |place: usize| {
            let again = self.build(place, Purpose::Confirm)?;
            builds.insert(place, again.build.id.clone());
            match judge(&again) == results[&place] {
                true => Ok(again),
                false => Err(self.refusal(
                    place,
                    "gives another result when built again",
                    &again,
                    "the failure is flaky, so no release can be blamed",
                )),
            }
        };
        let (good, first) = (confirm(last_good)?, confirm(first_bad)?);
        let cause = chief_cause(bad.causes()).and_then(|own| {
            first
                .causes()
                .iter()
                .find(|cause| cause.signature == own.signature)
        });
        let cause = cause.or(first.causes().first()).ok_or_else(|| {
            self.refusal(first_bad, "fails and says nothing", &first, "read its log")
        })?;
        let ((root, blame), label) = (first.blame(cause), |place: usize| {
            self.range.label(&self.releases[place].version)
        });
        let step = |(place, result): (&usize, &StepResult)| BisectionStep {
            version: label(*place),
            subject: self.releases[*place].subject.clone(),
            result: *result,
            build: builds.get(place).cloned(),
        };
        let bisection = Bisection {
            source: self.source.clone(),
            library: self.range.library(),
            last_good: label(last_good),
            first_bad: label(first_bad),
            skipped: (last_good + 1..first_bad).map(label).collect(),
            root,
            cause: blame,
            steps: results.iter().map(step).collect(),
        };
        self.store.keep_record(&BuildRecord {
            bisection: Some(bisection.clone()),
            ..BuildRecord::clone(&first.build)
        })?;

        let Some(folder) = out else {
            return Ok(Bisected {
                bisection,
                files: Vec::new(),
            });
        };
        self.provisioner
            .reporter
            .send(Event::Working("preprocessing the file that fails"));
        let words = bug_report::lasting_words(cause);
        let files = match self
            .start(first_bad, Purpose::Confirm)?
            .0
            .reproduce(cause, &words)?
        {
            Some(found) => bug_report::write(
                self.provisioner,
                folder,
                &bisection,
                [&good.build, &first.build],
                &found,
                &words,
            )?,
            None => {
                self.provisioner.reporter.send(Event::Notice(
                    "no compile of C or C++ fails so by itself, so there is no bug report to write",
                ));
                Vec::new()
            }
        };
        Ok(Bisected { bisection, files })
    }

    /// The oldest releases may fail for a reason of their own, such as being too old. Gives their builds too.
    fn first_that_passes(&self) -> Result<(usize, Sample, BTreeMap<usize, String>)> {
        let (last, first) = (self.releases.len() - 1, self.build(0, Purpose::Repair)?);
        let mut skipped = BTreeMap::new();
        if first.failure().is_none() {
            return Ok((0, first, skipped));
        }
        let (refusal, bad) = (
            self.refusal(
                0,
                "fails already",
                &first,
                "give --from a release with which it passes",
            ),
            self.build(last, Purpose::Try)?,
        );
        let (mut at, mut sample) = (0, first);
        for place in 1..last.min(MOST_SKIPPED_AT_THE_START + 1) {
            if bad.failure().is_none() || fails_alike(&sample, &bad) {
                break;
            }
            skipped.insert(at, sample.build.id.clone());
            match self.build(place, Purpose::Repair) {
                Ok(next) if next.failure().is_none() => return Ok((place, next, skipped)),
                Ok(next) => (at, sample) = (place, next),
                Err(Error::Input(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Err(refusal)
    }

    fn start(&self, place: usize, purpose: Purpose) -> Result<(Run<'_>, Options)> {
        let config = ExperimentConfig {
            to: self.range.side_at(&self.releases[place].version),
            ..self.config.clone()
        };
        let ([_, request], [from, to]) = (
            tasks::sides(&config, &self.request)?,
            tasks::sides(&self.config, &self.request)?,
        );
        let (method, lockfiles) = (
            &self.config.method,
            self.shared.lockfiles_between(&from, &to),
        );
        let options = Options {
            repair: method.repair.clone().filter(|_| purpose == Purpose::Repair),
            max_download: method
                .repair
                .as_ref()
                .and_then(|repair| repair.max_download),
            compile_cache: !method.no_cache
                && request.secret_env.is_empty()
                && purpose != Purpose::Confirm,
            remote_cache: None,
            out: None,
            keep_workspace: Keep::Never,
        };
        let inherited = Inherited {
            fixes: &self.shared.fixes,
            lockfiles: Some(&lockfiles),
            downloads: &self.shared.downloads,
            ..Inherited::default()
        };
        Ok((
            Run::start(
                self.provisioner,
                self.store,
                &self.source,
                request,
                inherited,
                &options,
            )?,
            options,
        ))
    }

    /// One that was made from the same inputs before is not made again, which is how a bisection resumes.
    fn build(&self, place: usize, purpose: Purpose) -> Result<Sample> {
        let again = if purpose == Purpose::Confirm {
            " again, to confirm"
        } else {
            ""
        };
        self.provisioner.reporter.send(Event::NextProject(&format!(
            "with {}{again}",
            self.range.label(&self.releases[place].version)
        )));
        let (mut run, options) = self.start(place, purpose)?;
        run.resolve()?;
        let inputs = run.inputs(&options);
        if let Some(earlier) = self
            .store
            .reusable_build(&inputs)?
            .filter(|_| options.compile_cache)
        {
            self.provisioner.reporter.send(Event::Notice(&format!(
                "it {} before, as {}",
                earlier.outcome.name(),
                earlier.short_id()
            )));
            return Sample::last(self.store, &Rc::new(earlier));
        }
        let sample = Sample::last(self.store, &Rc::new(run.build(&options)?.record))?;
        self.store.set_reusable(
            &inputs,
            Some(sample.build.id.as_str())
                .filter(|_| options.compile_cache && sample.circumstance().is_none()),
        )?;
        Ok(sample)
    }

    fn refusal(&self, place: usize, how: &str, sample: &Sample, hint: &str) -> Error {
        let label = self.range.label(&self.releases[place].version);
        Error::input(
            format!(
                "with {label}, {} {how}: see `buildmend show {}`",
                self.source,
                sample.build.short_id()
            ),
            hint,
        )
    }
}

fn fails_alike(one: &Sample, other: &Sample) -> bool {
    let has_its_cause = chief_cause(other.causes()).is_some_and(|own| {
        one.causes()
            .iter()
            .any(|cause| cause.signature == own.signature)
    });
    one.limit().is_none() && (has_its_cause || !one.tests.failed.is_disjoint(&other.tests.failed))
}

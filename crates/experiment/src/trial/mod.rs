//! One project under both toolchains: what to build, in which order, and how often.
//!
//! The side with the older toolchain leads. It settles the lockfile and is repaired, and the other follows with the same
//! fixes and lockfiles. Whatever repair does after that cannot change which side did worse there.

mod builds;
mod comparison;
mod differences;
mod reason;
mod sample;
mod test_results;
mod verdict;

use std::rc::Rc;
use std::time::Instant;

use buildmend_model::{BuildRecord, Error, Fix, Problem, Result, Stage, Task, Trial, Verdict};
use buildmend_provision::Provisioner;
use buildmend_store::Store;
pub(crate) use builds::SharedInputs;
use builds::{Builds, RunKind};
pub(crate) use comparison::chief_cause;
use comparison::{Comparison, Pair, Which, compare};
pub(crate) use sample::Sample;
use verdict::Judgement;

use crate::TrialRunner;

/// Further runs a side that must all agree before a test's failure counts. A coin toss gets through once in 128 trials.
const TEST_CONFIRMATIONS: usize = 3;

pub(crate) fn run(
    trial_runner: &TrialRunner<'_>,
    provisioner: &Provisioner,
    task: &Task,
) -> Result<Trial> {
    let clock = Instant::now();
    let mut trial_run = TrialRun {
        store: trial_runner.store,
        builds: Builds::new(trial_runner, provisioner, task),
    };
    let trial = match trial_run.judge(task.method.regressions_only) {
        Ok(judgement) => judgement.into_trial(task),
        Err(Error::Input(Problem { message, .. })) => {
            Trial::unbuilt(&task.source, Verdict::Broken, message)
        }
        Err(Error::Network(Problem { message, .. })) => {
            Trial::unbuilt(&task.source, Verdict::Inconclusive, message)
        }
        Err(error) => return Err(error),
    };
    trial_run
        .builds
        .offer(trial.verdict.is_a_comparison() && trial.verdict != Verdict::Flaky)?;
    let seconds = (clock.elapsed().as_secs_f64() * 100.0).round() / 100.0;
    Ok(Trial {
        attempts: trial_run.builds.attempts,
        seconds,
        ..trial
    })
}

struct TrialRun<'a> {
    store: &'a Store,
    builds: Builds<'a>,
}

impl TrialRun<'_> {
    fn judge(&mut self, regressions_only: bool) -> Result<Judgement> {
        let (leader, resolved) = self.builds.resolve()?;
        // The leader gets no lockfile, since repair may choose its dependencies.
        let opening = Pair::with(leader, SharedInputs::default(), resolved);
        if regressions_only {
            let new = self.sample(Which::To, &opening.to, RunKind::Repairing)?;
            if new.failure().is_none() && !new.build.fixes.iter().any(changes_the_build) {
                return Ok(Judgement::NewSidePasses(new));
            }
        }
        let led = self
            .builds
            .build(leader, opening.of(leader), RunKind::Repairing)?;
        let (lead, shared) = self.lead_of(&led, opening.of(leader.other()))?;
        match self.without_the_leaders_fixes(leader, &lead, &shared)? {
            Some(judgement) => Ok(judgement),
            None => self.follow(leader, lead, &shared),
        }
    }

    /// The leader's round to compare, and the inputs that it had. Other dependencies that repair tried, and that
    /// got it no further, are left out.
    fn lead_of(
        &self,
        led: &Rc<BuildRecord>,
        resolved: &SharedInputs,
    ) -> Result<(Sample, SharedInputs)> {
        let (last, plain) = (
            Sample::last(self.store, led)?,
            Sample::before(self.store, led, Fix::is_of_dependencies)?,
        );
        let lead = if last.is_last() && last.gets_further_than(&plain) {
            last
        } else {
            plain
        };
        // A wheel's requirements are known in full only once its backend has been asked.
        let is_complete = lead
            .failure()
            .is_none_or(|phase| !phase.network && !phase.name.is(Stage::Requires));
        let lockfiles = if lead.is_last() && is_complete {
            self.store.earlier(led)?.lockfiles
        } else {
            resolved.lockfiles.clone()
        };
        let shared = SharedInputs {
            fixes: lead.fixes(),
            lockfiles,
            downloads: led.downloads.clone(),
        };
        Ok((lead, shared))
    }

    /// Where the leader passed with fixes, repairs the follower by itself, which shows if it needs fewer.
    /// None if it needs others.
    fn without_the_leaders_fixes(
        &mut self,
        leader: Which,
        lead: &Sample,
        shared: &SharedInputs,
    ) -> Result<Option<Judgement>> {
        let is_optional = |fix: &Fix| changes_the_build(fix) && !fix.is_of_dependencies();
        if lead.failure().is_some() || !shared.fixes.iter().any(is_optional) {
            return Ok(None);
        }
        let mut bare = shared.clone();
        bare.fixes.retain(|fix| !is_optional(fix));
        let follow = self.sample(leader.other(), &bare, RunKind::Repairing)?;
        let theirs = SharedInputs {
            fixes: follow.fixes(),
            ..bare
        };
        let covers = |all: &SharedInputs, some: &SharedInputs| {
            some.fixes
                .iter()
                .all(|fix| !is_optional(fix) || all.fixes.contains(fix))
        };
        if follow.failure().is_some() || !covers(shared, &theirs) {
            return Ok(None);
        }
        let again = if covers(&theirs, shared) {
            lead.clone()
        } else {
            self.sample(leader, &theirs, RunKind::AsItIs)?
        };
        let judgement = self.settle(Pair::with(leader, again, follow), &theirs)?;
        Ok(Some(judgement.mended_by(&lead.build)))
    }

    fn follow(&mut self, leader: Which, lead: Sample, shared: &SharedInputs) -> Result<Judgement> {
        let followed = self
            .builds
            .build(leader.other(), shared, RunKind::Repairing)?;
        // A package that must match the compiler is needed by both sides, each in its own version.
        let is_own = |fix: &Fix| {
            changes_the_build(fix) && !shared.fixes.iter().any(|shared| shared.same_target(fix))
        };
        let (first, last) = (
            Sample::before(self.store, &followed, is_own)?,
            Sample::last(self.store, &followed)?,
        );
        let samples = Pair::with(leader, lead, first);
        let has_failed_alike = matches!(
            compare(&samples),
            Comparison::FailAlike | Comparison::FailDifferently
        );
        if has_failed_alike && last.gets_further_than(samples.of(leader.other())) {
            let wider = SharedInputs {
                fixes: last.fixes(),
                ..shared.clone()
            };
            let again = self.sample(leader, &wider, RunKind::AsItIs)?;
            return self.settle(Pair::with(leader, again, last), &wider);
        }
        self.settle(samples, shared)
    }

    fn sample(&mut self, side: Which, shared: &SharedInputs, kind: RunKind) -> Result<Sample> {
        Sample::last(self.store, &self.builds.build(side, shared, kind)?)
    }

    /// Compares two rounds that both had `shared`, and confirms a side's being worse.
    fn settle(&mut self, samples: Pair<Sample>, shared: &SharedInputs) -> Result<Judgement> {
        let (worse, mut how) = match compare(&samples) {
            Comparison::Worse(side, how) => (side, how),
            comparison => return self.as_replayed(comparison, samples, shared),
        };
        if let Some(why) = self.refusal_of_a_patch(samples.of(worse))? {
            return Ok(Judgement::Untested(why, samples));
        }
        // A replay of a build that repair went on with would not fail as this round did.
        let mut witness = samples.of(worse).clone();
        let runs = match samples.of(worse).fails_in_tests() {
            true => [worse, worse.other()].repeat(TEST_CONFIRMATIONS),
            false => vec![worse],
        };
        for side in runs {
            let again = Pair::with(
                side,
                self.sample(side, shared, RunKind::Confirming)?,
                samples.of(side.other()).clone(),
            );
            let left = match compare(&again) {
                Comparison::Undecided(hindered)
                    if hindered == side && samples.of(side).circumstance().is_none() =>
                {
                    return Ok(Judgement::Settled(Comparison::Undecided(side), again));
                }
                Comparison::Worse(still, shown) if still == worse => how.narrowed_by(&shown),
                _ => None,
            };
            // A side that once passed and now fails, if only later than the other, has changed its result too.
            let phase = |sample: &Sample| sample.failure().map(|phase| phase.name.clone());
            match left.filter(|_| phase(again.of(side)) == phase(samples.of(side))) {
                Some(left) => how = left,
                None => {
                    return Ok(Judgement::Flaky {
                        side,
                        again: again.of(side).clone(),
                        samples,
                    });
                }
            }
            if side == worse && !witness.is_last() {
                witness = again.of(side).clone();
            }
        }
        Ok(Judgement::Worse {
            side: worse,
            how,
            shown: Rc::clone(&samples.of(worse).build),
            witness,
            samples,
        })
    }

    /// The cause of a trial is shown with a command that replays it, so the round that it is from must be its build's last.
    fn as_replayed(
        &mut self,
        comparison: Comparison,
        samples: Pair<Sample>,
        shared: &SharedInputs,
    ) -> Result<Judgement> {
        if samples.to.is_last()
            || !matches!(
                comparison,
                Comparison::FailAlike | Comparison::FailDifferently
            )
        {
            return Ok(Judgement::Settled(comparison, samples));
        }
        let again = Pair {
            to: self.sample(Which::To, shared, RunKind::AsItIs)?,
            from: samples.from.clone(),
        };
        Ok(if compare(&again) == comparison {
            Judgement::Settled(comparison, again)
        } else {
            Judgement::Flaky {
                side: Which::To,
                again: again.to,
                samples,
            }
        })
    }

    /// Cargo's words, if it could not load a side's patch, which is no fault of the project's.
    fn refusal_of_a_patch(&self, sample: &Sample) -> Result<Option<String>> {
        let patches = &sample.build.request.cargo.patches;
        let round = sample
            .build
            .rounds
            .last()
            .filter(|_| sample.failure().is_some_and(|phase| phase.network));
        let Some(round) = round.filter(|_| !patches.is_empty()) else {
            return Ok(None);
        };
        let log = String::from_utf8_lossy(&self.store.text(&round.log)?).into_owned();
        let refuses = |line: &&str| {
            let names = |name: &str| {
                line.contains(&format!("failed to load source for dependency `{name}`"))
            };
            line.contains("failed to resolve patches")
                || patches.iter().any(|patch| names(&patch.name))
        };
        Ok(log.lines().find(refuses).map(|line| {
            format!(
                "Cargo cannot use the patch: {}",
                line.trim_start_matches("error: ")
            )
        }))
    }
}

/// Fewer jobs only make up for a small machine.
fn changes_the_build(fix: &Fix) -> bool {
    fix.as_jobs().is_none()
}

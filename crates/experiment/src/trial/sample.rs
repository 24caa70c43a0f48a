//! One round of one build, as evidence of how a side does.

use std::rc::Rc;

use buildmend_model::{
    Blame, BuildRecord, Category, Cause, Fix, Limit, Phase, PhaseKind, PhaseOutcome, Result, Round,
    Shortfall, Work,
};
use buildmend_store::Store;

use super::test_results::{TestResults, names_of};

#[derive(Debug, Clone)]
pub(crate) struct Sample {
    pub(crate) build: Rc<BuildRecord>,
    /// From 1.
    number: usize,
    pub(crate) tests: TestResults,
}

impl Sample {
    pub(crate) fn of(store: &Store, build: &Rc<BuildRecord>, number: usize) -> Result<Self> {
        let mut sample = Self {
            build: Rc::clone(build),
            number,
            tests: TestResults::default(),
        };
        if let (Some(round), Some(phase)) = (
            sample.round(),
            sample.failure().filter(|_| sample.fails_in_tests()),
        ) {
            let log = store.text(&round.log)?;
            let output = log
                .splitn(phase.first_line.try_into().unwrap_or(1), |&byte| {
                    byte == b'\n'
                })
                .last();
            sample.tests = TestResults::read(&String::from_utf8_lossy(output.unwrap_or_default()));
        }
        Ok(sample)
    }

    /// The round that decided the build's outcome.
    pub(crate) fn last(store: &Store, build: &Rc<BuildRecord>) -> Result<Self> {
        Self::of(
            store,
            build,
            build.last_round().map_or(1, |(number, _)| number),
        )
    }

    /// The round before the first in which repair made a change that `matters`; else the last.
    pub(crate) fn before(
        store: &Store,
        build: &Rc<BuildRecord>,
        matters: impl Fn(&Fix) -> bool,
    ) -> Result<Self> {
        match build
            .rounds
            .iter()
            .position(|round| round.fixes.iter().any(&matters))
        {
            Some(index) => Self::of(store, build, index + 1),
            None => Self::last(store, build),
        }
    }

    fn round(&self) -> Option<&Round> {
        self.build.rounds.get(self.number.checked_sub(1)?)
    }

    /// None if it passed, or only had no test to run: its build still compares.
    pub(crate) fn failure(&self) -> Option<&Phase> {
        self.round()?
            .failed_phase()
            .filter(|phase| phase.shortfall != Some(Shortfall::NoTests))
    }

    pub(crate) fn ran_no_tests(&self) -> bool {
        self.failure().is_none()
            && self
                .round()
                .is_some_and(|round| round.failed_phase().is_some())
    }

    pub(crate) fn work(&self) -> Option<&Work> {
        self.round()?.work.as_ref()
    }

    pub(crate) fn fails_in_tests(&self) -> bool {
        self.failure()
            .is_some_and(|phase| phase.kind() == PhaseKind::Test)
    }

    pub(crate) fn causes(&self) -> &[Cause] {
        self.failure()
            .and(self.round())
            .map_or(&[], |round| &round.causes)
    }

    pub(crate) fn crash(&self) -> Option<&Cause> {
        self.causes()
            .iter()
            .find(|cause| cause.category == Category::CompilerCrash)
    }

    /// The limit that the sandbox saw it meet. What a log says of memory or disk is the project's own word.
    pub(crate) fn limit(&self) -> Option<Limit> {
        self.failure()?.limit
    }

    /// A limit, or else what it says it lacks of a GPU and a network, which both sides lack alike, or a refused call.
    pub(crate) fn circumstance(&self) -> Option<Category> {
        if self.limit().is_none()
            && self
                .failure()
                .and(self.round())
                .is_some_and(Round::is_hindered_by_the_sandbox)
        {
            return Some(Category::Permission);
        }
        let lack = || self.causes().first().map(|cause| cause.category);
        self.limit()
            .map(Limit::category)
            .or(lack().filter(|lack| matches!(lack, Category::Network | Category::NoGpu)))
    }

    /// Whether it got through the phase in which `other` failed.
    pub(crate) fn gets_further_than(&self, other: &Self) -> bool {
        let Some(theirs) = other.failure() else {
            return false;
        };
        let Some(ours) = self.failure() else {
            return true;
        };
        let mut phases = self.round().into_iter().flat_map(|round| &round.phases);
        let has_passed_it =
            phases.any(|phase| phase.name == theirs.name && phase.outcome == PhaseOutcome::Passed);
        // A side that is given a lockfile has no phase in which to resolve one.
        ours.name != theirs.name
            && (has_passed_it || (theirs.kind() == PhaseKind::Resolve && !ours.network))
    }

    /// The fixes that were in force in its round.
    pub(crate) fn fixes(&self) -> Vec<Fix> {
        let mut fixes = unverified(&self.build.fixes);
        for round in self.build.rounds.iter().skip(self.number - 1).rev() {
            let added = unverified(&round.fixes);
            fixes.retain(|fix| !added.contains(fix));
            fixes.extend(unverified(&round.removed));
        }
        fixes
    }

    pub(crate) fn is_last(&self) -> bool {
        self.number == self.build.rounds.len()
    }

    /// Its number, if its build went on after it.
    pub(crate) fn number_unless_last(&self) -> Option<usize> {
        (!self.is_last()).then_some(self.number)
    }

    /// Those that the runner's output names, and those that only its causes do.
    pub(crate) fn failed_tests(&self) -> Vec<String> {
        let mut names = names_of(&self.tests.failed);
        if self.fails_in_tests() {
            let causes = self.causes().iter();
            let of_tests = causes.filter(|cause| cause.category == Category::TestFailure);
            names.extend(of_tests.filter_map(|cause| cause.subject.clone()));
        }
        names
    }

    /// `cause`, which is one of its own, with the package that it lies in.
    pub(crate) fn blame(&self, cause: &Cause) -> (String, Blame) {
        let project = &self.build.project;
        let root = cause
            .owner
            .clone()
            .filter(|owner| *owner != project.name)
            .unwrap_or_else(|| project.to_string());
        let Cause {
            category,
            subject,
            text,
            signature,
            line,
            ..
        } = cause.clone();
        (
            root,
            Blame {
                category,
                subject,
                text,
                signature,
                build: self.build.id.clone(),
                round: self.number,
                line,
            },
        )
    }
}

fn unverified(fixes: &[Fix]) -> Vec<Fix> {
    fixes.iter().map(Fix::unverified).collect()
}

#[cfg(test)]
impl Sample {
    /// A build of one round that went through `phases`, and failed in the last if it has a `cause`.
    pub(crate) fn of_a_round(
        phases: &[&str],
        cause: Option<Cause>,
        ending: serde_json::Value,
    ) -> Self {
        use serde_json::json;
        let phase = |name: &&str| {
            json!({ "name": name, "outcome": "passed", "seconds": 0, "command": [], "cpu_seconds": 0, "peak_memory": 0,
                "network": name.starts_with("fetch"), "first_line": 1 })
        };
        let mut phases: Vec<_> = phases.iter().map(phase).collect();
        let outcome = if cause.is_some() { "failed" } else { "passed" };
        let last = phases.last_mut().unwrap().as_object_mut().unwrap();
        last.insert("outcome".into(), outcome.into());
        last.extend(ending.as_object().cloned().unwrap_or_default());
        let record = json!({
            "id": "", "source": "p", "outcome": outcome, "packages": [], "env": {}, "pins": [], "fixes": [], "lockfiles": [],
            "rounds": [{ "outcome": outcome, "causes": Vec::from_iter(cause), "fixes": [], "phases": phases, "packages": [],
                "env": {}, "log": "" }],
            "project": { "name": "p", "system": "make", "sha256": "", "epoch": 0 },
            "request": buildmend_model::Request::new(buildmend_model::Source::Path("p".into())),
            "setup": { "platform": "linux-x86_64", "distribution": "", "toolchains": {}, "layers": {} },
            "started": "2020-01-01T00:00:00Z", "seconds": 0,
        });
        Self {
            build: Rc::new(serde_json::from_value(record).unwrap()),
            number: 1,
            tests: TestResults::default(),
        }
    }
}

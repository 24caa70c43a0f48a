//! Carries out what repair decides between the rounds of a build.

use std::rc::Rc;

use buildmend_build::{Attempt, Start};
use buildmend_facts::ProjectFacts;
use buildmend_host::files;
use buildmend_model::{BuildSystem, Error, Event, PhaseKind, Repair, ResolvedEnv, Result};
use buildmend_repair::{Configuration, Search, Setup, Step, memory};
use camino::Utf8Path;

use crate::next_step::LeftToTheUser;
use crate::run::Run;
use crate::world::BuildWorld;
use crate::{first_round, trimming, unused};

/// Names a folder in which each search leaves its recording.
const RECORD_INTO: &str = "BUILDMEND_RECORD_SEARCH";

pub(crate) struct Repairing {
    options: Repair,
    search: Search,
    facts: Rc<ProjectFacts>,
    /// None in an experiment, whose verdicts rest on what each side needs by itself, and where a build goes on
    /// from the fixes of another.
    memory_keys: Option<[String; 2]>,
    /// Why a feature could not be turned on, or a toolchain be had.
    notes: Vec<String>,
    left_to_the_user: LeftToTheUser,
    /// Bytes that the build had downloaded for itself by the last round.
    received: u64,
}

impl Repairing {
    pub(crate) fn begin(run: &mut Run<'_>, options: &Repair) -> Result<Self> {
        let facts = Rc::new(run.builder.facts());
        announce_other_plans(run, &facts);
        let is_fresh = !run.builder.request.is_of_an_experiment()
            && !facts.user.runs_in_place
            && run.record.fixes.is_empty();
        let memory_keys = is_fresh.then(|| first_round::memory_keys(&run.builder));
        let mut search = Search::new(Rc::clone(&facts), options.max_download);
        let note = first_round::begin(run, &mut search, memory_keys.as_ref(), options)?;
        trace_while_in_doubt(run, &search);
        run.builder.checks_new_code = true;
        Ok(Self {
            options: options.clone(),
            search,
            facts,
            memory_keys,
            notes: Vec::from_iter(note),
            left_to_the_user: LeftToTheUser::default(),
            received: 0,
        })
    }

    /// Sets the next round up after one that failed, and says how it starts. None where there is to be none.
    pub(crate) fn answer(&mut self, run: &mut Run<'_>, attempt: Attempt) -> Result<Option<Start>> {
        // Cargo would keep what a build script made without the feature.
        let has_passed_in_vain = !attempt.wanted_off.is_empty();
        self.observe(run, attempt)?;
        let rounds_left = run.record.rounds.len() < self.options.max_rounds;
        loop {
            match self.search.next(Some(&BuildWorld::of(run)), rounds_left)? {
                Step::Trace(configuration, is_latest) => {
                    self.trace(run, &configuration, is_latest)?
                }
                Step::Build(configuration) => match self.change_to(run, configuration)? {
                    Some(_) if has_passed_in_vain => return Ok(Some(Start::Afresh)),
                    Some(start) => return Ok(Some(start)),
                    None => {}
                },
                Step::Stop(ending) => {
                    let record = &mut run.record;
                    record.stopped = Some(ending.stop);
                    record.fault = Some(ending.attribution);
                    record.helped = ending.helped;
                    record.needed = ending.needed;
                    record.notes = [std::mem::take(&mut self.notes), ending.notes].concat();
                    self.left_to_the_user = LeftToTheUser {
                        withheld: ending.withheld,
                        ways_out: ending.ways_out,
                    };
                    return Ok(None);
                }
            }
        }
    }

    fn observe(&mut self, run: &mut Run<'_>, attempt: Attempt) -> Result<()> {
        let received = run.builder.downloads.received();
        self.search
            .spend(received - std::mem::replace(&mut self.received, received));
        let record = &run.record;
        let observe = |round| {
            run.builder
                .observe(attempt, round, &record.resolved_env, &record.fixes)
        };
        if let Some(observation) = record.rounds.last().and_then(observe) {
            let is_kept = self
                .search
                .observe(Some(&BuildWorld::of(run)), Rc::new(observation))?;
            if let Some(round) = run.record.rounds.last_mut() {
                round.undone = !is_kept;
            }
        }
        Ok(())
    }

    /// None if the build cannot be set up like that, so that the search has to think again.
    fn change_to(
        &mut self,
        run: &mut Run<'_>,
        configuration: Configuration,
    ) -> Result<Option<Start>> {
        let before = run.setup.clone();
        let resolved_env = match self.set_up(run, &configuration) {
            Err(Error::Input(problem) | Error::Network(problem) | Error::Machine(problem))
                if configuration.setup != before && configuration.setup != Setup::default() =>
            {
                self.notes.push(problem.message.clone());
                run.provisioner
                    .reporter
                    .send(Event::Notice(&problem.message));
                self.switch_to(run, &before)?;
                return Ok(None);
            }
            result => result?,
        };
        trace_while_in_doubt(run, &self.search);
        // What it keeps is not compiled again, so a later round cannot show what that used.
        if run.builder.keeps_files_between_rounds() {
            run.builder.traces_paths = true;
            run.builder.has_seen_enough = None;
        }
        if let Some(left) = self.search.spend(0) {
            run.builder.downloads.allow_only(left);
        }
        Ok(Some(run.change_to(configuration.fixes, resolved_env)))
    }

    fn set_up(&mut self, run: &mut Run<'_>, configuration: &Configuration) -> Result<ResolvedEnv> {
        announce(run, &configuration.setup);
        self.switch_to(run, &configuration.setup)?;
        run.builder
            .build_env
            .resolve(&configuration.fixes)?
            .map_err(|why| {
                Error::input(
                    format!(
                        "the packages that repair chose cannot be installed together: {}",
                        why.trim()
                    ),
                    "name the packages with --add-package",
                )
            })
    }

    fn switch_to(&mut self, run: &mut Run<'_>, setup: &Setup) -> Result<()> {
        if *setup != run.setup {
            if setup.base != run.setup.base {
                self.search.forget_answers();
            }
            run.switch_to(setup)?;
            self.search.switch_to(Rc::new(run.builder.facts()));
        }
        Ok(())
    }

    /// It is no round of the record, since nothing is changed for it.
    fn trace(
        &mut self,
        run: &mut Run<'_>,
        configuration: &Configuration,
        is_latest: bool,
    ) -> Result<()> {
        tracing::info!(
            "the log does not say what is missing, so the round is run again to see what it looks for"
        );
        let failed = run
            .record
            .rounds
            .last()
            .and_then(|round| round.failed_phase());
        let is_in_the_build =
            is_latest && failed.is_some_and(|phase| phase.kind() == PhaseKind::Build);
        // Going on from where it stopped leaves only the failed commands in the trace. A configure step has cached its answers.
        let start = if run.builder.keeps_files_between_rounds() {
            Start::EnvironmentChanged
        } else if is_in_the_build && run.builder.project.system != BuildSystem::Python {
            Start::Resume
        } else {
            Start::Afresh
        };
        let mut paths = Vec::new();
        self.switch_to(run, &configuration.setup)?;
        if let Ok(resolved_env) = run.builder.build_env.resolve(&configuration.fixes)? {
            run.builder.traces_paths = true;
            run.builder.has_seen_enough = None;
            let again = run.builder.attempt(
                run.record.rounds.len(),
                &resolved_env,
                &configuration.fixes,
                start,
            )?;
            if again.failure.is_some() {
                paths.extend(again.paths.into_iter().flatten());
            }
        }
        self.search.add_trace(Some(&BuildWorld::of(run)), paths)
    }

    pub(crate) fn end(mut self, run: &mut Run<'_>) -> Result<LeftToTheUser> {
        if run.has_passed() {
            self.search.observe_a_pass();
            trimming::drop_what_is_spare(run, &self.search.doubts(), self.options.minimize)?;
            self.remember(run)?;
        }
        if let Ok(folder) = std::env::var(RECORD_INTO) {
            let path = Utf8Path::new(&folder).join(format!("{}.json", run.record.project.label()));
            files::write_json(&path, &self.search.into_recording())?;
        }
        Ok(self.left_to_the_user)
    }

    fn remember(&self, run: &Run<'_>) -> Result<()> {
        let mut lessons = self.search.lessons(&run.record.fixes);
        // The next build starts with the first plan again.
        if let Some(keys) = self
            .memory_keys
            .clone()
            .filter(|_| run.setup.plan.is_none())
        {
            lessons.extend(
                keys.into_iter()
                    .zip(memory::worth_keeping(&run.record.fixes, &self.facts)),
            );
        }
        for (key, fixes) in lessons {
            if run.build_store.recall(&key)? != fixes {
                run.build_store.remember(&key, &fixes)?;
            }
        }
        Ok(())
    }
}

fn trace_while_in_doubt(run: &mut Run<'_>, search: &Search) {
    let doubtful = search.doubts().unless_used;
    run.builder.traces_paths = search.wants_paths();
    run.builder.has_seen_enough = Some(Box::new(move |build_env, resolved_env, used| {
        unused::are_all_used(&doubtful, build_env, resolved_env, used)
    }));
}

fn announce_other_plans(run: &Run<'_>, facts: &ProjectFacts) {
    let beside = facts
        .other_plans
        .iter()
        .filter(|plan| plan.below.is_none() && plan.instructions.is_none());
    let names: Vec<&str> = beside.map(|plan| plan.system.name()).collect();
    if !names.is_empty() {
        let notice = format!(
            "building with {}; --system {} picks another that it has",
            facts.system.name(),
            names.join(" or ")
        );
        run.provisioner.reporter.send(Event::Notice(&notice));
    }
}

fn announce(run: &Run<'_>, setup: &Setup) {
    let Some(plan) = setup.plan.as_ref().filter(|_| setup.plan != run.setup.plan) else {
        return;
    };
    let instructions = plan.instructions.as_ref();
    let directory = plan
        .below
        .as_ref()
        .or(instructions.map(|own| &own.directory));
    let other = match (instructions.and_then(|own| own.origin.as_ref()), directory) {
        (Some(origin), _) => format!("the instructions in {origin}"),
        (None, Some(folder)) => format!("{} in {folder}", plan.system.name()),
        (None, None) => plan.system.name().into(),
    };
    run.provisioner.reporter.send(Event::Notice(&format!(
        "no other fix is left, so trying {other}"
    )));
}

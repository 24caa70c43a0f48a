//! Carries out what repair decides between the rounds of a build.

use buildmend_build::{Attempt, Start};
use buildmend_model::text::counted;
use buildmend_model::{BuildSystem, Event, Fix, PhaseKind, Repair, Result, Stop};
use buildmend_repair::{
    Next, Observation, ProjectMemory, Repairer, declared_fixes, fixes_for_features,
};

use crate::rounds::Run;

pub(crate) struct Repairing<'a> {
    options: Repair,
    repairer: Repairer<'a>,
    /// None in an experiment, whose verdicts rest on what each side needs by itself, and where a build goes on
    /// from the fixes of another.
    memory: Option<ProjectMemory>,
    /// Whether the fixes of an earlier build are in force, and have not been given up on.
    has_recalled: bool,
    /// Whether the search has ended, and the best round is being run once more.
    is_over: bool,
    /// Bytes that the build had downloaded for itself by the last round.
    received: u64,
}

impl<'a> Repairing<'a> {
    /// Gives the first round the fixes with which the project last passed, or else those for what it declares.
    pub(crate) fn begin(run: &mut Run<'a>, options: &Repair) -> Result<Self> {
        let is_fresh = !run.builder.request.is_of_an_experiment() && run.record.fixes.is_empty();
        let memory = is_fresh.then(|| ProjectMemory::of(&run.builder));
        let (recalled, is_exact) = memory
            .as_ref()
            .map(|memory| memory.recall(run.build_store, &run.builder))
            .transpose()?
            .unwrap_or_default();
        let has_recalled = !recalled.is_empty() && {
            let notice = format!(
                "starting from the {} that it last passed with",
                counted(recalled.len() as u64, "fix")
            );
            start_with(run, options, recalled, &notice)?
        };
        let has_a_head_start =
            has_recalled || (memory.is_some() && start_with_what_it_declares(run, options)?);
        // This machine's own base may have gained a package since.
        let is_idle = |fix: &&Fix| {
            fix.is_a_system_package()
                && run
                    .record
                    .resolved_env
                    .additions()
                    .all(|package| !fix.names_package(&package.name))
        };
        let doubted = run
            .record
            .fixes
            .iter()
            .filter(|fix| has_a_head_start && (!has_recalled || !is_exact || is_idle(fix)));
        let doubted: Vec<Fix> = doubted.cloned().collect();
        let refusal = turn_features_on(run, options)?;
        let mut repairer = Repairer::new(
            run.build_store,
            &run.record.fixes,
            &doubted,
            options.max_download,
        );
        repairer.notes.extend(refusal);
        run.builder.traces_paths = repairer.wants_paths();
        run.builder.checks_new_code = true;
        Ok(Self {
            options: options.clone(),
            repairer,
            memory,
            has_recalled,
            is_over: false,
            received: 0,
        })
    }

    /// Sets the next round up after one that failed, and says how it starts. None where there is to be none.
    pub(crate) fn answer(&mut self, run: &mut Run<'a>, attempt: Attempt) -> Result<Option<Start>> {
        if self.is_over {
            return Ok(None);
        }
        // Cargo would keep what a build script made without the feature.
        let has_passed_in_vain = !attempt.wanted_off.is_empty();
        let record = &mut run.record;
        let is_kept = self.repairer.observe(Observation::of(
            &run.builder,
            attempt,
            record.causes(),
            &record.resolved_env,
            &record.fixes,
        ));
        record
            .rounds
            .last_mut()
            .into_iter()
            .for_each(|round| round.undone = !is_kept);
        let received = run.builder.downloads.received();
        self.repairer
            .spend(received - std::mem::replace(&mut self.received, received));
        let has_rounds_left = record.rounds.len() < self.options.max_rounds;
        let stop = loop {
            match self.repairer.next(&run.builder)? {
                Next::Trace => self.trace_the_best_round(run, is_kept)?,
                Next::Build(fixes, resolved_env) if has_rounds_left => {
                    run.builder.traces_paths =
                        self.repairer.wants_paths() || run.builder.keeps_files_between_rounds();
                    self.repairer
                        .spend(0)
                        .into_iter()
                        .for_each(|left| run.builder.downloads.allow_only(left));
                    let start = run.change_to(fixes, *resolved_env);
                    return Ok(Some(if has_passed_in_vain {
                        Start::Afresh
                    } else {
                        start
                    }));
                }
                Next::Build(..) => break Stop::MaxRounds,
                Next::Stop(stop) => break stop,
            }
        };
        // What mended the project before may be just what is in its way now.
        let may_be_misled = matches!(stop, Stop::NoFixKnown | Stop::NoProgress)
            && run
                .record
                .rounds
                .iter()
                .all(|round| round.phases.iter().all(|phase| phase.limit.is_none()));
        if may_be_misled
            && has_rounds_left
            && std::mem::take(&mut self.has_recalled)
            && let Ok(resolved_env) = run.builder.build_env.resolve(&[])?
        {
            run.builder.traces_paths = false;
            run.change_to(Vec::new(), resolved_env);
            turn_features_on(run, &self.options)?;
            self.repairer = Repairer::new(
                run.build_store,
                &run.record.fixes,
                &[],
                self.options.max_download,
            );
            return Ok(Some(Start::Afresh));
        }
        run.record.stopped = Some(stop);
        // The last round of a record is what its log, its shell and its replay show, so that must be the best one.
        let best = self.repairer.best().filter(|_| !is_kept && has_rounds_left);
        self.is_over = true;
        Ok(best.map(|best| run.change_to(best.fixes.clone(), best.resolved_env.clone())))
    }

    /// It is no round of the record, since nothing is changed for it. `is_latest` says that its files are still there.
    fn trace_the_best_round(&mut self, run: &mut Run<'a>, is_latest: bool) -> Result<()> {
        let Some(best) = self.repairer.best() else {
            return Ok(());
        };
        tracing::info!(
            "the log does not say what is missing, so the round is run again to see what it looks for"
        );
        // Going on from where it stopped leaves only the failed commands in the trace. A configure step has cached its answers.
        let start = match best.failed_kind() {
            _ if run.builder.keeps_files_between_rounds() => Start::EnvironmentChanged,
            Some(PhaseKind::Build)
                if is_latest && run.builder.project.system != BuildSystem::Python =>
            {
                Start::Resume
            }
            _ => Start::Afresh,
        };
        run.builder.traces_paths = true;
        let again = run.builder.attempt(
            run.record.rounds.len(),
            &best.resolved_env,
            &best.fixes,
            start,
        )?;
        let has_failed_alike = again
            .failure
            .is_some_and(|failure| Some(&failure.phase.name) == best.failed_phase());
        self.repairer
            .add_trace(again.paths.filter(|_| has_failed_alike).unwrap_or_default());
        Ok(())
    }

    pub(crate) fn end(mut self, run: &mut Run<'a>) -> Result<()> {
        if !run.has_passed() {
            let record = &mut run.record;
            (record.helped, record.needed, record.notes) = (
                self.repairer.helped(),
                self.repairer.needed(),
                self.repairer.notes,
            );
            run.withheld = self.repairer.withheld;
            return Ok(());
        }
        run.record.stopped = None;
        let (fixes, resolved_env) =
            self.repairer
                .conclude(&run.builder, &run.record.fixes, &run.record.resolved_env)?;
        run.record.dropped = run
            .record
            .fixes
            .iter()
            .filter(|fix| !fixes.contains(fix))
            .cloned()
            .collect();
        for fix in &run.record.dropped {
            run.provisioner.reporter.send(Event::Notice(&format!(
                "dropping {fix}, which the build did not use"
            )));
        }
        (run.record.fixes, run.record.resolved_env) = (fixes, resolved_env);
        if self.options.minimize {
            run.minimize()?;
        }
        self.repairer.remember(&run.builder, &run.record.fixes)?;
        self.memory.map_or(Ok(()), |memory| {
            memory.remember(run.build_store, &run.record.fixes)
        })
    }
}

/// False if `fixes` cannot be had.
fn start_with(run: &mut Run<'_>, options: &Repair, fixes: Vec<Fix>, notice: &str) -> Result<bool> {
    let build_env = &run.builder.build_env;
    let is_affordable = |resolved_env: &_| {
        options
            .max_download
            .is_none_or(|most| build_env.download_size(resolved_env) <= most)
    };
    let Some(resolved_env) = build_env.resolve(&fixes)?.ok().filter(is_affordable) else {
        return Ok(false);
    };
    run.provisioner.reporter.send(Event::Notice(notice));
    run.change_to(fixes, resolved_env);
    Ok(true)
}

/// Gives a note where that cannot be done.
fn turn_features_on(run: &mut Run<'_>, options: &Repair) -> Result<Option<String>> {
    let added = fixes_for_features(&run.builder, &run.record.fixes)?;
    let all = Fix::merged(run.record.fixes.iter().chain(&added));
    let notice = match run.builder.request.with.as_slice() {
        [] => "having it compile its source, where it would download a wheel".into(),
        features => format!("turning {} on", features.join(" and ")),
    };
    if added.is_empty() || start_with(run, options, all.clone(), &notice)? {
        return Ok(None);
    }
    Ok(run
        .builder
        .build_env
        .resolve(&all)?
        .err()
        .and_then(|why| why.lines().next().map(Into::into)))
}

fn start_with_what_it_declares(run: &mut Run<'_>, options: &Repair) -> Result<bool> {
    let mut declared = declared_fixes(&run.builder)?;
    if declared.is_empty() {
        return Ok(false);
    }
    let all: Vec<Fix> = declared.iter().map(|(fix, _)| fix.clone()).collect();
    let Ok(resolved_env) = run.builder.build_env.resolve(&all)? else {
        return Ok(false);
    };
    // apt passes over what the base has installed.
    declared.retain(|(fix, _)| {
        resolved_env
            .additions()
            .any(|package| fix.names_package(&package.name))
    });
    for (fix, purpose) in &declared {
        tracing::info!("it declares {purpose}, which is in {fix}");
    }
    let fixes: Vec<Fix> = declared.into_iter().map(|(fix, _)| fix).collect();
    Ok(
        !fixes.is_empty()
            && start_with(run, options, fixes, "adding what its build files require")?,
    )
}

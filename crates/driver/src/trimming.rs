//! Takes out, after a pass, the fixes that the build can do without.

use buildmend_build::Start;
use buildmend_model::{Event, Fix, Outcome, ResolvedEnv, Result};
use buildmend_repair::Doubts;

use crate::run::Run;
use crate::unused::without_unused;

/// With `minimize`, each of the others is left out for a round too.
pub(crate) fn drop_what_is_spare(run: &mut Run<'_>, doubts: &Doubts, minimize: bool) -> Result<()> {
    let passed_with = (run.record.fixes.clone(), run.record.resolved_env.clone());
    let all = passed_with.0.clone();
    (run.record.fixes, run.record.resolved_env) =
        without_unused(&run.builder, passed_with, &doubts.unless_used, &doubts.sure)?;
    for fix in &doubts.unless_brought {
        if let Some((fewer, resolved_env)) = without(run, std::slice::from_ref(fix))?
            && run
                .record
                .resolved_env
                .additions()
                .all(|package| resolved_env.has(package))
        {
            (run.record.fixes, run.record.resolved_env) = (fewer, resolved_env);
        }
    }
    let mut guesses = doubts.unless_missed.clone();
    guesses.retain(|guess| guess.iter().any(|fix| run.record.fixes.contains(fix)));
    // Mostly none of them is missed.
    if !build_without(run, &guesses.concat())? && guesses.len() > 1 {
        for guess in guesses.iter().rev() {
            build_without(run, guess)?;
        }
    }
    run.record.dropped = all
        .into_iter()
        .filter(|fix| !run.record.fixes.contains(fix))
        .collect();
    for fix in &run.record.dropped {
        run.provisioner.reporter.send(Event::Notice(&format!(
            "dropping {fix}, which the build can do without"
        )));
    }
    if minimize {
        for fix in run.record.fixes.clone().into_iter().rev() {
            // A round without it would have it all the same.
            if !fix.goes_into_the_request() {
                build_without(run, &[fix])?;
            }
        }
    }
    Ok(())
}

/// None if the build has none of `fixes`, or the others cannot be installed by themselves.
fn without(run: &Run<'_>, fixes: &[Fix]) -> Result<Option<(Vec<Fix>, ResolvedEnv)>> {
    let mut fewer = run.record.fixes.clone();
    fewer.retain(|fix| !fixes.contains(fix));
    if fewer.len() == run.record.fixes.len() {
        return Ok(None);
    }
    Ok(run
        .builder
        .build_env
        .resolve(&fewer)?
        .ok()
        .map(|resolved_env| (fewer, resolved_env)))
}

/// Leaves `fixes` out for good if a clean build passes without them, and says whether it did.
fn build_without(run: &mut Run<'_>, fixes: &[Fix]) -> Result<bool> {
    let Some((fewer, resolved_env)) = without(run, fixes)? else {
        return Ok(false);
    };
    let first = fixes.iter().find(|fix| run.record.fixes.contains(fix));
    run.builder.traces_paths = false;
    let (_, round) = run.attempt(&resolved_env, &fewer, Start::Afresh, first)?;
    let has_passed = round.outcome == Outcome::Passed;
    if has_passed {
        (run.record.fixes, run.record.resolved_env) = (fewer, resolved_env);
        run.keep_lockfiles()?;
    }
    run.record.minimize_rounds.push(round);
    Ok(has_passed)
}

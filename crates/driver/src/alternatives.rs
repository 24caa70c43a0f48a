//! A project with several build systems gets the next where one cannot be mended, or builds nothing.

use buildmend_model::{BuildRecord, Event, Outcome, PhaseKind, Request, Stop};

use crate::rounds::Run;

/// The requests that would build it otherwise. None where the user has said something of how it is built.
pub(crate) fn of(run: &Run<'_>) -> Vec<Request> {
    let (request, used) = (&run.builder.request, run.builder.project.system);
    let is_open = request.system.is_none() && request.command.is_none() && request.until.is_none();
    if !is_open || used.has_a_registry() || !request.arguments.is_empty() || !request.hooks.is_empty() {
        return Vec::new();
    }
    let all = run.builder.alternatives();
    let beside: Vec<&str> = all.iter().filter(|(_, below)| below.is_none()).map(|(system, _)| system.name()).collect();
    if !beside.is_empty() {
        let notice =
            format!("building with {}; --system {} picks another that it has", used.name(), beside.join(" or "));
        run.provisioner.reporter.send(Event::Notice(&notice));
    }
    let own = request.subdirectory.clone();
    let asking_for = |(system, below): (_, Option<_>)| {
        let subdirectory = below.map(|below| own.clone().unwrap_or_default().join(below)).or(own.clone());
        Request { system: Some(system), subdirectory, ..request.clone() }
    };
    all.into_iter().map(asking_for).collect()
}

/// A directory below may hold just a part of the project, so its pass must not hide a failure of the whole.
pub(crate) fn is_worth_trying(other: &Request, failed: &BuildRecord) -> bool {
    let phase = failed.last_round().and_then(|(_, round)| round.failed_phase());
    match failed.stopped {
        Some(Stop::NothingBuilt) => true,
        Some(Stop::NoFixKnown | Stop::NoProgress) => {
            other.subdirectory == failed.request.subdirectory
                && phase.is_some_and(|phase| phase.kind() != PhaseKind::Test)
        }
        _ => false,
    }
}

pub(crate) fn announcement(other: &Request, failed: &BuildRecord) -> String {
    let place = other.subdirectory.iter().map(|below| format!(" in {below}")).collect::<String>();
    let (first, next) = (failed.project.system.name(), other.system.unwrap_or(failed.project.system).name());
    format!("it does not build with {first} (record {}), so {next}{place} is tried", failed.short_id())
}

/// Whether it has built the project's code.
pub(crate) fn stands_in(record: &BuildRecord) -> bool {
    record.outcome == Outcome::Passed && record.work.as_ref().is_some_and(|work| work.compiled != Some(0))
}

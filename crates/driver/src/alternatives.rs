//! What is tried, as a build of its own, where repair has given up: another build system, or an older compiler.

use buildmend_model::{
    BuildRecord, BuildSystem, Category, Event, Fix, FixKind, Origin, Outcome, PhaseKind, Request, Stop, Tool, Toolchain,
};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::rounds::Run;

/// The gcc that was usual until the end of each year. conda-forge has none before 7.
const COMPILERS: [(i16, &str); 3] = [(2018, "7"), (2020, "9"), (2021, "10")];

pub(crate) struct Alternative {
    pub(crate) request: Request,
    /// Those to start with.
    pub(crate) fixes: Vec<Fix>,
}

/// Its other build systems. None where the user has said something of how it is built.
pub(crate) fn of(run: &Run<'_>) -> Vec<Alternative> {
    let (request, used) = (&run.builder.request, run.builder.project.system);
    let is_open = request.system.is_none() && request.command.is_none() && request.until.is_none();
    // A setup.py beside a configure script is often only for the bindings, and needs the library to be built first.
    let (root, project) = run.builder.source_folder();
    let is_for_bindings = used == BuildSystem::Python
        && request.python.is_none()
        && run.builder.released().is_none()
        && root.join(project).join("configure").is_file();
    if !is_open
        || (used.has_a_registry() && !is_for_bindings)
        || !request.arguments.is_empty()
        || !request.hooks.is_empty()
    {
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
        Alternative { request: Request { system: Some(system), subdirectory, ..request.clone() }, fixes: Vec::new() }
    };
    all.into_iter().map(asking_for).collect()
}

/// For C or C++ that no flag has made today's compiler take. The pin makes it one of the fixes that the record names.
pub(crate) fn with_an_older_compiler(failed: &BuildRecord) -> Option<Alternative> {
    let is_refused = failed.causes().first().is_some_and(|cause| cause.category == Category::CompileError);
    let is_open = failed.request.toolchains.is_empty() && !failed.project.system.has_a_registry();
    let year = Timestamp::from_second(failed.project.epoch).ok()?.to_zoned(TimeZone::UTC).year();
    let (_, version) = COMPILERS.into_iter().find(|(last, _)| year <= *last).filter(|_| is_refused && is_open)?;
    let request = Request { toolchains: vec![Toolchain::Pin(Tool::Gcc, version.into())], ..failed.request.clone() };
    // Its flags were for the newer one.
    let kept = failed.fixes.iter().filter(|fix| fix.kind != FixKind::Flag).cloned();
    Some(Alternative { request, fixes: kept.chain([Fix::pin(Origin::CondaForge, "gcc", version)]).collect() })
}

impl Alternative {
    pub(crate) fn is_worth_trying(&self, failed: &BuildRecord) -> bool {
        let phase = failed.last_round().and_then(|(_, round)| round.failed_phase());
        let has_failed_to_build = phase.is_some_and(|phase| phase.kind() != PhaseKind::Test);
        // A directory below may hold just a part of the project, so its pass must not hide a failure of the whole.
        let is_of_the_whole = self.request.subdirectory == failed.request.subdirectory;
        match failed.stopped {
            Some(Stop::NothingBuilt) => true,
            Some(Stop::NoFixKnown | Stop::NoProgress | Stop::Download) => is_of_the_whole && has_failed_to_build,
            Some(Stop::OwnCode) => self.request.toolchains != failed.request.toolchains && has_failed_to_build,
            _ => false,
        }
    }

    pub(crate) fn announcement(&self, failed: &BuildRecord) -> String {
        let Request { system, subdirectory, .. } = &self.request;
        let other =
            match self.request.pinned(Tool::Gcc).filter(|_| self.request.toolchains != failed.request.toolchains) {
                Some(version) => format!("gcc {version}, the compiler of its day,"),
                None => {
                    let place: String = subdirectory.iter().map(|below| format!(" in {below}")).collect();
                    format!("{}{place}", system.unwrap_or(failed.project.system).name())
                }
            };
        format!("build {} has failed, so {other} is tried", failed.short_id())
    }
}

/// Whether it has built the project's code.
pub(crate) fn stands_in(record: &BuildRecord) -> bool {
    record.outcome == Outcome::Passed && record.work.as_ref().is_some_and(|work| work.compiled != Some(0))
}

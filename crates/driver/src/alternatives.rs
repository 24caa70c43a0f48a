//! What is tried, as a build of its own, where repair has given up: another build system, or an older compiler.

use std::sync::LazyLock;

use buildmend_host::files;
use buildmend_model::{
    Action, BuildRecord, BuildSystem, Category, Event, Fix, Origin, Outcome, PhaseKind, Request,
    Result, Stop, Tool, Toolchain,
};
use buildmend_repair::{wants_warnings_as_errors, workarounds};
use camino::Utf8PathBuf;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Regex;

use crate::rounds::Run;

/// The gcc that was usual until the end of each year. conda-forge has none before 7.
const COMPILERS: [(i16, &str); 3] = [(2018, "7"), (2020, "9"), (2021, "10")];
/// How a build file says that it is not the one for this platform.
const FOR_ANOTHER_PLATFORM: &str = r"(?ix)
    \bonly\ (?:\w+\ ){0,3}(?:windows|msvc|visual\ studio|macos|xcode|android)\b
    | \b(?:windows|msvc|macos|android)[\ -]only\b
    | \b(?:linux|unix)\b[^\n]*\buse\ (?:the\ )?(?:makefile|autotools|configure|meson|cmake)\b";

/// Another build system, and the directory below the project's that it is in.
pub(crate) type OtherSystem = (BuildSystem, Option<Utf8PathBuf>);

pub(crate) struct Alternative {
    pub(crate) request: Request,
    /// Those to start with.
    pub(crate) fixes: Vec<Fix>,
    /// The fix by which its record says that another build system was used.
    pub(crate) other_system: Option<Fix>,
    /// How many sources it has to compile to count as a build of the project.
    fewest_sources: u64,
}

/// None where the user has said something of how the project is built.
pub(crate) fn other_systems(run: &Run<'_>) -> Vec<OtherSystem> {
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
    let beside: Vec<&str> = all
        .iter()
        .filter(|(_, below)| below.is_none())
        .map(|(system, _)| system.name())
        .collect();
    if !beside.is_empty() {
        let notice = format!(
            "building with {}; --system {} picks another that it has",
            used.name(),
            beside.join(" or ")
        );
        run.provisioner.reporter.send(Event::Notice(&notice));
    }
    all
}

/// What to try after `run` has ended. A build system that could hide a new mistake is left to the user, and noted in `run`.
pub(crate) fn worth_trying(
    systems: Vec<OtherSystem>,
    run: &mut Run<'_>,
) -> Result<Vec<Alternative>> {
    let failed_phase = run
        .record
        .last_round()
        .and_then(|(_, round)| round.failed_phase());
    if failed_phase.is_none_or(|phase| phase.kind() == PhaseKind::Test) {
        return Ok(Vec::new());
    }
    let mut alternatives = Vec::new();
    for (system, below) in systems {
        // A directory below may hold just a part of the project, so its pass must not hide a failure of the whole.
        let may_help = match run.record.stopped {
            Some(Stop::NothingBuilt) => true,
            Some(Stop::NoFixKnown | Stop::NoProgress | Stop::Download) => below.is_none(),
            _ => false,
        };
        if !may_help {
            continue;
        }
        let mut fix = Fix::other_system(system);
        if !was_the_wrong_plan(run, below.as_ref()) {
            fix = fix.hiding(&first_error(&run.record));
            let environment = (&run.record.resolved_env, run.record.fixes.as_slice());
            let tool = tool_of(run.record.project.system);
            if let Some(withheld) =
                workarounds::withheld_from_the_whole(&fix, tool, &run.builder, environment)?
            {
                run.withheld.get_or_insert(withheld);
                continue;
            }
        }
        alternatives.push(with_another_system(run, (system, below), fix));
    }
    alternatives.extend(with_an_older_compiler(run));
    Ok(alternatives)
}

/// Whether the first build system was never meant to build the project here, so that its failure is nobody's mistake.
fn was_the_wrong_plan(run: &Run<'_>, below: Option<&Utf8PathBuf>) -> bool {
    static ELSEWHERE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(FOR_ANOTHER_PLATFORM).expect("a valid pattern"));
    let Some(below) = below else {
        let Some(cause) = run.record.causes().first() else {
            return false;
        };
        return cause.category == Category::Other && ELSEWHERE.is_match(&cause.text);
    };
    // A Makefile at the top may only pack releases, and leave the code to one below.
    let (root, project) = run.builder.source_folder();
    let Some(makefile) = files::read_contained(&root, project.join("Makefile")) else {
        return false;
    };
    let signs_of_building = [below.as_str(), "$(CC)", "$(CXX)", "$(MAKE)", ".o", ".c"];
    run.record.project.system == BuildSystem::Make
        && !signs_of_building.iter().any(|sign| makefile.contains(sign))
}

/// The program whose release decides which of a build system's files are old.
fn tool_of(system: BuildSystem) -> &'static str {
    match system {
        BuildSystem::Cmake | BuildSystem::Meson => system.name(),
        BuildSystem::Python => "python3",
        _ => "cc",
    }
}

fn first_error(failed: &BuildRecord) -> String {
    let error = failed.causes().first().map_or("", |cause| &cause.text);
    format!(
        "{error} (with {}, in build {})",
        failed.project.system.name(),
        failed.short_id()
    )
}

fn with_another_system(run: &Run<'_>, (system, below): OtherSystem, fix: Fix) -> Alternative {
    let mut request = Request {
        system: Some(system),
        ..run.builder.request.clone()
    };
    let mut fewest_sources = 1;
    if let Some(below) = below {
        // A helper's directory is not the project. A platform's directory compiles more than it holds.
        let sources = run.builder.main_sources();
        let inside = sources
            .iter()
            .filter(|source| source.starts_with(&below))
            .count();
        if inside * 2 <= sources.len() {
            fewest_sources = inside as u64 + 1;
        }
        request.subdirectory = Some(request.subdirectory.unwrap_or_default().join(below));
    }
    Alternative {
        request,
        fixes: Vec::new(),
        other_system: Some(fix),
        fewest_sources,
    }
}

/// For a release whose C or C++ no flag has made today's compiler take. The pin is one of the fixes that the record names.
fn with_an_older_compiler(run: &Run<'_>) -> Option<Alternative> {
    let failed = &run.record;
    let cause = failed.causes().first()?;
    let has_given_up = matches!(
        failed.stopped,
        Some(Stop::OwnCode | Stop::NoFixKnown | Stop::NoProgress)
    );
    let is_open = failed.request.toolchains.is_empty() && !failed.project.system.has_a_registry();
    if cause.category != Category::CompileError
        || !has_given_up
        || !is_open
        || !run.builder.is_an_archive()
    {
        return None;
    }
    // It would have fewer warnings to make errors of.
    if wants_warnings_as_errors(&run.builder) {
        return None;
    }
    let year = Timestamp::from_second(failed.project.epoch)
        .ok()?
        .to_zoned(TimeZone::UTC)
        .year();
    let (_, version) = COMPILERS.into_iter().find(|(last, _)| year <= *last)?;
    let request = Request {
        toolchains: vec![Toolchain::Pin(Tool::Gcc, version.into())],
        ..failed.request.clone()
    };
    // Its flags were for the newer one.
    let mut fixes: Vec<Fix> = failed
        .fixes
        .iter()
        .filter(|fix| !fix.adds_flags())
        .cloned()
        .collect();
    fixes.push(Fix::pin(Origin::CondaForge, "gcc", version).hiding(&cause.text));
    Some(Alternative {
        request,
        fixes,
        other_system: None,
        fewest_sources: 1,
    })
}

impl Alternative {
    pub(crate) fn announcement(&self, failed: &BuildRecord) -> String {
        let other = match (
            self.other_system.as_ref().map(|fix| &fix.action),
            &self.request.subdirectory,
        ) {
            (Some(Action::UseOtherSystem(system)), Some(folder)) => {
                format!("{} in {folder}", system.name())
            }
            (Some(Action::UseOtherSystem(system)), None) => system.name().into(),
            _ => {
                format!(
                    "gcc {}, the compiler of its day,",
                    self.request.pinned(Tool::Gcc).unwrap_or_default()
                )
            }
        };
        format!(
            "build {} has failed, so {other} is tried",
            failed.short_id()
        )
    }

    /// Whether `record`, which is of this alternative, has built the project's code.
    pub(crate) fn stands_in(&self, record: &BuildRecord) -> bool {
        let compiled = record.work.as_ref().and_then(|work| work.compiled);
        record.outcome == Outcome::Passed
            && compiled.is_none_or(|count| count >= self.fewest_sources)
    }
}

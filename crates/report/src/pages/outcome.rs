//! How a build ended and what to type next, as the terminal's last lines say it.

use buildmend_model::shell::quoted;
use buildmend_model::{BuildRecord, Fix, Mode, Outcome, Patch, Request, Source, Stop, Work};
use minijinja::value::Serde;
use minijinja::{Value, context};

/// `export --as patch` prints the rest.
const MOST_LINES_OF_A_PATCH: usize = 400;

pub(super) fn of(build: &BuildRecord) -> Value {
    // `why_stopped` has already said what is too new.
    let fault = build
        .fault
        .as_ref()
        .filter(|_| build.stopped != Some(Stop::TooNew));
    context! {
        does => what_it_does(&build.request),
        work => build.work_in_words(),
        made => build.work.as_ref().and_then(Work::made_in_words),
        why_stopped => build.why_stopped(),
        fault => fault.map(ToString::to_string),
        plan => plan(build),
        side => what_its_side_adds(&build.request),
        tried => Serde(tried_in_vain(build)),
        workarounds => build.workaround_warnings(),
        patch => build.patch().map(patch),
        commands => Serde(commands(build)),
    }
}

fn what_it_does(request: &Request) -> String {
    match (&request.until, request.mode) {
        (Some(phase), _) => format!("gets through {phase}"),
        (None, Mode::Build) => "builds".into(),
        (None, Mode::Test) => "builds and passes its tests".into(),
        (None, mode) => format!("passes {}", mode.name()),
    }
}

/// Where it followed the project's own instructions: which, and what they came to.
fn plan(build: &BuildRecord) -> Option<Value> {
    let request = &build.request;
    let origin = request.instructions.clone()?;
    let system = build.project.system.name();
    let mut words = vec![request.command.clone().unwrap_or_else(|| system.into())];
    words.extend(request.arguments.iter().map(|word| quoted(word)));
    Some(context! {
        origin,
        command => words.join(" "),
        directory => request.subdirectory.as_ref().map(ToString::to_string),
    })
}

fn what_its_side_adds(request: &Request) -> Vec<String> {
    let mut parts = Vec::new();
    for (name, flags) in &request.side_flags {
        parts.push(format!("{name}={flags}"));
    }
    for library in request.libraries.iter().chain(&request.cargo.patches) {
        parts.push(format!("{} from {}", library.name, library.source()));
    }
    parts.extend(request.held.iter().map(ToString::to_string));
    parts
}

fn tried_in_vain(build: &BuildRecord) -> Vec<&Fix> {
    let mut tried = Vec::new();
    for fix in build.rounds.iter().flat_map(|round| &round.fixes) {
        if !build.helped.contains(fix) && !tried.contains(&fix) {
            tried.push(fix);
        }
    }
    tried
}

fn patch(patch: &Patch) -> Value {
    let diff = patch.text.lines();
    let diff = Vec::from_iter(diff.skip_while(|line| !line.starts_with("--- ")));
    context! {
        reasons => patch.reasons().collect::<Value>(),
        lines => diff.iter().copied().take(MOST_LINES_OF_A_PATCH).collect::<Value>(),
        more => diff.len().saturating_sub(MOST_LINES_OF_A_PATCH),
    }
}

/// Each with what it is for.
fn commands(build: &BuildRecord) -> Vec<(String, &'static str)> {
    let mut commands = match build.outcome {
        Outcome::Failed => after_a_failure(build),
        Outcome::Passed if !build.fixes.is_empty() => build.ways_to_take_fixes(false, false),
        _ => Vec::new(),
    };
    if !build.rounds.is_empty() {
        commands.push((
            format!("buildmend replay {}", build.id),
            "to build it again, with the same packages",
        ));
    }
    commands
}

fn after_a_failure(build: &BuildRecord) -> Vec<(String, &'static str)> {
    let id = build.short_id();
    let shell = format!("buildmend shell {id}");
    let mut commands = Vec::new();
    // For a side, the replay that every page offers is the only command that builds the same.
    let is_of_a_side = build.request.is_of_an_experiment();
    let next = build.next.clone();
    if let Some(next) = next.filter(|next| *next != shell && !is_of_a_side) {
        let is_local = matches!(build.request.source, Source::Path(_));
        let purpose = if is_local && !build.source.starts_with('/') {
            "the likeliest next step, from where you ran this build"
        } else {
            "the likeliest next step"
        };
        commands.push((next, purpose));
    }
    commands.push((shell, "to look around"));
    if is_of_a_side && !fits_a_dockerfile(&build.request) {
        commands.push((
            format!("buildmend export {id} --as lock"),
            "to let others see it fail, with buildmend replay",
        ));
    } else {
        commands.push((
            format!("buildmend export {id} --as dockerfile"),
            "to let others see it fail",
        ));
    }
    commands
}

/// A Dockerfile has no library or toolchain of this machine, and its flags are variables that a Makefile overrides.
fn fits_a_dockerfile(request: &Request) -> bool {
    what_its_side_adds(request).is_empty() && request.local_paths().is_empty()
}

//! Settles a project's first plan: in which directory it is built, and by whose word.

use buildmend_facts::instructions::{self, Instructions};
use buildmend_model::{BuildSystem, Event, Request, Result};
use buildmend_provision::Provisioner;
use camino::Utf8Path;

use crate::systems::{self, Folder};
use crate::workspace::Workspace;
use buildmend_source::Obtained;

/// A directory that is found is put in `request`, so that a replay and an export go there too.
pub(super) fn project_folder(
    provisioner: &Provisioner,
    request: &mut Request,
    source: &mut Obtained,
    workspace: &Workspace,
) -> Result<Folder> {
    let folder = |source: &Obtained| Folder {
        root: workspace.source(),
        subdirectory: source.subdirectory.clone(),
    };
    // A part of the user's repository goes by its own name.
    if let Some(name) = request
        .subdirectory
        .as_deref()
        .and_then(Utf8Path::file_name)
        .filter(|_| source.is_a_folder())
    {
        source.name = Some(name)
            .filter(|name| !["src", "source", "build"].contains(name))
            .unwrap_or(&source.name)
            .into();
    }
    if request.command.is_none() && source.system.is_none() {
        let top = folder(source);
        let plan = if is_settled(request) {
            None
        } else if !systems::is_found_in(&top) {
            without_build_files(&top, &source.name)
        } else if !source.is_a_folder() {
            the_authors_choice(&top)
        } else {
            // Another build system could hide a new mistake in the usual one's files.
            None
        };
        let notify = |text: String| provisioner.reporter.send(Event::Notice(&text));
        if let Some(plan) = plan {
            if let Some(origin) = &plan.origin {
                notify(format!("building with the commands of {origin}"));
            }
            source.subdirectory.extend(&plan.directory);
            follow(request, &plan);
        } else if request.system != Some(BuildSystem::DebianRules)
            && let Some(below) = systems::locate(&top, request.system, &source.name)?
        {
            notify(format!("its build files are in {below}"));
            source.subdirectory.push(&below);
            request.subdirectory =
                Some(request.subdirectory.take().unwrap_or_default().join(below));
        }
        if !is_settled(request)
            && request.python.is_none()
            && systems::has_bindings(&folder(source))
        {
            request.system = Some(BuildSystem::Cmake);
        }
    }
    // Cargo still has to fetch the crates, since the command has no network.
    let is_cargos = workspace
        .source()
        .join(&source.subdirectory)
        .join("Cargo.toml")
        .is_file();
    if let Some(command) = request
        .command
        .take_if(|command| is_cargos && command.contains("cargo "))
    {
        request.hooks.entry("build".into()).or_default().instead = Some(command);
        request.system = Some(BuildSystem::Cargo);
    }
    Ok(folder(source))
}

/// Whether it already says how the project is built.
pub(super) fn is_settled(request: &Request) -> bool {
    request.system.is_some()
        || request.command.is_some()
        || !request.arguments.is_empty()
        || !request.hooks.is_empty()
}

/// The plan for a project with no build file at its top, where that is not simply the build of a directory below.
fn without_build_files(top: &Folder, name: &str) -> Option<Instructions> {
    let located = systems::locate(top, None, name);
    let has_none_below = matches!(located, Ok(None));
    let mut all = instructions::read(&top.root.join(&top.subdirectory));
    let vendored = systems::Vendored::of(top);
    all.retain(|plan| {
        (has_none_below || !plan.is_by_hand)
            && !plan.directory.iter().any(systems::is_aside)
            && !vendored.holds(&plan.directory)
    });
    let Some(first) = all.into_iter().next() else {
        let has_only_sources = has_none_below && systems::has_only_sources(top);
        return has_only_sources.then(|| Instructions::usual(BuildSystem::Sources, "".into()));
    };
    Some(first)
}

/// Of several build systems at the top, the one that its instructions use, if they never use the first.
fn the_authors_choice(top: &Folder) -> Option<Instructions> {
    let found = systems::systems_in(top);
    let (first, others) = found.split_first()?;
    if others.is_empty() || !matches!(first, BuildSystem::Cmake | BuildSystem::Meson) {
        return None;
    }
    let mut all = instructions::read(&top.root.join(&top.subdirectory));
    // CI builds with each that there is.
    all.retain(|plan| {
        plan.origin
            .as_ref()
            .is_some_and(|origin| !origin.starts_with('.'))
    });
    let uses_the_first = |plan: &Instructions| {
        plan.system == *first
            || plan
                .command
                .as_ref()
                .is_some_and(|text| text.contains(first.name()))
    };
    if all.iter().any(uses_the_first) {
        return None;
    }
    let plan = all.into_iter().next()?;
    (plan.directory == "" && others.contains(&plan.system) && plan.arguments.is_empty())
        .then_some(plan)
}

/// Puts `plan` in the place of the one that `request` has, from that one's directory.
pub(super) fn follow(request: &mut Request, plan: &Instructions) {
    if plan.directory != "" {
        request
            .subdirectory
            .get_or_insert_default()
            .push(&plan.directory);
    }
    request.system = plan.command.is_none().then_some(plan.system);
    request.command.clone_from(&plan.command);
    request.arguments.clone_from(&plan.arguments);
    request.instructions.clone_from(&plan.origin);
}

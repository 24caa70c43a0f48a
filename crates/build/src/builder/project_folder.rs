//! Settles in which directory of its source a project is built.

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
    if request.command.is_none()
        && source.system.is_none()
        && let Some(below) = systems::locate(&folder(source), request.system, &source.name)?
    {
        provisioner
            .reporter
            .send(Event::Notice(&format!("its build files are in {below}")));
        source.subdirectory.push(&below);
        request.subdirectory = Some(request.subdirectory.take().unwrap_or_default().join(below));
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

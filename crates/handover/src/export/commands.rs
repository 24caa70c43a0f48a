//! The commands that were verified, as they are run in the project's folder.

use buildmend_model::shell::quoted;
use buildmend_model::{BuildSystem, Origin, PhaseKind, Source, Step};

use super::installer::Folder;
use crate::portable::{CARGO_LOCK, Portable, command_of};

/// Those that are run at the top of the source, and then those that are run in the project's own folder.
pub(super) fn of(portable: &Portable<'_>, folder: Folder) -> (Vec<String>, Vec<String>) {
    let earlier = portable.earlier;
    let patches = (1..=earlier.request.patches.len())
        .map(|number| format!("patch -p1 -i {}", folder.join(&format!("{number}.patch"))));
    let mut commands =
        Vec::from_iter(portable.files().contains_key(CARGO_LOCK).then(|| format!("cp {} .", folder.join(CARGO_LOCK))));
    for step in portable.steps() {
        let hook = earlier.request.hooks.get(&step.name).cloned().unwrap_or_default();
        // In the sandbox each had a shell of its own.
        let script = |text: String| match text.trim() {
            line if !line.contains(['\n', ';', '#', '=']) && !line.contains("cd ") => line.into(),
            lines => format!("sh -ec {}", quoted(lines)),
        };
        let own = || match earlier.project.system {
            BuildSystem::Python => of_a_wheel(portable, step, folder),
            _ => command_of(step),
        };
        let [before, instead, after] = [hook.before, hook.instead, hook.after].map(|text| text.map(script));
        commands.extend([before, instead.or_else(own), after].into_iter().flatten());
    }
    (patches.collect(), commands)
}

/// pip installs nothing outside a venv, so there is one wherever something has to be installed.
fn of_a_wheel(portable: &Portable<'_>, step: &Step, folder: Folder) -> Option<String> {
    let earlier = portable.earlier;
    let in_a_venv = |lockfile: &str, more: &str| {
        let locked = earlier.lockfiles.get(lockfile).into_iter().flat_map(|text| text.split_whitespace());
        let pins: String = locked.filter(|word| word.contains("==")).map(|pin| format!(" {}", quoted(pin))).collect();
        format!(
            "python3 -m venv {} && . {} && pip install{pins}{more}",
            folder.join("venv"),
            folder.join("venv/bin/activate")
        )
    };
    if step.kind() == PhaseKind::Test {
        return Some(format!("{} && pytest", in_a_venv("run-requirements.txt", " ./*.whl")));
    }
    let mut step = step.clone();
    if let (Source::Pypi { name, version: Some(version) }, Some(place)) =
        (&earlier.request.source, step.command.iter().position(|word| word == "."))
    {
        step.command.splice(place..=place, [format!("--no-binary={name}"), format!("{name}=={version}")]);
    }
    let command = command_of(&step)?;
    match portable.names_from(Origin::Pypi).is_empty() || earlier.request.python.is_some() {
        true => Some(command),
        // It imports what it does not declare.
        false => Some(format!("{} && {command} --no-build-isolation", in_a_venv("build-requirements.txt", ""))),
    }
}

//! The commands that were verified, as they are run in the project's folder.

use buildmend_model::BuildSystem;
use buildmend_model::shell::quoted;

use super::installer::Folder;
use super::python;
use crate::portable::{CARGO_LOCK, Portable, command_of};

/// Those that are run at the top of the source, and then those that are run in the project's own folder.
pub(super) fn of(portable: &Portable<'_>, folder: Folder) -> (Vec<String>, Vec<String>) {
    let earlier = portable.earlier;
    let patches = (1..=portable.patches().len())
        .map(|number| format!("patch -p1 -i {}", folder.join(&format!("{number}.patch"))));
    let mut commands = Vec::from_iter(
        portable
            .files()
            .contains_key(CARGO_LOCK)
            .then(|| format!("cp {} .", folder.join(CARGO_LOCK))),
    );
    for step in portable.steps() {
        let hook = earlier.request.hook_of(&step.name);
        // In the sandbox each had a shell of its own.
        let script = |text: String| match text.trim() {
            line if !line.contains(['\n', ';', '#', '=']) && !line.contains("cd ") => line.into(),
            lines => format!("sh -ec {}", quoted(lines)),
        };
        let own = || match earlier.project.system {
            BuildSystem::Python => python::command(portable, step, folder),
            _ => command_of(step),
        };
        let [before, instead, after] =
            [hook.before, hook.instead, hook.after].map(|text| text.map(script));
        commands.extend([before, instead.or_else(own), after].into_iter().flatten());
    }
    (patches.collect(), commands)
}
